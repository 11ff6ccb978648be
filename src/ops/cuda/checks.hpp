// Holds the kernels to their references on the CPU: before their first use on a GPU, and in the tests.
#pragma once

#include "ops/layers.hpp"

namespace scorch::ops::cuda {

enum class Family { kNoise, kUpdate, kFp32Layers, kBf16Layers };

/// Fails, with the remedy, if a kernel of this family is wrong on this device. Only the first call that
/// passes takes time; it must not fall within a capture.
void check_once(Family family, at::Device device);

/// The same check, every time.
void check(Family family, at::Device device);

struct LayerCase {
  int64_t count, height, width, first, second, groups, out;
  Resample resample = Resample::kNone;
  bool silu = true;
  bool per_sample = false;  ///< gains and shifts differ between samples
  bool extras = true;       ///< dropout, pending terms, shift and residual
  double mean = 1;          ///< of the input
};

// Each error is the greatest of any element of any result, gradients included, over that result's greatest
// value. It is infinite where there is a NaN.

double norm_error(const LayerCase& sizes, at::Device device, at::ScalarType type);
double conv_error(const LayerCase& sizes, at::Device device, at::ScalarType type);
double linear_error(const LayerCase& sizes, at::Device device, at::ScalarType type);
double noise_error(int64_t rows, int64_t length, at::Device device);
/// Of a clipped step and a skipped one on weights of these sizes, by AdamW and by Muon's passes.
double update_error(const std::vector<int64_t>& sizes, at::Device device);

}  // namespace scorch::ops::cuda
