#pragma once

#include <cmath>

namespace scorch {

/// Where a rising function crosses zero in [low, high]; the nearer end if it does not. `function` gives its
/// value and slope. Newton's method, with bisection wherever that would leave the bracket or stall.
template <class Function>
double find_root(const Function& function, double low, double high) {
  double x = (low + high) / 2;
  double last_move = high - low;
  for (int i = 0; i < 200; ++i) {
    const auto [value, slope] = function(x);
    if (value == 0) break;
    (value < 0 ? low : high) = x;
    double next = x - value / slope;
    if (!(next >= low && next <= high && std::abs(next - x) <= last_move / 2)) next = (low + high) / 2;
    last_move = std::abs(next - x);
    x = next;
    if (last_move <= 1e-14 * (1 + std::abs(x))) break;
  }
  return x;
}

}  // namespace scorch
