#include "image/axis.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace scorch {

Axis::Axis(const std::vector<double>& values, std::optional<Interval> range, bool logarithmic,
           Interval pixels)
    : logarithmic_(logarithmic), pixels_(pixels) {
  double low = INFINITY;
  double high = -INFINITY;
  for (const double value : range ? std::vector(range->begin(), range->end()) : values) {
    const double at = position(value);
    if (!std::isfinite(at)) continue;
    low = std::min(low, at);
    high = std::max(high, at);
  }
  if (!std::isfinite(high - low)) return;
  const bool flat = high - low <= 1e-12 * std::abs(high) + 1e-300;
  const double margin = flat ? std::max(0.5, 0.05 * std::abs(high)) : range ? 0 : 0.04 * (high - low);
  span_ = {low - margin, high + margin};
}

double Axis::position(double value) const { return logarithmic_ ? std::log10(value) : value; }

double Axis::pixel(double value) const {
  return pixels_[0] + (position(value) - span_[0]) / (span_[1] - span_[0]) * (pixels_[1] - pixels_[0]);
}

std::vector<Axis::Tick> Axis::ticks() const {
  std::vector<Tick> ticks;
  const auto add = [&](double value, int digits) {
    const double at = position(value);
    if (at >= span_[0] && at <= span_[1])
      ticks.push_back({pixel(value), fmt::format("{:.{}g}", value + 0.0, digits)});
  };
  const double length = span_[1] - span_[0];
  if (logarithmic_ && length >= 1) {
    const int stride = static_cast<int>(std::ceil(length / 8));
    for (int decade = static_cast<int>(std::floor(span_[0])); decade <= span_[1]; decade += stride) {
      add(std::pow(10, decade), 5);
      if (length > 2.5) continue;
      for (const double factor : {2, 5}) add(factor * std::pow(10, decade), 5);
    }
    return ticks;
  }
  const double low = logarithmic_ ? std::pow(10, span_[0]) : span_[0];
  const double high = logarithmic_ ? std::pow(10, span_[1]) : span_[1];
  const double rough = (high - low) / 7;
  const double unit = std::pow(10, std::floor(std::log10(rough)));
  const double step = unit * (rough > 5 * unit ? 10 : rough > 2 * unit ? 5 : rough > unit ? 2 : 1);
  const double digits = std::log10(std::max(std::abs(low), std::abs(high)) / step) + 2;
  if (!std::isfinite(digits)) return ticks;
  for (int i = 0; i <= 8; ++i) add((std::ceil(low / step) + i) * step, std::max(6, static_cast<int>(digits)));
  return ticks;
}

}  // namespace scorch
