#include "report/page.hpp"

#include "commands.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace anear::command::html {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2330; --soft: #5b6577; --rule: #dde1e8;
        --first: #1d5fc4; --second: #c75b12; --heat: 29 95 196; --on-heat: #fff; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161d; --card: #1b212b; --ink: #e4e8ef; --soft: #9aa5b8; --rule: #333c4b;
          --first: #79b0ff; --second: #f0a060; --heat: 121 176 255; --on-heat: #12161d; }
}
body { margin: 0 auto; padding: 24px; max-width: 1180px; background: var(--page); color: var(--ink);
       font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 24px; } h2 { margin: 24px 0 10px; font-size: 17px; } h3 { margin: 0; font-size: 14px; }
p { margin: 2px 0 10px; color: var(--soft); }
.cards { display: grid; gap: 14px; grid-template-columns: repeat(auto-fill, minmax(min(460px, 100%), 1fr)); }
.card { padding: 14px 16px; background: var(--card); border: 1px solid var(--rule); border-radius: 8px; overflow-x: auto; }
.wide { grid-column: 1 / -1; }
table { border-collapse: collapse; width: 100%; overflow-wrap: normal; }
th, td { padding: 4px 10px; border-bottom: 1px solid var(--rule); text-align: right; white-space: nowrap; }
th { color: var(--soft); font-weight: 500; } .text { text-align: left; white-space: normal; }
pre { margin: 0; }
.nodes { display: grid; gap: 10px; grid-template-columns: repeat(auto-fill, minmax(min(250px, 100%), 1fr)); }
.node { padding: 8px 10px; border: 1px solid var(--rule); border-radius: 6px; } .node small { color: var(--soft); }
.workers { display: flex; flex-wrap: wrap; gap: 3px; margin-top: 6px; }
.workers span { width: 27px; border-radius: 3px; font-size: 10px; line-height: 22px; text-align: center; }
.strong { color: var(--on-heat); } svg text.strong { fill: var(--on-heat); }
.legend { display: flex; flex-wrap: wrap; gap: 4px 8px; align-items: center; margin-top: 8px; color: var(--soft); font-size: 12px; }
.legend i { width: 120px; height: 8px; background: linear-gradient(90deg, rgb(var(--heat) / .08), rgb(var(--heat))); }
.legend b { width: 22px; margin-left: 6px; border-top: 2px solid; } .legend .dashed { border-top-style: dashed; }
svg { display: block; max-width: 100%; height: auto; font-size: 12px; } svg text { fill: var(--soft); }
svg text.cell:not(.strong) { fill: var(--ink); } svg line { stroke: var(--rule); } svg circle { fill: currentColor; }
polyline { fill: none; stroke: currentColor; stroke-width: 2; } .dashed polyline { stroke-dasharray: 5 4; }
.first { color: var(--first); } .second { color: var(--second); }
)";

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(std::string(text))) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return escaped;
}

std::string percent(double fraction) { return fmt::format("{:.0f}%", 100 * fraction); }

std::string page(std::string_view title, std::string_view summary, const std::string& body_html) {
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1><p>{2}</p>
{3}</body></html>
)",
                     escape(title), style, escape(summary), body_html);
}

std::string section(std::string_view title, const std::string& cards_html) {
  return cards_html.empty() ? ""
                            : fmt::format("<h2>{}</h2><div class=\"cards\">\n{}</div>\n", escape(title), cards_html);
}

std::string card(std::string_view title, std::string_view note, const std::string& content_html, bool is_wide) {
  return fmt::format("<section class=\"card{}\"><h3>{}</h3><p>{}</p>{}</section>\n", is_wide ? " wide" : "",
                     escape(title), escape(note), content_html);
}

std::string table(const Row& head, const std::vector<Row>& rows, std::size_t text_columns) {
  const auto line = [&](const char* tag, const Row& cells) {
    std::string text;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      text +=
          fmt::format("<{0}{1}>{2}</{0}>", tag, column < text_columns ? R"( class="text")" : "", escape(cells[column]));
    }
    return text.empty() ? text : "<tr>" + text + "</tr>\n";
  };
  std::string text = "<table>" + line("th", head);
  for (const Row& row : rows) text += line("td", row);
  return text + "</table>";
}

double Shading::strength(double value) const {
  return most > least ? std::clamp((value - least) / (most - least), 0.0, 1.0) : 0.3;
}

std::string Shading::colour(double value) const {
  return fmt::format("rgb(var(--heat) / {:.2f})", 0.08 + 0.92 * strength(value));
}

std::string Shading::legend() const {
  return most > least
             ? fmt::format(R"(<div class="legend">{}<i></i>{}</div>)", escape(format(least)), escape(format(most)))
             : "";
}

std::string machine(const Topology& topology, const Plan& plan, const std::vector<double>& figures,
                    const Shading& shading) {
  std::string nodes;
  for (const NodeInfo& node : topology.nodes()) {
    std::string workers;
    std::size_t count = 0;
    for (std::size_t index = 0; index < plan.workers.size(); ++index) {
      const WorkerPlan& worker = plan.workers[index];
      if (worker.node != node.number) continue;
      ++count;
      const double figure = figures.at(index);
      workers += fmt::format(R"(<span style="background:{}"{} title="worker {} on CPU {}: {}">{}</span>)",
                             shading.colour(figure), shading.strength(figure) > 0.65 ? R"( class="strong")" : "", index,
                             worker.cpu, escape(shading.format(figure)), worker.cpu);
    }
    nodes += fmt::format(
        "<div class=\"node\"><b>Node {}</b> <small>{}, {:.1f} GiB</small><div class=\"workers\">{}</div></div>\n",
        node.number, count_of(count, "worker"), static_cast<double>(node.memory_bytes) / 0x1p30, workers);
  }
  return R"(<div class="nodes">)" + nodes + "</div>" + shading.legend();
}

}  // namespace anear::command::html
