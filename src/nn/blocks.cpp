#include "nn/blocks.hpp"

#include <ATen/ATen.h>

#include "ops/cuda/layers.hpp"
#include "ops/cuda/noise.hpp"
#include "ops/noise.hpp"

namespace scorch {
namespace {

/// A block's last layer starts small, so that the block starts near the identity.
constexpr double kLastLayerScale = 0.1;

at::Tensor activated_norm(const ops::Channels& x, ops::Norm norm, Activation activation) {
  if (activation == Activation::kSilu) return ops::group_norm(x, norm);
  const at::Tensor keep = std::exchange(norm.keep, {});
  norm.silu = false;
  const at::Tensor y = activate(ops::group_norm(x, norm), activation);
  return keep.defined() ? y * keep / norm.keep_chance : y;
}

}  // namespace

at::Tensor activate(const at::Tensor& x, Activation activation) {
  switch (activation) {
    case Activation::kGelu:
      return at::gelu(x);
    case Activation::kMish:
      return at::mish(x);
    case Activation::kRelu:
      return at::relu(x);
    case Activation::kSilu:
      break;
  }
  return at::silu(x);
}

at::Tensor activated_conv(const ops::Channels& x, ops::Norm norm, Activation activation,
                          const ops::Affine& conv, ops::Fusion fusion) {
  if (activation != Activation::kSilu)
    return ops::conv3x3({activated_norm(x, norm, activation)}, conv, fusion);
  fusion.norm = std::move(norm);
  return ops::conv3x3(x, conv, fusion);
}

ResidualBlock::ResidualBlock(ParameterList& weights, const std::string& name, const NetworkConfig& config,
                             int64_t in, int64_t out, Resize resize)
    : activation_(config.activation),
      time_mixing_(config.time_mixing),
      resize_(resize),
      keep_chance_(1 - config.dropout),
      serial_(weights.all().size()),
      norm1_(weights.norm(name + ".norm1", in, *config.groups, config.norm_epsilon)),
      conv1_(weights.conv(name + ".conv1", in, out)),
      time_(weights.linear(name + ".time_emb_proj", config.time_width.value_or(4 * config.widths->front()),
                           time_mixing_ == TimeMixing::kScaleShift ? 2 * out : out)),
      norm2_(weights.norm(name + ".norm2", out, *config.groups, config.norm_epsilon)),
      conv2_(weights.conv(name + ".conv2", out, out, Role::kMatrix, kLastLayerScale)) {
  if (in != out) shortcut_ = weights.linear(name + ".conv_shortcut", in, out);
}

at::Tensor ResidualBlock::resized(const at::Tensor& x) const {
  if (resize_ == Resize::kDouble) return x.repeat_interleave(2, 1).repeat_interleave(2, 2);
  return at::avg_pool2d(x.permute({0, 3, 1, 2}), 2).permute({0, 2, 3, 1});
}

at::Tensor ResidualBlock::operator()(const ops::Channels& x, const BlockContext& context) const {
  const at::Tensor time = ops::linear({context.embedding}, time_);
  const at::Tensor shift = time_mixing_ == TimeMixing::kShift ? time : at::Tensor();
  // cuDNN adds neither a bias nor the time as it writes, so on a GPU the second norm adds them as it reads.
  const bool defers = activation_ == Activation::kSilu && ops::cuda::has_kernels(x.first);
  const ops::Affine conv1{conv1_.weight, defers ? at::Tensor() : conv1_.bias};
  const ops::Fusion first{.shift = defers ? at::Tensor() : shift};
  const at::Tensor h = resize_ == Resize::kNone
                           ? activated_conv(x, norm1_, activation_, conv1, first)
                           : ops::conv3x3({resized(activated_norm(x, norm1_, activation_))}, conv1, first);

  ops::Norm norm = norm2_;
  if (time_mixing_ == TimeMixing::kScaleShift) {
    // (gain z + bias) (1 + scale) + shift is one gain and one bias per sample.
    const std::vector<at::Tensor> scale_shift = time.chunk(2, 1);
    norm.gain = at::addcmul(norm2_.gain, norm2_.gain, scale_shift[0]);
    norm.bias = at::addcmul(norm2_.bias + scale_shift[1], norm2_.bias, scale_shift[0]);
  }
  if (context.dropout && keep_chance_ < 1) {
    const auto [seed, step, first_sample] = *context.dropout;
    const NoiseKey key{seed, Stream::kDropout, step * ops::cuda::kDropoutDrawsPerStep | serial_};
    norm.keep = ops::bernoulli(key, first_sample, h.sizes(), keep_chance_, h.device());
    norm.keep_chance = keep_chance_;
  }
  at::Tensor residual = shortcut_ ? ops::linear(x, *shortcut_) : x.first;
  if (resize_ != Resize::kNone) residual = resized(residual);
  if (defers)
    return ops::cuda::conv3x3({h}, conv2_, {.norm = norm, .residual = residual}, {conv1_.bias, shift});
  return activated_conv({h}, norm, activation_, conv2_, {.residual = residual});
}

AttentionBlock::AttentionBlock(ParameterList& weights, const std::string& name, const NetworkConfig& config,
                               int64_t width, int64_t groups)
    : heads_(width / config.head_width.value_or(width)) {
  require(heads_ > 0, "network.head_width: {} is more than the {} channels of an attention block; lower it",
          config.head_width.value_or(0), width);
  if (groups > 0) {
    norm_ = weights.norm(name + ".group_norm", width, groups, config.norm_epsilon);
    norm_->silu = false;
  }
  const int64_t inner = heads_ * config.head_width.value_or(width);
  query_ = weights.linear(name + ".to_q", width, inner);
  key_ = weights.linear(name + ".to_k", width, inner);
  value_ = weights.linear(name + ".to_v", width, inner);
  out_ = weights.linear(name + ".to_out.0", inner, width, Role::kMatrix, kLastLayerScale);
}

at::Tensor AttentionBlock::operator()(const at::Tensor& x) const {
  const ops::Channels tokens{(norm_ ? ops::group_norm({x}, *norm_) : x).flatten(1, 2)};
  const at::Tensor mixed = ops::attention(ops::linear(tokens, query_), ops::linear(tokens, key_),
                                          ops::linear(tokens, value_), heads_);
  return ops::linear({mixed.unflatten(1, {x.size(1), x.size(2)})}, out_, x);
}

}  // namespace scorch
