// The parts of a report. Each takes plain text, unless it says HTML, and gives HTML.
#pragma once

#include <anear/topology.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace anear::command::html {

using Format = std::function<std::string(double)>;
using Row = std::vector<std::string>;

std::string escape(std::string_view text);
std::string percent(double fraction);

std::string page(std::string_view title, std::string_view summary, const std::string& body_html);
/// Nothing if it has no content.
std::string section(std::string_view title, const std::string& cards_html);
std::string card(std::string_view title, std::string_view note, const std::string& content_html, bool is_wide = false);
/// The first `text_columns` are set to the left.
std::string table(const Row& head, const std::vector<Row>& rows, std::size_t text_columns);

/// From a figure to how strongly it is coloured.
struct Shading {
  double least;
  double most;
  Format format;

  /// From 0 to 1.
  [[nodiscard]] double strength(double value) const;
  [[nodiscard]] std::string colour(double value) const;
  [[nodiscard]] std::string legend() const;
};

/// Each node with its workers, shaded by a figure of each.
std::string machine(const Topology& topology, const Plan& plan, const std::vector<double>& figures,
                    const Shading& shading);

}  // namespace anear::command::html
