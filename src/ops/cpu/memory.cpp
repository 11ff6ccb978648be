#include "ops/cpu/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

namespace scorch::ops::cpu {
namespace {

/// Stands before each block, and fills a cache line.
struct alignas(64) Header {
  size_t bytes;
};

/// Below this, malloc reuses memory well by itself.
constexpr size_t kSmallestPooled = 64 << 10;

class Pool {
 public:
  Header* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    // The tightest fit, and of those the last returned, which is likeliest to be in cache.
    auto best = idle_.end();
    for (auto block = idle_.begin(); block != idle_.end(); ++block) {
      const size_t size = (*block)->bytes;
      if (size >= bytes && size <= 2 * bytes && (best == idle_.end() || size <= (*best)->bytes)) best = block;
    }
    Header* block = nullptr;
    if (best != idle_.end()) {
      block = *best;
      idle_.erase(best);
    } else {
      shrink_to(std::max(peak_, used_ + bytes) * 3 / 2 + kSlack - bytes);
      block = map(bytes);
    }
    used_ += block->bytes;
    peak_ = std::max(peak_, used_);
    return block;
  }

  void give_back(Header* block) {
    const std::scoped_lock lock(mutex_);
    used_ -= block->bytes;
    idle_.push_back(block);
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    shrink_to(0);
    peak_ = used_;
  }

 private:
  /// The pool holds at most this much more than 1.5 times the most that was ever in use at once.
  static constexpr size_t kSlack = 64 << 20;

  Header* map(size_t bytes) {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    held_ += bytes;
    return new (memory) Header{bytes};
  }

  /// Frees idle blocks, the longest idle first.
  void shrink_to(size_t bytes) {
    auto block = idle_.begin();
    for (; block != idle_.end() && held_ > bytes; ++block) {
      held_ -= (*block)->bytes;
      munmap(*block, (*block)->bytes);
    }
    idle_.erase(idle_.begin(), block);
  }

  std::mutex mutex_;
  std::vector<Header*> idle_;
  size_t held_ = 0;
  size_t used_ = 0;
  size_t peak_ = 0;
};

Pool& pool() {
  static Pool& instance = *new Pool;  // never destroyed: tensors may outlive any static object
  return instance;
}

}  // namespace

void* take_memory(size_t bytes) {
  if (bytes == 0) return nullptr;
  bytes += sizeof(Header);
  if (bytes < kSmallestPooled)
    return new (operator new(bytes, std::align_val_t{alignof(Header)})) Header{bytes} + 1;
  // The kernel aligns a mapping to huge pages only if its size is a multiple of them.
  constexpr size_t kHugePage = 2 << 20;
  const size_t unit = bytes > 3 * kHugePage / 4 ? kHugePage : 4096;
  return pool().take((bytes + unit - 1) / unit * unit) + 1;
}

void return_memory(void* memory) {
  if (memory == nullptr) return;
  Header* block = static_cast<Header*>(memory) - 1;
  if (block->bytes < kSmallestPooled) {
    operator delete(block, std::align_val_t{alignof(Header)});
  } else {
    pool().give_back(block);
  }
}

void release_idle_memory() { pool().release(); }

float* thread_scratch(int64_t floats) {
  thread_local Buffer scratch;
  thread_local int64_t capacity = 0;
  if (floats > capacity) {
    // At least one huge page: contiguous physical memory spreads evenly over the cache.
    const int64_t size = std::max<int64_t>(floats, 500'000);
    scratch = Buffer(size);
    capacity = size;
  }
  return scratch.data();
}

}  // namespace scorch::ops::cpu
