#pragma once

#include "eval/experiment_plan.hpp"
#include "report/page.hpp"

namespace scorch {

/// One trial of one model. It is kept in a safetensors file, which is named after all that decides it.
struct TrialResult {
  std::string weights;  ///< the model's digest
  int64_t network_calls = 0;
  double seconds = 0;
  Scores scores;
  Scores real_scores;
  DataFormat format;
  at::Tensor samples;     ///< a few, compact
  at::Tensor references;  ///< as many real examples

  void save(const fs::path& path) const;
  static TrialResult load(const fs::path& path);
};

struct Spread {
  double mean = 0;
  std::optional<double> deviation;  ///< between the seeds; unset for one
};

/// One trial of one variant, with a result for each seed.
struct ExperimentCell {
  const VariantPlan* variant = nullptr;
  const Trial* trial = nullptr;
  std::vector<TrialResult> results;

  Spread spread(Metric metric) const;
  int64_t network_calls() const;
  /// "vp, ddim, 20 calls".
  std::string label() const;
};

struct ExperimentResults {
  const ExperimentConfig& config;
  const std::vector<VariantPlan>& variants;
  std::vector<ExperimentCell> cells;

  /// A line for each expectation that a cell misses.
  std::vector<std::string> misses() const;
  /// What all figures were taken with.
  Facts provenance() const;
  /// Each with a caption, which may be empty.
  std::vector<std::pair<std::string, TextTable>> tables(Metric metric) const;
  /// What other real examples score; empty if the metric has no such figure.
  std::string baseline(Metric metric) const;

  /// Nothing in these three depends on the time that the work took.
  std::string markdown() const;
  void write_summary_csv(const fs::path& path) const;
  void write_seeds_csv(const fs::path& path) const;
};

}  // namespace scorch
