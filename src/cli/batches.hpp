#pragma once

#include <ATen/ops/scalar_tensor.h>

#include "base/progress.hpp"
#include "cli/model_arguments.hpp"
#include "run/shared_work.hpp"
#include "run/world.hpp"

namespace scorch {

/// Divides the prepared batches of `examples` among the ranks, under a progress bar. `work(rows, first)`
/// returns Samples, whose values reach the first rank's `write(values, first)` in order. On that rank this
/// returns the most network calls of any batch.
template <class Work, class Write>
int64_t for_each_batch(std::string title, const ModelJob& job, const Dataset& examples, const Work& work,
                       const Write& write) {
  ProgressBar bar(std::move(title), examples.size());
  const auto compute = [&](Share share) -> BatchResults {
    const auto [first, count] = share;
    const Samples result = work(job.prepared(examples.rows(first, count), first, count), first);
    return {result.x, at::scalar_tensor(result.network_calls, at::kLong)};
  };
  int64_t calls = 0;
  int64_t done = 0;
  share_batches(examples.size(), job.batch(), compute, [&](const BatchResults& results) {
    write(results[0], done);
    calls = std::max(calls, results[1].item<int64_t>());
    bar.update(done += results[0].size(0));
  });
  return calls;
}

}  // namespace scorch
