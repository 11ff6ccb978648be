// The U-Net's blocks. Images are [N, H, W, C]. Weights are named as in diffusers' UNet2DModel.
#pragma once

#include "nn/network.hpp"

namespace scorch {

at::Tensor activate(const at::Tensor& x, Activation activation);

/// conv(activation(norm(x))), with as much as possible fused into the convolution.
at::Tensor activated_conv(const ops::Channels& x, ops::Norm norm, Activation activation,
                          const ops::Affine& conv, ops::Fusion fusion = {});

/// What every block of one network call shares.
struct BlockContext {
  at::Tensor embedding;  ///< [N or 1, time width], after its activation
  std::optional<DropoutDraw> dropout;
};

/// x + conv(dropout(act(norm(conv(act(norm(x))) + time)))), at the same, half or twice the resolution.
class ResidualBlock {
 public:
  enum class Resize { kNone, kHalve, kDouble };

  ResidualBlock(ParameterList& weights, const std::string& name, const NetworkConfig& config, int64_t in,
                int64_t out, Resize resize = Resize::kNone);

  at::Tensor operator()(const ops::Channels& x, const BlockContext& context) const;

 private:
  at::Tensor resized(const at::Tensor& x) const;

  Activation activation_;
  TimeMixing time_mixing_;
  Resize resize_;
  double keep_chance_;
  uint64_t serial_;  ///< tells this block's dropout masks from the others'
  ops::Norm norm1_;
  ops::Affine conv1_;
  ops::Affine time_;
  ops::Norm norm2_;
  ops::Affine conv2_;
  std::optional<ops::Affine> shortcut_;
};

/// x + out(attention(norm(x))) over all pixels.
class AttentionBlock {
 public:
  /// With 0 groups there is no norm.
  AttentionBlock(ParameterList& weights, const std::string& name, const NetworkConfig& config, int64_t width,
                 int64_t groups);

  at::Tensor operator()(const at::Tensor& x) const;

 private:
  int64_t heads_;
  std::optional<ops::Norm> norm_;
  ops::Affine query_;
  ops::Affine key_;
  ops::Affine value_;
  ops::Affine out_;
};

}  // namespace scorch
