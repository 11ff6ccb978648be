// The operations of ops/layers.hpp on a GPU. cuDNN and cuBLAS do the products, and Scorch's kernels the rest.
// Weights stay float32, and are converted at every use, so no copy can go stale.
#pragma once

#include "ops/cuda/options.hpp"
#include "ops/layers.hpp"

namespace scorch::ops::cuda {

/// What a convolution has left for the next norm to add as it reads, which saves a pass. Either may be
/// undefined.
struct Pending {
  at::Tensor bias;   ///< [C]
  at::Tensor shift;  ///< [N or 1, C]
};

/// The result has the compute type. The layer's bias may be undefined; `pending` needs a norm.
at::Tensor conv3x3(const Channels& x, const Affine& layer, const Fusion& fusion, const Pending& pending = {});

/// These keep the type of x.
at::Tensor group_norm(const Channels& x, const Norm& norm, const Pending& pending = {});
at::Tensor linear(const Channels& x, const Affine& layer, const at::Tensor& residual);

}  // namespace scorch::ops::cuda
