#pragma once

#include "model/model.hpp"
#include "scorch/network.hpp"

namespace scorch {

/// The caller's function, with one time for each sample and its output checked.
Predictor checked_predictor(const CustomNetwork& network);

inline Convention convention_of(const CustomNetwork& network) {
  return network.plain ? Convention::kPlain : Convention::kScaled;
}

Model custom_model(const CustomNetwork& network);

}  // namespace scorch
