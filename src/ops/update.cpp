#include "ops/update.hpp"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

namespace scorch::ops {

double squared_norm(std::span<const at::Tensor> tensors) {
  return at::stack(at::_foreach_norm({tensors.data(), tensors.size()}))
      .to(at::kDouble)
      .square()
      .sum()
      .item<double>();
}

void adamw(std::span<const AdamSlot> slots, const AdamStep& step) {
  const at::NoGradGuard no_grad;
  for (const AdamSlot& slot : slots) {
    const at::Tensor gradient = slot.gradient * step.gradient_scale;
    slot.mean.lerp_(gradient, 1 - step.beta1);
    slot.square.lerp_(gradient.square(), 1 - step.beta2);
    const at::Tensor spread =
        (slot.square / (1 - std::pow(step.beta2, step.count))).sqrt_().add_(step.epsilon);
    slot.weight.mul_(1 - step.rate * slot.decay);
    slot.weight.addcdiv_(slot.mean, spread, -step.rate / (1 - std::pow(step.beta1, step.count)));
    slot.average.lerp_(slot.weight, step.average_rate);
  }
}

}  // namespace scorch::ops
