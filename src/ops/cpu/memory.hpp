// Reused memory. A fresh large allocation costs a page fault for every page, at every step.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace scorch::ops::cpu {

/// Memory aligned to a cache line, from the calling thread's pool. Any thread may return it.
void* take_memory(size_t bytes);
void return_memory(void* memory);

/// Hands all that the pool holds, and nobody uses, back to the system.
void release_idle_memory();

/// Uninitialised floats from the pool.
class Buffer {
 public:
  explicit Buffer(int64_t floats = 0)
      : data_(static_cast<float*>(take_memory(floats * sizeof(float))), &return_memory) {}

  float* data() const { return data_.get(); }

 private:
  std::unique_ptr<float, void (*)(void*)> data_;
};

/// The calling thread's own working space, which stays in its core's cache. It lasts until the next call.
float* thread_scratch(int64_t floats);

}  // namespace scorch::ops::cpu
