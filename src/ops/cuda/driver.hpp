// All that Scorch asks of CUDA itself. The CUDA build installs NVIDIA's driver (nvidia/), and the tests of
// the CPU build a simulated one, so the rest of this folder is compiled and tested everywhere.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "ops/cuda/kernels.hpp"

namespace scorch::ops::cuda {

class Driver {
 public:
  virtual ~Driver() = default;

  /// Queues the kernel on the device's current stream.
  virtual void launch(at::Device device, const AnyKernel& kernel) const = 0;

  /// Records what `work` queues, without running it. The result queues the same again.
  virtual std::function<void()> capture(at::Device device, const std::function<void()>& work) const = 0;

  virtual bool has_bf16(at::Device device) const = 0;
  virtual int64_t free_bytes(at::Device device) const = 0;

  /// The most that LibTorch has held of the device's memory since `reset_peak`, which also frees its cache.
  virtual int64_t peak_bytes(at::Device device) const = 0;
  virtual void reset_peak(at::Device device) const = 0;
};

/// Null in a build without CUDA.
const Driver*& driver();

/// The elements of a tensor for a kernel on `device`; null if it is undefined. Kernels trust what they are
/// given, so this checks the device, the type and the layout.
void* address(const at::Tensor& x, at::Device device, at::ScalarType type);

template <class T>
T* address(const at::Tensor& x, at::Device device) {
  return static_cast<T*>(address(x, device, c10::CppTypeToScalarType<T>::value));
}

}  // namespace scorch::ops::cuda
