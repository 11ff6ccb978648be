// The random tensors of ops/noise.hpp on a GPU.
#pragma once

#include <ATen/core/Tensor.h>

#include "ops/cuda/noise_kernel.hpp"

namespace scorch::ops::cuda {

/// A training step owns this many draws of Stream::kDropout, and one of every other stream.
constexpr uint64_t kDropoutDrawsPerStep = 1 << 16;

/// Float32, or for Law::kBernoulli booleans that are true with probability threshold / 2^16.
at::Tensor random_tensor(const NoiseKey& key, int64_t first, at::IntArrayRef shape, at::Device device,
                         Law law, uint32_t threshold = 0);

/// A graph would freeze a key. While one of these lives, its thread gives the keys of step 0, and the kernel
/// moves them on to the step that it finds in device memory.
class StepOnDevice {
 public:
  /// `step` is one int64.
  explicit StepOnDevice(const at::Tensor& step);
  StepOnDevice(const StepOnDevice&) = delete;
  StepOnDevice& operator=(const StepOnDevice&) = delete;
  ~StepOnDevice();

 private:
  at::Tensor before_;
};

}  // namespace scorch::ops::cuda
