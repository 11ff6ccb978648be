// Weighted denoising score matching, for every process and prediction; process/objective.hpp has the formula.
#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "process/objective.hpp"

namespace scorch {

/// What a network is asked to predict.
struct Objective {
  ProcessPtr process;
  Prediction prediction = Prediction::kEdm;
  Convention convention = Convention::kScaled;
  WeightConfig weight;
};

/// All that the loss needs to know of one level.
struct LevelTerms {
  LevelTerms(const Objective& objective, const Level& level);

  float input_of_data;
  float input_of_noise;
  float input_offset;
  float target_of_data;
  float target_of_noise;
  float weight;
  float time;
};

/// The terms at evenly spaced quantiles of a distribution of levels. Finding a level means inverting two
/// functions, which for a batch would cost as much as a small network's pass.
class LevelTable {
 public:
  /// `even_share` of the table follows the distribution that is uniform in log-SNR, and the rest `times`.
  LevelTable(const Objective& objective, const TimeConfig& times, double even_share);

  /// The terms at the fractional part of `fraction`.
  const LevelTerms& at(double fraction) const {
    return terms_[static_cast<size_t>(fraction * kSize) % kSize];
  }

 private:
  static constexpr size_t kSize = 16000;  // a multiple of the usual lengths of a table of betas

  std::vector<LevelTerms> terms_;
};

/// Clean examples with noise added, each at its own level.
class NoisedBatch {
 public:
  /// `share` multiplies every example's mean squared error: 1 / N gives the mean over a batch of N.
  NoisedBatch(std::span<const LevelTerms> levels, const at::Tensor& x0, const at::Tensor& eps, double share);

  /// The same in two steps: a table on the host with a column for each example, and its use on x0's device.
  static at::Tensor tabulate(std::span<const LevelTerms> levels, const at::Tensor& x0, double share);
  NoisedBatch(const at::Tensor& table, bool has_offsets, const at::Tensor& x0, const at::Tensor& eps);

  const at::Tensor& input() const { return input_; }
  const at::Tensor& time() const { return time_; }

  struct Loss {
    at::Tensor value;  ///< a scalar
    at::Tensor slope;  ///< its gradient in the output, formed directly: autograd records none of the loss
  };

  /// A learned variance that follows the prediction in `output` gets no gradient.
  Loss loss(const at::Tensor& output) const;

 private:
  enum Row { kInputOfData, kTargetOfData, kInputOfNoise, kTargetOfNoise, kOffset, kSteepness, kTime, kRows };

  at::Tensor input_;
  at::Tensor time_;
  at::Tensor target_;
  at::Tensor steepness_;  // [N, 1, ...]: twice the factor of each squared error
};

}  // namespace scorch
