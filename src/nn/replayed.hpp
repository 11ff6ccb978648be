#pragma once

#include <ATen/core/grad_mode.h>

#include "nn/network.hpp"
#include "ops/cuda/replay.hpp"

namespace scorch {

/// A network on a GPU, whose calls without gradients become a CUDA graph. The graph reads the weights where
/// they lie, so it sees them change.
template <class Plain>
class Replayed final : public Plain {
 public:
  Replayed(const NetworkConfig& config, const NetworkShape& shape, at::Device device)
      : Plain(config, shape, device), replay_("the network", this->parameters().front().value.device()) {}

  at::Tensor forward(const NetworkInput& input) const override {
    if (at::GradMode::is_enabled() || input.dropout) return Plain::forward(input);
    return replay_({input.x, input.time, input.labels, input.condition}, [this](const ops::Tensors& in) {
      return ops::Tensors{Plain::forward({in[0], in[1], in[2], in[3]})};
    })[0];
  }

 private:
  mutable ops::cuda::Replay replay_;
};

}  // namespace scorch
