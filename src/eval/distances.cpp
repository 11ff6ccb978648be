#include "eval/distances.hpp"

#include <ATen/Parallel.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_eigvalsh.h>

#include <numeric>

#include "eval/draws.hpp"
#include "ops/noise.hpp"

namespace scorch {
namespace {

constexpr int64_t kBlockRows = 1024;

/// The area between the distribution functions of two lists, which this sorts.
double wasserstein(std::span<double> a, std::span<double> b) {
  std::ranges::sort(a);
  std::ranges::sort(b);
  double area = 0;
  double last = std::min(a.front(), b.front());
  for (size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    const double gap = static_cast<double>(i) / a.size() - static_cast<double>(j) / b.size();
    const double next = j == b.size() || (i < a.size() && a[i] < b[j]) ? a[i++] : b[j++];
    area += std::abs(gap) * (next - std::exchange(last, next));
  }
  return area;
}

at::Tensor kernel_matrix(const at::Tensor& a, const at::Tensor& b, KernelType kernel, double squared_width) {
  if (kernel == KernelType::kCubic) return a.mm(b.t()).div_(a.size(1)).add_(1).pow_(3);
  constexpr int kWidths = 4;
  const at::Tensor power = squared_distances(a, b).div_(-squared_width).exp_();
  const at::Tensor sum = power.clone();
  // The floor keeps the narrowest kernel out of the slow subnormal numbers.
  for (int j = 1; j < kWidths; ++j) sum.add_(power.clamp_min_(1e-30).square_().square_());
  return sum.div_(kWidths);
}

/// Nearly equal blocks of rows.
std::vector<at::Tensor> blocks_of(const at::Tensor& rows) {
  return rows.tensor_split((rows.size(0) + kBlockRows - 1) / kBlockRows);
}

}  // namespace

at::Tensor squared_distances(const at::Tensor& a, const at::Tensor& b) {
  return (a.square().sum(1, true) + b.square().sum(1)).addmm_(a, b.t(), 1, -2).clamp_min_(0);
}

double sliced_wasserstein(const at::Tensor& a, const at::Tensor& b) {
  constexpr int64_t kDirections = 128;
  at::Tensor directions =
      ops::normal(key_for(EvaluationDraw::kDirections), 0, {kDirections, a.size(1)}, at::kDouble);
  directions = (directions / directions.square().sum(1, true).sqrt()).to(a.scalar_type());
  const at::Tensor along_a = directions.mm(a.t()).to(at::kDouble).contiguous();
  const at::Tensor along_b = directions.mm(b.t()).to(at::kDouble).contiguous();
  const auto line = [](const at::Tensor& along, int64_t i) {
    return std::span(along.data_ptr<double>() + i * along.size(1), along.size(1));
  };
  std::vector<double> distances(kDirections);
  at::parallel_for(0, kDirections, 1, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) distances[i] = wasserstein(line(along_a, i), line(along_b, i));
  });
  return std::accumulate(distances.begin(), distances.end(), 0.0) / kDirections;
}

double kernel_distance(const at::Tensor& a, const at::Tensor& b, KernelType kernel) {
  const double spread = 2 * (b - b.mean(0)).square().sum().item<double>() / b.size(0);
  const auto mean_kernel = [&](const at::Tensor& x, const at::Tensor& y, bool same) {
    const at::Tensor matrix = kernel_matrix(x, y, kernel, spread > 0 ? spread : 1);
    if (same) matrix.fill_diagonal_(0);
    return matrix.sum().item<double>() / static_cast<double>(x.size(0) * (y.size(0) - (same ? 1 : 0)));
  };
  // Blocks meet in pairs, so the time grows only as the number of rows.
  const std::vector<at::Tensor> of_a = blocks_of(a);
  const std::vector<at::Tensor> of_b = blocks_of(b);
  const size_t pairs = std::max(of_a.size(), of_b.size());
  double sum = 0;
  for (size_t i = 0; i < pairs; ++i) {
    const at::Tensor x = of_a[i % of_a.size()].to(at::kDouble);
    const at::Tensor y = of_b[i % of_b.size()].to(at::kDouble);
    sum += mean_kernel(x, x, true) + mean_kernel(y, y, true) - 2 * mean_kernel(x, y, false);
  }
  return sum / pairs;
}

double frechet_distance(const at::Tensor& a, const at::Tensor& b) {
  const auto moments = [](const at::Tensor& rows) {
    const at::Tensor mean = rows.mean(0, false, at::kDouble);
    const at::Tensor centred = rows - mean;
    return std::pair(mean, centred.t().mm(centred) / (rows.size(0) - 1));
  };
  const auto [mean_a, covariance_a] = moments(a);
  const auto [mean_b, covariance_b] = moments(b);
  // Both matrices are symmetric, so their eigenvalues are real; only rounding takes one below zero.
  const auto [values, vectors] = at::linalg_eigh(covariance_a);
  const at::Tensor root = vectors * values.clamp_min(0).sqrt();
  const at::Tensor shared = at::linalg_eigvalsh(root.t().mm(covariance_b).mm(root)).clamp_min(0).sqrt().sum();
  const at::Tensor distance =
      (mean_a - mean_b).square().sum() + covariance_a.trace() + covariance_b.trace() - 2 * shared;
  return std::max(0.0, distance.item<double>());
}

double share_within(const at::Tensor& points, const at::Tensor& set) {
  // Moving the origin into the set keeps float32 accurate.
  const at::Tensor centre = set.mean(0);
  const at::Tensor members = set - centre;
  const int64_t neighbour = std::min<int64_t>(3, set.size(0) - 1);
  std::vector<at::Tensor> radii;
  for (const at::Tensor& block : blocks_of(members)) {
    const at::Tensor least = std::get<0>(squared_distances(block, members).topk(neighbour + 1, 1, false));
    radii.push_back(least.select(1, neighbour));  // the first is the row itself
  }
  const at::Tensor squared_radii = at::cat(radii);
  int64_t within = 0;
  for (const at::Tensor& block : blocks_of(points))
    within += squared_distances(block - centre, members).le(squared_radii).any(1).sum().item<int64_t>();
  return static_cast<double>(within) / points.size(0);
}

}  // namespace scorch
