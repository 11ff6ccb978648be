// Looks for samples that repeat training examples. A sample's ratio is its distance from the nearest training
// example over its distance from the k-th nearest; under a third, it is a suspect (after Yoon et al., 2023).
// In few dimensions many honest samples are, so training examples are tested too, each against the others.
#pragma once

#include "data/dataset.hpp"

namespace scorch {

inline constexpr double kSuspectRatio = 1.0 / 3;

struct NearPair {
  int64_t sample = 0;
  std::string file;     ///< the training example's, if it has one
  double distance = 0;  ///< root mean square, in model scale
  double ratio = 0;
  at::Tensor values;  ///< compact [2, ...]: the sample, then the example
};

struct CopyCheck {
  int64_t neighbour = 0;        ///< k
  at::Tensor ratios;            ///< of the samples
  at::Tensor real_ratios;       ///< of training examples
  std::vector<NearPair> pairs;  ///< the lowest ratios, each with another training example

  double share() const;
  double real_share() const;
  /// Whether the samples' share of suspects is above the real one by three standard errors.
  bool fires() const;
  std::string verdict() const;
};

/// `samples` are compact (see sketch.hpp). Mirrored images count too. `training` has three examples or more.
CopyCheck check_copies(const at::Tensor& samples, const Dataset& training);

}  // namespace scorch
