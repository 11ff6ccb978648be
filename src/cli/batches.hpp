#pragma once

#include "base/progress.hpp"
#include "cli/model_arguments.hpp"

namespace scorch {

/// Hands each prepared batch of `examples` to `work(rows, first)`, under a progress bar. `work` returns its
/// network calls, and this the most of them.
template <class Work>
int64_t for_each_batch(std::string title, const ModelJob& job, const Dataset& examples, const Work& work) {
  ProgressBar bar(std::move(title), examples.size());
  int64_t calls = 0;
  for (int64_t first = 0; first < examples.size(); first += job.batch()) {
    const int64_t count = std::min(job.batch(), examples.size() - first);
    calls = std::max(calls, work(job.prepared(examples.rows(first, count), first, count), first));
    bar.update(first + count);
  }
  return calls;
}

}  // namespace scorch
