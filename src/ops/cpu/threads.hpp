// Work on LibTorch's threads.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace scorch::ops::cpu {

/// How many threads are worth waking for about this many multiply-adds.
int64_t threads_for(int64_t work);

/// Runs task(0) to task(count - 1). Each thread starts on its own stretch of tasks, where its cache is
/// warm from the last operation, and then helps the others.
void parallel(int64_t count, int64_t threads, c10::function_ref<void(int64_t)> task);

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

/// One of `parts` nearly equal pieces of [0, size), which start at multiples of `unit`.
Range piece(int64_t size, int64_t index, int64_t parts, int64_t unit = 1);

}  // namespace scorch::ops::cpu
