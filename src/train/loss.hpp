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

/// Clean examples with noise added, each at its own level.
class NoisedBatch {
 public:
  /// `share` multiplies every example's mean squared error: 1 / N gives the mean over a batch of N.
  NoisedBatch(const Objective& objective, std::span<const Level> levels, const at::Tensor& x0,
              const at::Tensor& eps, double share);

  const at::Tensor& input() const { return input_; }
  const at::Tensor& time() const { return time_; }

  struct Loss {
    at::Tensor value;  ///< a scalar
    at::Tensor slope;  ///< its gradient in the output, formed directly: autograd records none of the loss
  };

  /// A learned variance that follows the prediction in `output` gets no gradient.
  Loss loss(const at::Tensor& output) const;

 private:
  at::Tensor input_;
  at::Tensor time_;
  at::Tensor target_;
  at::Tensor steepness_;  // [N, 1, ...]: twice the factor of each squared error
};

}  // namespace scorch
