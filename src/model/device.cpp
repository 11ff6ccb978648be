#include "model/device.hpp"

#include <ATen/detail/CUDAHooksInterface.h>

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace scorch {

c10::Device find_device(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "cpu") return c10::kCPU;
  const int count = static_cast<unsigned char>(at::detail::getCUDAHooks().deviceCount());
  if (lower == "auto") return count > 0 ? c10::Device(c10::kCUDA, 0) : c10::Device(c10::kCPU);

  constexpr std::string_view kPrefix = "cuda:";
  int index = lower == "cuda" ? 0 : -1;
  if (lower.starts_with(kPrefix)) {
    const char* end = lower.data() + lower.size();
    if (std::from_chars(lower.data() + kPrefix.size(), end, index).ptr != end) index = -1;
  }
  require(index >= 0, "'{}' is not a device; give auto, cpu, cuda or cuda:N", name);
  require(count > 0, "'{}' is not there: {}, or use cpu", name,
          at::detail::getCUDAHooks().isBuilt()
              ? "CUDA finds no GPU; check nvidia-smi, the driver's version and CUDA_VISIBLE_DEVICES"
              : "this is the CPU build; on a machine with an NVIDIA GPU, build with SCORCH_VARIANT=cuda");
  require(index < count, "'{}' is not there; give an index from 0 to {}", name, count - 1);
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(index)};
}

}  // namespace scorch
