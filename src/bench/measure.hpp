// Times the code that `sample` and `train` run.
#pragma once

#include <c10/core/Device.h>

#include "bench/workloads.hpp"

namespace scorch {

enum class BenchJob {
  kSample,  ///< one DDIM step: a network call and the update
  kTrain,   ///< one training step: noising, both passes, clipping, AdamW and averaging
};

Names<BenchJob> names(BenchJob);

struct Measurement {
  int64_t parameters = 0;
  double milliseconds = 0;  ///< the median step
  double first_step_seconds = 0;
  double peak_megabytes = 0;  ///< of the whole process in main memory, or what LibTorch holds of a GPU's
};

/// Takes steps for `seconds`, and at least three after the first.
Measurement measure(const Workload& workload, BenchJob job, int64_t batch, c10::Device device,
                    double seconds);

/// The GFLOP/s of float32 matrix products within the first-level cache, on all threads.
double peak_gigaflops();

}  // namespace scorch
