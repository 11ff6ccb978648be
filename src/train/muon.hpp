// Muon (Jordan et al., 2024): steps along the orthogonal matrix nearest to the momentum.
#pragma once

#include <vector>

#include "ops/update.hpp"

namespace scorch::ops::cuda {
class Update;
}

namespace scorch {

/// For matrices [K, rows, columns] = U S V^T, about U V^T: five Newton-Schulz rounds take every singular
/// value above 1/500 of the Frobenius norm to between 0.65 and 1.25.
at::Tensor orthogonalised(const at::Tensor& matrices);

/// Weights that are equal in shape once seen as [fan in, fan out], and so can be updated as one stack.
class MuonStack {
 public:
  /// Gives each slot its momentum, as `mean`. Steps take `rate_share` of their rate. The slots must outlive
  /// the stack.
  MuonStack(std::vector<ops::AdamSlot*> slots, double momentum, double rate_share);

  /// Uses the slots' gradients, and the rate, clipping and averaging of `step`.
  void update(const ops::AdamStep& step) const;
  void update(const ops::cuda::Update& on_device) const;

 private:
  /// The length of a step, over the rate.
  double stride() const;

  std::vector<ops::AdamSlot*> slots_;
  double momentum_;
  double rate_share_;
  at::Tensor means_;  // [K, fan in, fan out]
};

}  // namespace scorch
