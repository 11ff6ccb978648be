#pragma once

#include "sample/accuracy.hpp"

namespace scorch {

struct TuneOptions {
  int64_t calls = 5;
  int64_t iterations = 300;
  int64_t batch = 8;
  double rate = 0.03;
  std::function<void(int64_t done, double error)> progress;
};

/// A `fitted` sampler that comes near the solutions of `training` in `calls` estimates. It starts as
/// second-order DPM-Solver++, and Adam moves its levels, weights and gains, with gradients through the frozen
/// denoiser.
SamplerConfig tune(const Problem& problem, const Reference& training, const TuneOptions& options);

}  // namespace scorch
