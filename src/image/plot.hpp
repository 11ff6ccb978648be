// Scatter, line and density plots with axes, labels and a legend.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace scorch {

enum class Mark { kPoints, kLine, kLineAndPoints };

/// Points that are not finite (or not positive, on a log axis) are left out, and break a line: so one
/// series can hold many paths, with NaN between them.
struct Series {
  std::string label;  ///< shown in the legend, unless empty
  std::vector<double> x;
  std::vector<double> y;
  Mark mark = Mark::kLine;
  std::optional<int> colour;  ///< an index into the palette, or kGrey; by default the series' position
  double opacity = 1;
  double size = 1.5;  ///< a line's width or a point's radius, in pixels
};

inline constexpr int kGrey = -1;

using Interval = std::array<double, 2>;

/// Values on a grid, shaded from white at 0 to dark at the greatest, under the series. For linear axes.
struct Density {
  std::vector<double> values;  ///< row by row, from the lowest y up
  int columns = 0;
  Interval x{0, 1};
  Interval y{0, 1};
};

struct Plot {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  std::optional<Density> density;
  std::optional<Interval> x_range;  ///< by default, what the contents need
  std::optional<Interval> y_range;
  bool log_x = false;
  bool log_y = false;
  int width = 560;  ///< pixels, with the margins
  int height = 420;
};

/// One <svg> element with the panels in rows of `columns` (0: all in one row), fit to stand in a file or
/// inside HTML. All text is escaped.
std::string plot_svg(const std::vector<Plot>& panels, int columns = 0);

/// The bytes of the same picture as a PNG, at one and a half times the size.
std::string plot_png(const std::vector<Plot>& panels, int columns = 0);

/// Writes that picture atomically: as SVG if the name ends in .svg, else as PNG.
void save_plot(const fs::path& path, const std::vector<Plot>& panels, int columns = 0);

/// The bytes of a PNG as a data: address, for a picture inside an SVG or HTML file.
std::string png_uri(std::string_view png);

/// `text` as it may stand in XML or HTML, in an element or an attribute.
std::string escape_markup(std::string_view text);

}  // namespace scorch
