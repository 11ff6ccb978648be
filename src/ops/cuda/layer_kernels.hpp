// The passes around cuDNN's convolutions and cuBLAS's products.
#pragma once

#include "ops/cuda/tiling.hpp"

namespace scorch::ops::cuda {

/// y = x + offsets + residual, rounded once.
struct AddTerms {
  using Shared = NothingShared;

  Tiling tiling;
  const void* x;
  Offsets offsets;
  const void* residual;  ///< may be null
  void* y;

  template <class P, class Block>
  SCORCH_DEVICE void run(Block block, Shared& /*shared*/) const {
    block.each([&](int thread) {
      const Walk walk = tiling.walk(block.index, thread);
      float offset[P::kLanes];
      for (int lane = 0; lane < P::kLanes; ++lane)
        offset[lane] = offsets.at(walk.sample, walk.channel + lane);
      for (int64_t pixel = walk.begin; pixel < walk.end; pixel += walk.stride) {
        const int64_t index = pixel * tiling.channels + walk.channel;
        P values = load<P>(x, index);
        P others{};
        if (residual != nullptr) others = load<P>(residual, index);
        for (int lane = 0; lane < P::kLanes; ++lane)
          assign(values.lanes[lane], values[lane] + offset[lane] + others[lane]);
        store(y, index, values);
      }
    });
  }
};

/// [rows, columns] -> [columns, rows], between float32 and bf16. Reads and writes both run along rows.
struct Transpose {
  static constexpr int kSide = 32;

  struct Shared {
    float tile[kSide][kSide + 1];  // the spare column spreads a column over the banks
  };

  int64_t rows;
  int64_t columns;
  const void* from;
  bool from_bf16;
  void* to;
  bool to_bf16;

  int64_t blocks() const { return parts(rows, kSide) * parts(columns, kSide); }

  template <class Block>
  SCORCH_DEVICE void operator()(Block block, Shared& shared) const {
    const int64_t top = block.index / parts(columns, kSide) * kSide;
    const int64_t left = block.index % parts(columns, kSide) * kSide;
    block.each([&](int thread) {
      const int column = thread % kSide;
      for (int row = thread / kSide; row < kSide; row += kThreads / kSide) {
        if (top + row >= rows || left + column >= columns) continue;
        const int64_t index = (top + row) * columns + left + column;
        shared.tile[row][column] = from_bf16 ? widened(static_cast<const Bf16*>(from)[index])
                                             : static_cast<const float*>(from)[index];
      }
    });
    block.each([&](int thread) {
      const int row = thread % kSide;
      for (int column = thread / kSide; column < kSide; column += kThreads / kSide) {
        if (top + row >= rows || left + column >= columns) continue;
        const int64_t index = (left + column) * rows + top + row;
        const float value = shared.tile[row][column];
        to_bf16 ? assign(static_cast<Bf16*>(to)[index], value)
                : assign(static_cast<float*>(to)[index], value);
      }
    });
  }
};

}  // namespace scorch::ops::cuda
