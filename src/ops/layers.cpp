#include "ops/layers.hpp"

#include "ops/reference.hpp"

namespace scorch::ops {

at::Tensor conv3x3(const Channels& x, const Affine& layer, const Fusion& fusion) {
  return reference::conv3x3(x, layer, fusion);
}
at::Tensor group_norm(const Channels& x, const Norm& norm) { return reference::group_norm(x, norm); }
at::Tensor linear(const Channels& x, const Affine& layer, const at::Tensor& residual) {
  return reference::linear(x, layer, residual);
}
at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, int64_t heads) {
  return reference::attention(q, k, v, heads);
}
at::Tensor mlp(const at::Tensor& x, std::span<const Affine> layers) { return reference::mlp(x, layers); }

}  // namespace scorch::ops
