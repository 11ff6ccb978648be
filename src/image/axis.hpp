#pragma once

#include "image/plot.hpp"

namespace scorch {

/// Maps values to pixels along one side of a plot.
class Axis {
 public:
  /// Spans `range` if there is one, and else the drawable `values` with a margin.
  Axis(const std::vector<double>& values, std::optional<Interval> range, bool logarithmic, Interval pixels);

  /// Not finite for a value that cannot be drawn.
  double pixel(double value) const;

  struct Tick {
    double pixel;
    std::string label;
  };
  /// Round values.
  std::vector<Tick> ticks() const;

 private:
  double position(double value) const;

  bool logarithmic_;
  Interval span_{0, 1};  // in decades, if logarithmic
  Interval pixels_;
};

}  // namespace scorch
