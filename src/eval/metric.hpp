#pragma once

#include <map>
#include <span>

#include "base/config.hpp"

namespace scorch {

enum class Metric {
  kLoss,
  kTrainingLoss,
  kSlicedWasserstein,
  kPatchWasserstein,
  kKernelDistance,
  kMeanError,
  kDeviationError,
  kPairedError,
  kCopies,
  // These need a feature network.
  kFrechetDistance,
  kFeatureKernelDistance,
  kPrecision,
  kRecall,
};
Names<Metric> names(Metric);

struct MetricInfo {
  Metric metric;
  const char* name;
  const char* title;
  const char* meaning;
  bool higher_is_better = false;
};

std::span<const MetricInfo> all_metrics();
inline const MetricInfo& info_of(Metric metric) { return all_metrics()[static_cast<size_t>(metric)]; }
inline bool needs_features(Metric metric) { return metric >= Metric::kFrechetDistance; }

using Scores = std::map<Metric, double>;

/// An object with a key for each metric.
Json scores_json(const Scores& scores);
Scores scores_from(const Json& json);

}  // namespace scorch
