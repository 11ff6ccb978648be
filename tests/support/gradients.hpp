// Holds Scorch's kernels against plain ATen, forward and backward.
#pragma once

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include "ops/layers.hpp"
#include "support/checks.hpp"

namespace scorch {

/// The largest difference, relative to the largest true value or to `least_scale`.
inline double relative_error(const at::Tensor& value, const at::Tensor& truth, double least_scale = 1e-30) {
  EXPECT_EQ(value.sizes(), truth.sizes());
  const at::Tensor exact = truth.detach().to(at::kDouble);
  return (value.detach().to(at::kDouble) - exact).abs().max().item<double>() /
         std::max(exact.abs().max().item<double>(), least_scale);
}

/// The output, followed by the gradients of a fixed random projection of it.
inline std::vector<at::Tensor> output_and_gradients(const at::Tensor& output,
                                                    const std::vector<at::Tensor>& inputs) {
  const at::Tensor direction =
      at::arange(output.numel(), at::kDouble).mul(1e3).square().sin().view(output.sizes());
  std::vector<at::Tensor> results = torch::autograd::grad({output}, inputs, {direction.to(output.dtype())});
  results.insert(results.begin(), output);
  return results;
}

}  // namespace scorch
