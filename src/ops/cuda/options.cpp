#include "ops/cuda/options.hpp"

#include <ATen/Context.h>

#include <atomic>
#include <mutex>

#include "ops/cuda/driver.hpp"

namespace scorch::ops::cuda {
namespace {

std::atomic<Precision> process_precision = CudaOptions().precision;
std::atomic<CudaMode> process_mode = CudaOptions().mode;
thread_local std::optional<Precision> thread_precision;

}  // namespace

const Driver*& driver() {
  static const Driver* installed = nullptr;
  return installed;
}

void* address(const at::Tensor& x, at::Device device, at::ScalarType type) {
  if (!x.defined()) return nullptr;
  TORCH_CHECK(x.device() == device && x.scalar_type() == type && x.is_contiguous(),
              "a kernel needs contiguous ", type, " on ", device, ", but got ", x.scalar_type(), " on ",
              x.device(), " with strides ", x.strides());
  return x.data_ptr();
}

bool has_kernels(at::Device device) {
  return device.is_cuda() && driver() != nullptr && process_mode != CudaMode::kPlain;
}

bool has_kernels(const at::Tensor& x) {
  return x.is_cuda() && has_kernels(x.device()) && x.numel() > 0 &&
         (x.scalar_type() == at::kFloat || x.scalar_type() == at::kBFloat16);
}

bool has_graphs(at::Device device) { return has_kernels(device) && process_mode == CudaMode::kGraphs; }

at::ScalarType compute_type(at::Device device) {
  const bool asked = thread_precision.value_or(process_precision) == Precision::kBf16;
  return asked && has_kernels(device) && driver()->has_bf16(device) ? at::kBFloat16 : at::kFloat;
}

void forbid_tf32() {
  static std::once_flag once;
  std::call_once(once, [] { at::globalContext().setAllowTF32CuDNN(false); });
}

UsePrecision::UsePrecision(Precision precision) : before_(std::exchange(thread_precision, precision)) {}
UsePrecision::~UsePrecision() { thread_precision = before_; }

}  // namespace scorch::ops::cuda

void scorch::set_cuda_options(const CudaOptions& options) {
  ops::cuda::process_precision = options.precision;
  ops::cuda::process_mode = options.mode;
  ops::cuda::forbid_tf32();
}
