#include "ops/cuda/driver.hpp"

#include <ATen/Context.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <mutex>

#include "base/error.hpp"
#include "ops/cuda/nvidia/launch.hpp"

namespace scorch::ops::cuda {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

class NvidiaDriver final : public Driver {
 public:
  NvidiaDriver() { driver() = this; }

  void launch(at::Device device, const AnyKernel& kernel) const override {
    const c10::cuda::CUDAGuard on_device(device);
    const cudaError_t status = launch_on(c10::cuda::getCurrentCUDAStream().stream(), kernel);
    if (status == cudaSuccess) return;
    fail("a CUDA kernel could not start on {} ({}); update the NVIDIA driver, or run with --cuda plain",
         device.str(), cudaGetErrorString(status));
  }

  std::function<void()> capture(at::Device device, const std::function<void()>& work) const override {
    const std::scoped_lock lock(mutex_);
    const c10::cuda::CUDAGuard on_device(device);
    // The graph takes memory from a pool of its own, so what the plain runs left in the cache must go.
    // cuBLAS's workspaces are dropped on both sides, so that the graph makes its own and shares it with
    // nothing.
    c10::cuda::device_synchronize();
    at::cuda::clearCublasWorkspaces();
    allocator::emptyCache();
    const auto graph = std::make_shared<at::cuda::CUDAGraph>();
    {
      // The default stream cannot be captured. Other threads may go on using CUDA.
      const c10::cuda::CUDAStreamGuard on_stream(c10::cuda::getStreamFromPool());
      graph->capture_begin({0, 0}, cudaStreamCaptureModeThreadLocal);
      try {
        work();
      } catch (const std::exception& error) {
        abandon(*graph, error);
      }
      graph->capture_end();
    }
    at::cuda::clearCublasWorkspaces();
    c10::cuda::device_synchronize();
    return [graph, device] {
      const c10::cuda::CUDAGuard on_own_device(device);
      graph->replay();
    };
  }

  bool has_bf16(at::Device device) const override {
    return at::cuda::getDeviceProperties(device.index())->major >= 8;
  }

  int64_t free_bytes(at::Device device) const override {
    const c10::cuda::CUDAGuard on_device(device);
    size_t free = 0;
    size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    return static_cast<int64_t>(free);
  }

  int64_t peak_bytes(at::Device device) const override {
    return allocator::getDeviceStats(device.index()).reserved_bytes[0].peak;  // 0: all pools together
  }

  void reset_peak(at::Device device) const override {
    at::globalContext().lazyInitDevice(device.type());
    allocator::emptyCache();
    allocator::resetPeakStats(device.index());
  }

 private:
  /// Ends a capture whose work has thrown, and reports the cause rather than what ending it says.
  [[noreturn]] static void abandon(at::cuda::CUDAGraph& graph, const std::exception& cause) {
    try {
      graph.capture_end();
    } catch (const c10::Error&) {
      cudaGetLastError();  // clears it
    }
    at::cuda::clearCublasWorkspaces();
    if (dynamic_cast<const c10::OutOfMemoryError*>(&cause) != nullptr) throw;
    const auto* error = dynamic_cast<const c10::Error*>(&cause);
    fail("a CUDA graph could not be recorded; run with --cuda kernels. The cause: {}",
         error != nullptr ? error->what_without_backtrace() : cause.what());
  }

  mutable std::mutex mutex_;  // one capture at a time
};

const NvidiaDriver kNvidiaDriver;

}  // namespace
}  // namespace scorch::ops::cuda
