#include "sample/combine.hpp"

#include <ATen/ATen.h>

#include "ops/layers.hpp"
#include "ops/storage.hpp"

namespace scorch {
namespace {

void add_scaled(float* __restrict sum, const float* __restrict values, float weight, int64_t size) {
  for (int64_t i = 0; i < size; ++i) sum[i] += weight * values[i];
}

/// On a small batch, each ATen call would cost more than this whole sum.
at::Tensor flat_sum(const Terms& terms) {
  at::Tensor sum = ops::pooled(terms.front().tensor.sizes());
  const std::span<float> all(ops::floats(sum), sum.numel());
  std::ranges::fill(all, 0);
  for (const auto& [weight, tensor] : terms) {
    if (weight != 0) add_scaled(all.data(), tensor.const_data_ptr<float>(), weight, std::ssize(all));
  }
  return sum;
}

at::Tensor general_sum(const Terms& terms) {
  at::Tensor sum;
  bool owned = false;
  for (const auto& [weight, tensor] : terms) {
    if (weight == 0) continue;
    if (owned) {
      sum.add_(tensor, weight);
    } else if (sum.defined()) {
      sum = sum.add(tensor, weight);
      owned = true;
    } else {
      owned = weight != 1;
      sum = owned ? tensor * weight : tensor;
    }
  }
  return sum.defined() ? sum : at::zeros_like(terms.front().tensor);
}

}  // namespace

at::Tensor combine(const Terms& terms) {
  if (terms.size() == 1 && terms[0].weight == 1) return terms[0].tensor;
  const auto is_flat = [&](const Term& term) {
    const at::Tensor& x = term.tensor;
    return ops::has_kernels(x) && x.is_contiguous() && !x.requires_grad() &&
           x.sizes() == terms[0].tensor.sizes();
  };
  return std::ranges::all_of(terms, is_flat) ? flat_sum(terms) : general_sum(terms);
}

}  // namespace scorch
