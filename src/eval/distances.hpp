// Distances between two sets of vectors, [N, D] and [M, D]. Each is zero, up to sampling error, for two draws
// from one distribution. docs/evaluation.md has the formulas.
#pragma once

#include <ATen/core/Tensor.h>

namespace scorch {

/// [N, M], never negative.
at::Tensor squared_distances(const at::Tensor& a, const at::Tensor& b);

/// The exact Wasserstein-1 distance along each of 128 fixed random directions, averaged.
double sliced_wasserstein(const at::Tensor& a, const at::Tensor& b);

enum class KernelType {
  kGaussians,  ///< the mean of exp(-4^j |x - y|^2 / m) for j = 0 to 3; m is the mean of |y - y'|^2 over `b`
  kCubic,      ///< (x . y / D + 1)^3, as in the kernel Inception distance
};

/// The squared maximum mean discrepancy. The estimate is unbiased, and so may be slightly negative. Each set
/// needs two rows.
double kernel_distance(const at::Tensor& a, const at::Tensor& b, KernelType kernel);

/// |mean_a - mean_b|^2 + tr(A + B - 2 (A^1/2 B A^1/2)^1/2), for the covariances A and B.
double frechet_distance(const at::Tensor& a, const at::Tensor& b);

/// The share of `points` that are no farther from some row of `set` than that row's third neighbour is
/// (Kynkäänniemi et al., 2019). Of samples in real data it is precision, and the other way round, recall.
double share_within(const at::Tensor& points, const at::Tensor& set);

}  // namespace scorch
