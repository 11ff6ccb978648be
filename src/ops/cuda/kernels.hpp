#pragma once

#include <variant>

#include "ops/cuda/layer_kernels.hpp"
#include "ops/cuda/noise_kernel.hpp"
#include "ops/cuda/norm_kernels.hpp"
#include "ops/cuda/update_kernels.hpp"

namespace scorch::ops::cuda {

/// Any kernel, with its arguments.
using AnyKernel = std::variant<Tiled<NormSums>, NormCoefficients, Tiled<NormOutput>, Tiled<NormGradientSums>,
                               NormGradientCoefficients, Tiled<NormInputGradient>, Tiled<AddTerms>, Transpose,
                               RandomRows, GradientSquares, JudgeStep, UpdateWeights>;

}  // namespace scorch::ops::cuda
