// The passes of ops/update.hpp on a GPU, with no word to or from the host.
#pragma once

#include <functional>

#include "ops/cuda/update_kernels.hpp"
#include "ops/update.hpp"

namespace scorch::ops::cuda {

/// A StepFactors, as a float32 tensor on the host. The device finds the gradient's scale itself, from `clip`.
at::Tensor step_factors(const AdamStep& step, double clip);

/// Waits for the tensor that Update::verdict gave.
Verdict read_verdict(const at::Tensor& verdict);

/// One step of the optimiser. If the loss or the gradient is not finite, its passes change nothing.
class Update {
 public:
  /// Measures the gradient. `factors` is `step_factors` on the device, and `loss` one float32.
  Update(at::Tensor factors, const at::Tensor& loss, std::span<const at::Tensor> gradients);

  void adamw(std::span<const AdamSlot> slots) const;

  /// For slots of one size: `orthogonalise` turns their look-aheads, a tensor of `shape`, into the directions
  /// along which they move by rate * `stride`.
  void muon(std::span<AdamSlot* const> slots, at::IntArrayRef shape, double momentum, double stride,
            const std::function<at::Tensor(const at::Tensor&)>& orthogonalise) const;

  const at::Tensor& verdict() const { return verdict_; }

 private:
  void run(std::span<const Slot> slots, Rule rule, double momentum = 0, double stride = 0) const;

  at::Tensor factors_;
  at::Tensor verdict_;
};

}  // namespace scorch::ops::cuda
