// The operations that networks are made of. Images are channels last, [N, H, W, C], and weights have
// their output channels last. Each operation runs Scorch's own kernels on float32 CPU tensors, and its
// plain ATen twin in reference.hpp on all others. All can be differentiated once.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <span>

namespace scorch::ops {

/// y = x weight + bias. The weight is [in, out], or [3, 3, in, out] for a convolution.
struct Affine {
  at::Tensor weight;
  at::Tensor bias;  ///< [out]
};

/// Channels side by side, read in place: `second` (if defined) follows `first` in the last dimension.
struct Channels {
  at::Tensor first;
  at::Tensor second;
};

/// dropout(silu(gain * group_normalised(x) + bias)).
struct Norm {
  at::Tensor gain;  ///< [C], or [N, C] for one per sample
  at::Tensor bias;  ///< shaped as `gain`
  int64_t groups = 1;
  double epsilon = 1e-5;
  bool silu = true;
  at::Tensor keep;  ///< the dropout mask, booleans shaped as x; undefined for none
  double keep_chance = 1;
};

enum class Resample {
  kNone,
  kUp,        ///< nearest-neighbour doubling before the convolution
  kDownEven,  ///< stride 2, centred on pixels 0, 2, ... (padded all round)
  kDownOdd,   ///< stride 2, centred on pixels 1, 3, ... (padded at the bottom and right)
};

/// What a convolution does on the way in and out, saving passes over memory.
struct Fusion {
  std::optional<Norm> norm;  ///< applied to the input
  Resample resample = Resample::kNone;
  at::Tensor shift;     ///< [N or 1, out], added to every pixel of the output
  at::Tensor residual;  ///< added to the output
};

/// While one of these lives, its thread runs plain ATen only. For tests and benchmarks of the kernels.
class PlainOperations {
 public:
  PlainOperations();
  PlainOperations(const PlainOperations&) = delete;
  PlainOperations& operator=(const PlainOperations&) = delete;
  ~PlainOperations();

 private:
  bool before_;
};

/// Whether operations on `x` run Scorch's own kernels.
bool has_kernels(const at::Tensor& x);

/// The output's height or width for this one of the input.
int64_t resampled(int64_t size, Resample resample);

at::Tensor conv3x3(const Channels& x, const Affine& layer, const Fusion& fusion = {});

at::Tensor group_norm(const Channels& x, const Norm& norm);

/// [..., in] -> [..., out], plus `residual` if defined. On images this is a 1x1 convolution.
at::Tensor linear(const Channels& x, const Affine& layer, const at::Tensor& residual = {});

/// softmax(q k^T / sqrt(C / heads)) v for each head; all are [N, tokens, C].
at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v, int64_t heads);

/// [N] labels and [F] frequencies -> [N, 2 F]: the sines of their products, then the cosines.
at::Tensor sinusoids(const at::Tensor& labels, const at::Tensor& frequencies);

/// [N, in] -> [N, out] through `layers`, with SiLU between them.
at::Tensor mlp(const at::Tensor& x, std::span<const Affine> layers);

}  // namespace scorch::ops
