#pragma once

#include <map>

#include "data/dataset.hpp"
#include "image/plot.hpp"
#include "model/model.hpp"

namespace scorch {

enum class RunState {
  kTraining,     ///< the page reloads itself
  kInterrupted,  ///< there is no time to sample
  kResting,      ///< the model holds its averaged weights, and the page shows it at work
};

/// What the report of a run is made from.
struct RunView {
  RunState state = RunState::kTraining;
  int64_t step = 0;
  int64_t steps = 0;
  Json config;
  fs::path metrics;                      ///< metrics.jsonl
  std::map<int64_t, fs::path> pictures;  ///< by step
};

/// Writes report.html into the run's `folder`.
void write_run_report(const fs::path& folder, const RunView& run, const Model& model, const Dataset& data);

/// The training loss in a run's metrics.jsonl, in a few hundred points at most.
Series loss_curve(const fs::path& metrics, std::string label);

}  // namespace scorch
