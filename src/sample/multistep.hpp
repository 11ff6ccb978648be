#pragma once

#include <span>
#include <vector>

namespace scorch {

/// Weights w such that sum w_j f(nodes_j) is the mean of the polynomial through those points, taken from
/// `from` to `to` under the density exp(rate u).
std::vector<double> mean_weights(std::span<const double> nodes, double from, double to, double rate);

}  // namespace scorch
