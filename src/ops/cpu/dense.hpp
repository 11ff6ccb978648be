// Fully connected layers, on all threads.
#pragma once

#include <span>

#include "ops/cpu/images.hpp"
#include "ops/cpu/product.hpp"

namespace scorch::ops::cpu {

/// [rows, channels], with the channels in up to two parts.
struct Table {
  int64_t rows = 0;
  std::array<ChannelPart, 2> parts;
};

/// y = x weight + bias + residual, and then one of the optional steps.
struct DenseLayer {
  Input weight;  ///< [in, out]
  int64_t out = 0;
  const float* bias = nullptr;
  Input residual;
  bool silu = false;  ///< y = silu(y)
  Output slope;       ///< receives silu' of the value before
  Input factor;       ///< y *= factor
  Output y;           ///< may be null in all but the last layer of a chain
};

/// Takes blocks of rows through a chain of layers while they are in cache.
void dense(const Table& x, std::span<const DenseLayer> chain);

/// weight = x^T dy and bias = the sum of dy's rows.
void dense_gradients(const Table& x, const float* dy, int64_t out, float* weight, float* bias);

}  // namespace scorch::ops::cpu
