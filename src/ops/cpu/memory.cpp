#include "ops/cpu/memory.hpp"

#include <omp.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <list>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

namespace scorch::ops::cpu {
namespace {

class Pool;

/// Stands before each block, and fills a cache line.
struct alignas(64) Header {
  size_t bytes;
  Pool* pool;  ///< null for a block from malloc
};

/// Below this, malloc reuses memory well by itself.
constexpr size_t kSmallestPooled = 64 << 10;

constexpr size_t kHugePage = 2 << 20;

size_t whole_pages(size_t bytes) { return (bytes + kHugePage - 1) / kHugePage * kHugePage; }

/// Address space, which costs memory only where it has been used.
class Mapping {
 public:
  explicit Mapping(size_t least_bytes) : size_(whole_pages(least_bytes)), gaps_{{0, size_}} {
    data_ =
        static_cast<char*>(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (data_ == MAP_FAILED) throw std::bad_alloc();
    madvise(data_, size_, MADV_HUGEPAGE);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(data_, size_); }

  bool holds(const void* block) const { return block >= data_ && block < data_ + size_; }
  bool is_unused() const { return !gaps_.empty() && gaps_.front().end - gaps_.front().begin == size_; }

  char* take(size_t bytes) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](const Gap& gap) { return gap.end - gap.begin >= bytes; });
    if (gap == gaps_.end()) return nullptr;
    char* block = data_ + std::exchange(gap->begin, gap->begin + bytes);
    if (gap->begin == gap->end) gaps_.erase(gap);
    return block;
  }

  void give_back(void* block, size_t bytes) {
    const size_t begin = static_cast<char*>(block) - data_;
    auto gap = gaps_.insert(std::ranges::upper_bound(gaps_, begin, {}, &Gap::begin), {begin, begin + bytes});
    const auto join_next = [&](auto first) {
      if (first + 1 == gaps_.end() || first->end != first[1].begin) return;
      first->end = first[1].end;
      gaps_.erase(first + 1);
    };
    join_next(gap);
    if (gap != gaps_.begin()) join_next(gap - 1);
  }

  void release_gaps() const {
    for (const auto [begin, end] : gaps_) {
      const size_t first = whole_pages(begin);
      if (first + kHugePage <= end)
        madvise(data_ + first, (end - first) / kHugePage * kHugePage, MADV_DONTNEED);
    }
  }

 private:
  struct Gap {
    size_t begin;
    size_t end;
  };

  char* data_;
  size_t size_;
  std::vector<Gap> gaps_;  ///< in order
};

/// Cuts blocks from large mappings, and joins them again when they come back. Taking the first gap that fits
/// keeps the memory in use compact, so that much of it is still in cache.
class alignas(64) Pool {
 public:
  void* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (Mapping& mapping : mappings_) {
      if (char* block = mapping.take(bytes)) return block;
    }
    const size_t usual =
        size_t{32} << (20 + std::min<size_t>(2 * mappings_.size(), 3));  // 32, 128, then 256 MB
    return mappings_.emplace_back(std::max(bytes, usual)).take(bytes);
  }

  void give_back(void* block, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    std::ranges::find_if(mappings_, [&](const Mapping& mapping) {
      return mapping.holds(block);
    })->give_back(block, bytes);
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    mappings_.remove_if([](const Mapping& mapping) { return mapping.is_unused(); });
    for (const Mapping& mapping : mappings_) mapping.release_gaps();
  }

 private:
  std::mutex mutex_;
  std::list<Mapping> mappings_;
};

/// One for each thread of a team: memory that another core wrote last is slow to write again.
std::array<Pool, 256>& pools() {
  static auto& all = *new std::array<Pool, 256>;  // never destroyed: tensors may outlive any static object
  return all;
}

}  // namespace

void* take_memory(size_t bytes) {
  if (bytes == 0) return nullptr;
  bytes = ((bytes - 1) / sizeof(Header) + 2) * sizeof(Header);
  Pool* pool = bytes < kSmallestPooled ? nullptr : &pools()[omp_get_thread_num() % pools().size()];
  void* block = pool ? pool->take(bytes) : operator new(bytes, std::align_val_t{alignof(Header)});
  return new (block) Header{bytes, pool} + 1;
}

void return_memory(void* memory) {
  if (memory == nullptr) return;
  Header* block = static_cast<Header*>(memory) - 1;
  if (block->pool) {
    block->pool->give_back(block, block->bytes);
  } else {
    operator delete(block, std::align_val_t{alignof(Header)});
  }
}

void release_idle_memory() {
  for (Pool& pool : pools()) pool.release();
}

float* thread_scratch(int64_t floats) {
  thread_local Buffer scratch;
  thread_local int64_t capacity = 0;
  if (floats > capacity) {
    scratch = Buffer(floats);
    capacity = floats;
  }
  return scratch.data();
}

}  // namespace scorch::ops::cpu
