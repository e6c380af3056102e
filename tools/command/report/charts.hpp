// Charts, as inline SVG.
#pragma once

#include "report/page.hpp"

#include <map>

namespace anear::command::html {

struct Series {
  std::string name;
  bool is_rival = false;
  bool is_dashed = false;
  std::map<double, double> points{};
};

/// The horizontal axis is logarithmic, and marked where there are points.
struct LineChart {
  std::string x_title;
  Format x_format;
  Format y_format;
  bool is_logarithmic = false;  ///< otherwise it starts at zero
  std::optional<double> top{};
  std::vector<Series> series{};

  [[nodiscard]] std::string draw() const;
};

struct HeatMap {
  std::string row_title;
  std::string column_title;
  Row rows{};
  Row columns{};
  std::map<std::pair<std::size_t, std::size_t>, double> cells{};  ///< by row and column; some may be missing

  /// From its least figure to its greatest.
  [[nodiscard]] Shading range(Format format) const;
  [[nodiscard]] std::string draw(const Shading& shading) const;
};

}  // namespace anear::command::html
