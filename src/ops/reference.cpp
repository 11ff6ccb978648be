#include "ops/reference.hpp"

#include <ATen/ATen.h>

namespace scorch::ops::reference {
namespace {

at::Tensor joined(const Channels& x) {
  return x.second.defined() ? at::cat({x.first, x.second}, -1) : x.first;
}

/// [C] or [N, C] -> [1 or N, 1, 1, C].
at::Tensor per_pixel(const at::Tensor& values) { return values.reshape({-1, 1, 1, values.size(-1)}); }

}  // namespace

at::Tensor conv3x3(const Channels& x, const Affine& layer, const Fusion& fusion) {
  at::Tensor y = (fusion.norm ? reference::group_norm(x, *fusion.norm) : joined(x)).permute({0, 3, 1, 2});
  if (fusion.resample == Resample::kUp) y = at::upsample_nearest2d(y, {2 * y.size(2), 2 * y.size(3)});
  if (fusion.resample == Resample::kDownOdd) y = at::constant_pad_nd(y, {0, 1, 0, 1});
  const int64_t stride =
      fusion.resample == Resample::kDownEven || fusion.resample == Resample::kDownOdd ? 2 : 1;
  const int64_t padding = fusion.resample == Resample::kDownOdd ? 0 : 1;
  y = at::conv2d(y, layer.weight.permute({3, 2, 0, 1}).contiguous(at::MemoryFormat::ChannelsLast), layer.bias,
                 stride, padding)
          .permute({0, 2, 3, 1});
  if (fusion.shift.defined()) y = y + per_pixel(fusion.shift);
  return fusion.residual.defined() ? y + fusion.residual : y;
}

at::Tensor group_norm(const Channels& x, const Norm& norm) {
  at::Tensor y =
      at::group_norm(joined(x).permute({0, 3, 1, 2}).contiguous(), norm.groups, {}, {}, norm.epsilon);
  y = at::addcmul(per_pixel(norm.bias), y.permute({0, 2, 3, 1}), per_pixel(norm.gain));
  if (norm.silu) y = at::silu(y);
  return norm.keep.defined() ? y * norm.keep / norm.keep_chance : y;
}

at::Tensor linear(const Channels& x, const Affine& layer, const at::Tensor& residual) {
  const at::Tensor y = at::linear(joined(x), layer.weight.t(), layer.bias);
  return residual.defined() ? y + residual : y;
}

at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, int64_t heads) {
  const auto by_head = [&](const at::Tensor& x) { return x.unflatten(2, {heads, -1}).transpose(1, 2); };
  return at::scaled_dot_product_attention(by_head(q), by_head(k), by_head(v)).transpose(1, 2).flatten(2);
}

at::Tensor sinusoids(const at::Tensor& labels, const at::Tensor& frequencies) {
  const at::Tensor angles = at::outer(labels, frequencies);
  return at::cat({angles.sin(), angles.cos()}, 1);
}

at::Tensor mlp(const at::Tensor& x, std::span<const Affine> layers) {
  at::Tensor y = reference::linear({x}, layers.front(), {});
  for (const Affine& layer : layers.subspan(1)) y = reference::linear({at::silu(y)}, layer, {});
  return y;
}

}  // namespace scorch::ops::reference
