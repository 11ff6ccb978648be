// The optimiser's passes over the weights.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>

namespace scorch::ops {

/// The sum of the squares of all elements; not finite if any element is not.
double squared_norm(std::span<const at::Tensor> tensors);

/// One weight with its gradient and state: contiguous float32 tensors of one shape.
struct AdamSlot {
  at::Tensor weight;
  at::Tensor gradient;
  at::Tensor mean;
  at::Tensor square;
  at::Tensor average;
  double decay = 0;  ///< decoupled weight decay
};

struct AdamStep {
  double rate = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  int64_t count = 1;          ///< updates so far, this one included
  double gradient_scale = 1;  ///< clipping
  double average_rate = 0;    ///< average += average_rate * (weight - average), after the update
};

/// AdamW with clipping and weight averaging, in one pass over memory.
void adamw(std::span<const AdamSlot> slots, const AdamStep& step);

}  // namespace scorch::ops
