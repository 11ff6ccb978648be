#pragma once

#include <map>

#include "nn/parameters.hpp"
#include "train/config.hpp"
#include "train/muon.hpp"

namespace scorch {

using NamedTensors = std::map<std::string, at::Tensor>;

/// AdamW, or Muon for the inner matrices and AdamW for the rest; and the average of the weights.
class Optimizer {
 public:
  /// `trained` holds no fixed parameters.
  Optimizer(const OptimizerConfig& config, const std::vector<Parameter>& trained);

  /// `step` gives the rate, count, clipping and averaging. `gradients` are in the order of the parameters.
  void update(std::vector<at::Tensor> gradients, ops::AdamStep step);
  void update(std::vector<at::Tensor> gradients, const ops::cuda::Update& on_device);

  /// `step` with AdamW's own rate, betas and epsilon.
  ops::AdamStep completed(ops::AdamStep step) const;

  /// Exchanges the values of the weights and their averages.
  void swap_averages() const;

  /// The tensors themselves: "average/NAME", "mean/NAME" and, under AdamW, "square/NAME".
  NamedTensors state() const;

 private:
  OptimizerConfig config_;
  double adam_ratio_;  // a completed step has AdamW's rate, so Muon and the decay take this out again
  std::vector<std::string> names_;
  std::vector<ops::AdamSlot> adam_slots_;
  std::vector<ops::AdamSlot> muon_slots_;
  std::vector<ops::AdamSlot*> slots_;  // each parameter's, in one of those two
  std::vector<MuonStack> stacks_;
};

}  // namespace scorch
