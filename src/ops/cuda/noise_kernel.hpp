#pragma once

#include "ops/cuda/grid.hpp"
#include "ops/philox.hpp"

namespace scorch::ops::cuda {

enum class Law { kUniform, kNormal, kBernoulli };

/// The numbers of ops/cpu/random.cpp. A thread turns one Philox block into four floats or eight booleans.
struct RandomRows {
  using Shared = NothingShared;

  NoiseKey key;
  const int64_t* step;  ///< if not null, key.draw grows by *step * draws_per_step
  uint64_t draws_per_step;
  int64_t first;
  int64_t rows;
  int64_t length;
  Law law;
  uint32_t threshold;  ///< a boolean is true if its 16 bits are below this
  void* values;

  SCORCH_DEVICE int64_t per_row() const { return parts(length, law == Law::kBernoulli ? 8 : 4); }
  int64_t blocks() const { return parts(rows * per_row(), kThreads); }

  template <class Block>
  SCORCH_DEVICE void operator()(Block block, Shared& /*shared*/) const {
    block.each([&](int thread) {
      const int64_t number = static_cast<int64_t>(block.index) * kThreads + thread;
      const int64_t row = number / per_row();
      const int64_t place = number - row * per_row();
      if (row >= rows) return;
      NoiseKey own = key;
      if (step != nullptr) own.draw += static_cast<uint64_t>(*step) * draws_per_step;
      const PhiloxBlock bits =
          random_block(own, static_cast<uint32_t>(first + row), static_cast<uint32_t>(place));
      law == Law::kBernoulli ? write(booleans(bits), row, place) : write(floats(bits), row, place);
    });
  }

  SCORCH_DEVICE Pack<uint8_t, 8> booleans(const PhiloxBlock& bits) const {
    Pack<uint8_t, 8> pack;
    for (int i = 0; i < 8; ++i) pack.lanes[i] = (bits[i / 2] >> (i % 2 * 16) & 0xFFFF) < threshold ? 1 : 0;
    return pack;
  }

  SCORCH_DEVICE Pack<float, 4> floats(const PhiloxBlock& bits) const {
    Pack<float, 4> pack;
    for (int i = 0; i < 4; ++i) pack.lanes[i] = (static_cast<float>(bits[i] >> 9) + 0.5F) * 0x1p-23F;
    if (law == Law::kUniform) return pack;
    for (int i = 0; i < 4; i += 2) {  // Box and Muller
      const float radius = sqrtf(-2.F * logf(pack[i]));
      const float angle = 6.283185307179586F * pack[i + 1];
      pack.lanes[i] = radius * cosf(angle);
      pack.lanes[i + 1] = radius * sinf(angle);
    }
    return pack;
  }

  template <class P>
  SCORCH_DEVICE void write(const P& pack, int64_t row, int64_t place) const {
    const int64_t column = place * P::kLanes;
    if (length % P::kLanes == 0) return store(values, row * length + column, pack);
    for (int i = 0; i < P::kLanes; ++i) {
      if (column + i < length)
        static_cast<typename P::Element*>(values)[row * length + column + i] = pack.lanes[i];
    }
  }
};

}  // namespace scorch::ops::cuda
