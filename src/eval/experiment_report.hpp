#pragma once

#include "eval/experiment_results.hpp"

namespace scorch {

inline fs::path plot_path(const fs::path& folder, Metric metric) {
  return folder / "plots" / (name_of(metric) + ".png");
}

/// Writes a plot for each metric, and report.html.
void write_experiment_report(const fs::path& folder, const ExperimentResults& results, const Json& manifest);

}  // namespace scorch
