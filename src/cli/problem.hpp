#pragma once

#include "cli/model_arguments.hpp"
#include "sample/accuracy.hpp"

namespace scorch {

/// The job's model, with its labels, conditions and guidance. `job` must outlive the result.
inline Problem problem_of(const ModelJob& job) {
  const auto denoiser = [&job](int64_t first, int64_t count) {
    Batch rows = job.prepared({}, first, count);
    if (!rows.labels.defined()) rows.labels = job.model().spread_labels(first, count);
    return job.denoiser(rows);
  };
  return {job.model().process(),
          job.format().sample.shape,
          denoiser,
          at::device(job.model().device()).dtype(at::kFloat),
          job.batch(),
          job.seed()};
}

/// The converged solutions that solvers are judged by.
inline Reference converged_reference(const Problem& problem, std::optional<int64_t> count) {
  const int64_t noises = count.value_or(problem.is_image() ? 48 : 4096);
  logger().info("Solving the ODE to convergence from {} noises", noises);
  return {problem, 0, noises, {.type = SamplerType::kRk45, .tolerance = 1e-5}};
}

}  // namespace scorch
