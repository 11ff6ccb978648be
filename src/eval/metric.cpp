#include "eval/metric.hpp"

namespace scorch {

std::span<const MetricInfo> all_metrics() {
  using enum Metric;
  static constexpr auto kMetrics = std::to_array<MetricInfo>({
      {kLoss, "loss", "Loss", "denoising error over all noise levels; 1 for a mere rescaling"},
      {kTrainingLoss, "training_loss", "Training loss", "denoising error on training examples"},
      {kSlicedWasserstein, "sliced_wasserstein", "Sliced Wasserstein distance",
       "between whole examples, in deviations of the data"},
      {kPatchWasserstein, "patch_wasserstein", "Patch Wasserstein distance",
       "between 7 x 7 patches; shows blur and leftover noise"},
      {kKernelDistance, "kernel_distance", "Kernel distance", "squared MMD with Gaussian kernels; unbiased"},
      {kMeanError, "mean_error", "Error of the mean", "of the worst channel or column, in its deviations"},
      {kDeviationError, "deviation_error", "Error of the deviation",
       "of the worst channel or column, as a share"},
      {kPairedError, "paired_error", "Paired error",
       "between a sample and the real example of its condition, in deviations of the data"},
      {kCopies, "copies", "Suspected copies", "the share that lies close to a training example"},
      {kFrechetDistance, "frechet_distance", "Fréchet distance", "between Gaussians fitted to the features"},
      {kFeatureKernelDistance, "feature_kernel_distance", "Feature kernel distance",
       "squared MMD with a cubic kernel; unbiased"},
      {kPrecision, "precision", "Precision", "the share of samples that lie among real examples", true},
      {kRecall, "recall", "Recall", "the share of real examples that lie among samples", true},
  });
  return kMetrics;
}

Names<Metric> names(Metric) {
  Names<Metric> all;
  for (const MetricInfo& info : all_metrics()) all.emplace_back(info.metric, info.name);
  return all;
}

Json scores_json(const Scores& scores) {
  Json json = Json::object();
  for (const auto& [metric, value] : scores) json[name_of(metric)] = value;
  return json;
}

Scores scores_from(const Json& json) {
  Scores scores;
  for (const auto& [name, value] : json.items())
    scores[read_config<Metric>(name)] = value.is_number() ? value.get<double>() : NAN;
  return scores;
}

}  // namespace scorch
