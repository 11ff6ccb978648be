#include "nn/mlp.hpp"

#include <ATen/ATen.h>

namespace scorch {

Mlp::Mlp(const NetworkConfig& config, const NetworkShape& shape, at::Device device)
    : Network(device), classes_(shape.classes) {
  // Periods from 60 to 6000 labels. Faster waves only add noise to so small a network.
  frequencies_ = at::logspace(-1, -3, 16, 10, at::device(device).dtype(at::kFloat));
  const int64_t size = c10::multiply_integers(shape.sample);
  int64_t in = size + 2 * frequencies_.numel() + classes_;
  if (!shape.condition.empty()) in += c10::multiply_integers(shape.condition);
  for (const int64_t width : *config.widths) {
    // SiLU halves small signals, so the usual initial weights would fade them layer by layer.
    const Role role = layers_.empty() ? Role::kEdge : Role::kMatrix;
    layers_.push_back(
        weights.linear(fmt::format("layers.{}", layers_.size()), std::exchange(in, width), width, role, 2.5));
  }
  layers_.push_back(weights.linear("output", in, size * shape.outputs, Role::kEdge, 0.1));
}

at::Tensor Mlp::forward(const NetworkInput& input) const {
  const at::Tensor angles = at::outer(input.time, frequencies_);
  const int64_t count = input.x.size(0);
  std::vector<at::Tensor> features{input.x.flatten(1), angles.sin().expand({count, -1}),
                                   angles.cos().expand({count, -1})};
  if (input.condition.defined()) features.push_back(input.condition.flatten(1));
  if (classes_ > 0) features.push_back(at::one_hot(input.labels, classes_).to(input.x.dtype()));
  std::vector<int64_t> shape = input.x.sizes().vec();
  shape[1] = -1;
  return ops::mlp(at::cat(features, 1), layers_).view(shape);
}

}  // namespace scorch
