// Group norm on all threads. Measuring is apart from applying, so that a convolution can apply it as it
// reads.
#pragma once

#include "ops/cpu/images.hpp"
#include "ops/cpu/product.hpp"

namespace scorch::ops::cpu {

struct GroupNorm {
  Input gain;  ///< [count, channels]; stride 0 gives all images one row
  Input bias;
  int64_t groups = 1;
  float epsilon = 0;
};

/// Four arrays of [count, channels]. The norm of x is scale x + offset.
struct NormTable {
  float* scale;
  float* offset;
  float* mean;       ///< of the channel's group
  float* precision;  ///< 1 / sqrt(the group's variance + epsilon)
};

void measure_norm(const Images& x, const GroupNorm& norm, const NormTable& table);

/// y = activation(x), with all channels side by side.
void apply_activation(const Images& x, const Activation& activation, float* y);

struct NormGradients {
  Images x;
  float* gain;  ///< [count, channels]
  float* bias;  ///< [count, channels]
};

/// From `dy`, the gradient by activation(x).
void norm_gradients(const Images& x, const GroupNorm& norm, const NormTable& table,
                    const Activation& activation, const float* dy, const NormGradients& gradients);

/// sums[image, channel] = the sum over the image's pixels.
void sum_pixels(const Images& x, float* sums);

}  // namespace scorch::ops::cpu
