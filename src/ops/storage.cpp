#include "ops/storage.hpp"

#include <ATen/EmptyTensor.h>

#include "ops/cpu/memory.hpp"
#include "ops/cpu/rows.hpp"

namespace scorch::ops {
namespace {

struct PoolAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    void* memory = cpu::take_memory(bytes);
    return {memory, memory, &cpu::return_memory, at::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

}  // namespace

at::Tensor pooled(at::IntArrayRef shape, at::ScalarType type) {
  static PoolAllocator allocator;
  return at::detail::empty_generic(shape, &allocator, c10::DispatchKeySet(c10::DispatchKey::CPU), type,
                                   std::nullopt);
}

at::Tensor sum_like(const at::Tensor& rows, at::IntArrayRef shape) {
  if (rows.sizes() == shape) return rows;
  const at::Tensor sums = pooled(shape);
  std::fill_n(floats(sums), sums.numel(), 0.F);
  cpu::add_rows(matrix_of(rows), rows.size(0), rows.size(1), floats(sums));
  return sums;
}

}  // namespace scorch::ops
