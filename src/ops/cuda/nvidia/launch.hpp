#pragma once

#include <cuda_runtime_api.h>

#include "ops/cuda/kernels.hpp"

namespace scorch::ops::cuda {

/// Queues the kernel on a stream of the current device.
cudaError_t launch_on(cudaStream_t stream, const AnyKernel& kernel);

}  // namespace scorch::ops::cuda
