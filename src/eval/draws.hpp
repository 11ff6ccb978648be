#pragma once

#include "ops/philox.hpp"

namespace scorch {

/// What an evaluation takes random numbers for. They do not depend on the seed, so all models meet the same.
enum class EvaluationDraw : uint64_t { kExamples = 1, kDirections, kPatches, kLossNoise };

inline NoiseKey key_for(EvaluationDraw draw, uint64_t index = 0) {
  return {0, Stream::kEvaluation, static_cast<uint64_t>(draw) + (index << 8)};
}

}  // namespace scorch
