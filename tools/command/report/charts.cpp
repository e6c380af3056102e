#include "report/charts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

namespace anear::command::html {
namespace {

constexpr double chart_width = 540;
constexpr double letter_width = 7;

std::string label(double x, double y, const char* anchor, std::string_view text, const char* kind = "") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" class="{}">{}</text>)", x, y, anchor, kind,
                     escape(text));
}

std::string drawing(double width, double height, std::string_view subject, const std::string& content) {
  return fmt::format(R"(<svg viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" role="img" aria-label="{2}">{3}</svg>)",
                     width, height, escape(subject), content);
}

/// Takes figures to pixels.
struct Axis {
  double least;
  double most;
  bool is_logarithmic;
  double from;
  double to;

  double operator()(double value) const {
    if (most <= least) return (from + to) / 2;
    return std::lerp(
        from, to, is_logarithmic ? std::log(value / least) / std::log(most / least) : (value - least) / (most - least));
  }
};

/// Round figures that cover the values, rising.
std::vector<double> marks_for(const std::set<double>& values, bool is_logarithmic) {
  const double most = std::max(*values.rbegin(), 1e-9);
  std::vector<double> marks{is_logarithmic ? std::pow(10, std::floor(std::log10(*values.begin()))) : 0};
  double step = std::pow(10, std::floor(std::log10(most / 5)));
  for (const double factor : {2.0, 2.5, 2.0}) step *= most / step > 5.001 ? factor : 1;
  while (marks.size() < 2 || marks.back() < most * 0.999)
    marks.push_back(is_logarithmic ? marks.back() * 10 : marks.back() + step);
  return marks;
}

/// It is cut between two characters.
std::string shortened(const std::string& text) {
  std::size_t length = 18;
  if (text.size() <= length + 1) return text;
  while (length > 0 && (text[length] & 0xC0) == 0x80) --length;
  return text.substr(0, length) + "\u2026";
}

double width_of(const Row& labels) {
  std::size_t longest = 0;
  for (const std::string& text : labels) longest = std::max(longest, shortened(text).size());
  return letter_width * static_cast<double>(longest) + 6;
}

}  // namespace

std::string LineChart::draw() const {
  constexpr double height = 250;
  std::set<double> xs;
  std::set<double> ys;
  for (const Series& line : series) {
    for (const auto& [x, y] : line.points) {
      xs.insert(x);
      ys.insert(y);
    }
  }
  if (xs.empty()) return "<p>Nothing was measured.</p>";
  if (top) ys.insert(*top);
  const std::vector<double> marks = marks_for(ys, is_logarithmic);
  const Axis across{*xs.begin(), *xs.rbegin(), true, 84, chart_width - 24};
  const Axis up{marks.front(), marks.back(), is_logarithmic, height - 42, 10};

  std::string content = label((across.from + across.to) / 2, height - 4, "middle", x_title);
  for (const double mark : marks) {
    content += fmt::format(R"(<line x1="66" x2="{0}" y1="{1:.1f}" y2="{1:.1f}"/>)", chart_width, up(mark)) +
               label(60, up(mark) + 4, "end", y_format(mark));
  }
  for (double free_from = 0; const double x : xs) {
    if (across(x) < free_from) continue;
    content += label(across(x), up.from + 18, "middle", x_format(x));
    free_from = across(x) + 40;
  }
  std::string legend;
  for (const Series& line : series | std::views::reverse) {
    const std::string kind = fmt::format("{}{}", line.is_rival ? "second" : "first", line.is_dashed ? " dashed" : "");
    std::string path;
    std::string dots;
    for (const auto& [x, y] : line.points) {
      path += fmt::format("{:.1f},{:.1f} ", across(x), up(y));
      dots += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5"><title>{}</title></circle>)", across(x), up(y),
                          escape(fmt::format("{} at {}: {}", line.name, x_format(x), y_format(y))));
    }
    content += fmt::format("\n<g class=\"{}\"><polyline points=\"{}\"/>{}</g>", kind, path, dots);
    legend.insert(0, fmt::format(R"(<b class="{}"></b>{})", kind, escape(line.name)));
  }
  return drawing(chart_width, height, "A chart against " + x_title, content) + R"(<div class="legend">)" + legend +
         "</div>";
}

Shading HeatMap::range(Format format) const {
  const auto [least, most] = std::ranges::minmax(std::views::values(cells));
  return {least, most, std::move(format)};
}

std::string HeatMap::draw(const Shading& shading) const {
  constexpr double above = 36;
  const double left = width_of(rows) + 20;
  const double width = std::min((chart_width - left) / static_cast<double>(columns.size()), 84.0);
  const double height = width < 26 && rows.size() == columns.size() ? width : 26;
  const double gap = width < 8 ? 0 : 1;
  const auto x_of = [&](std::size_t column) { return left + width * static_cast<double>(column); };
  const auto y_of = [&](std::size_t row) { return above + height * static_cast<double>(row); };
  const auto every = [](double needed, double size) { return static_cast<std::size_t>(std::ceil(needed / size)); };

  const double bottom = std::max(y_of(rows.size()), above + letter_width * static_cast<double>(row_title.size()) / 2);
  std::string content = label((left + x_of(columns.size())) / 2, 12, "middle", column_title);
  content += fmt::format(R"svg(<g transform="rotate(-90)">{}</g>)svg",
                         label(-(above + y_of(rows.size())) / 2, 11, "middle", row_title));
  for (std::size_t column = 0; column < columns.size(); column += every(width_of(columns), width)) {
    content += label(x_of(column) + width / 2, above - 6, "middle", columns[column]);
  }
  for (std::size_t row = 0; row < rows.size(); row += every(14, height)) {
    content += label(left - 6, y_of(row) + height / 2 + 4, "end", shortened(rows[row]));
  }
  for (const auto& [place, value] : cells) {
    const auto [row, column] = place;
    const std::string figure = shading.format(value);
    content += fmt::format(
        "\n<g><title>{}</title><rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\" style=\"fill:{}\"/>",
        escape(fmt::format("{} {}, {} {}: {}", row_title, rows[row], column_title, columns[column], figure)),
        x_of(column), y_of(row), width - gap, height - gap, shading.colour(value));
    if (height > 20 && letter_width * static_cast<double>(figure.size()) < width) {
      content += label(x_of(column) + width / 2, y_of(row) + height / 2 + 4, "middle", figure,
                       shading.strength(value) > 0.65 ? "cell strong" : "cell");
    }
    content += "</g>";
  }
  return drawing(chart_width, bottom + 6, "A heat map by " + row_title + " and " + column_title, content) +
         shading.legend();
}

}  // namespace anear::command::html
