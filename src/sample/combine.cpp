#include "sample/combine.hpp"

#include <ATen/ATen.h>

namespace scorch {

at::Tensor combine(const Terms& terms) {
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

}  // namespace scorch
