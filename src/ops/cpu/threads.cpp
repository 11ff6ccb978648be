#include "ops/cpu/threads.hpp"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "ops/cpu/images.hpp"

namespace scorch::ops::cpu {

int64_t threads_for(int64_t work) {
  constexpr int64_t kWorkPerThread = 300'000;  // a few microseconds
  return at::in_parallel_region() ? 1 : std::clamp<int64_t>(work / kWorkPerThread, 1, at::get_num_threads());
}

void parallel(int64_t count, int64_t threads, c10::function_ref<void(int64_t)> task) {
  threads = std::min(threads, count);
  if (threads <= 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  if (threads == count) {
    at::parallel_for(0, count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) task(i);
    });
    return;
  }
  struct alignas(64) Counter {
    std::atomic<int64_t> taken = 0;
  };
  std::vector<Counter> counters(threads);
  at::parallel_for(0, threads, 1, [&](int64_t own, int64_t /*end*/) {
    for (int64_t turn = 0; turn < threads; ++turn) {
      const int64_t owner = (own + turn) % threads;
      const Range tasks = piece(count, owner, threads);
      for (int64_t i = counters[owner].taken++; i < tasks.size(); i = counters[owner].taken++)
        task(tasks.begin + i);
    }
  });
}

Range piece(int64_t size, int64_t index, int64_t parts, int64_t unit) {
  const int64_t units = divide_up(size, unit);
  return {std::min(size, units * index / parts * unit), std::min(size, units * (index + 1) / parts * unit)};
}

}  // namespace scorch::ops::cpu
