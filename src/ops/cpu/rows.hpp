// Passes over rows of floats, on one thread.
#pragma once

#include "ops/cpu/product.hpp"

namespace scorch::ops::cpu {

/// y = silu(z), and slope = silu'(z) if that is wanted. y may be z.
void silu_rows(Input z, int64_t rows, int64_t columns, Output y, Output slope);

/// x *= factor, element by element.
void scale_rows(Output x, int64_t rows, int64_t columns, Input factor);

/// sums += the sum of the rows.
void add_rows(Input x, int64_t rows, int64_t columns, float* sums);

/// Each row becomes softmax(scale * row).
void softmax_rows(Output x, int64_t rows, int64_t columns, float scale);

/// Turns the gradient by p = softmax(scale * x) into the gradient by x, in place.
void softmax_gradient_rows(Input p, int64_t rows, int64_t columns, float scale, Output gradient);

/// Row i of y is sin(labels[i] frequencies), then cos(labels[i] frequencies).
void sinusoid_rows(const float* labels, int64_t rows, const float* frequencies, int64_t count, Output y);

double sum_of_squares(const float* x, int64_t size);

struct AdamArrays {
  float* weight;
  const float* gradient;
  float* mean;
  float* square;
  float* average;
};

/// g = gradient_scale gradient; mean and square move towards g and g^2 at their rates;
/// weight = shrink weight - rate mean / (root_scale sqrt(square) + epsilon); average moves towards weight.
struct AdamFactors {
  float gradient_scale;
  float mean_rate;
  float square_rate;
  float shrink;
  float rate;
  float root_scale;
  float epsilon;
  float average_rate;
};

void adam_update(const AdamArrays& arrays, int64_t size, const AdamFactors& factors);

}  // namespace scorch::ops::cpu
