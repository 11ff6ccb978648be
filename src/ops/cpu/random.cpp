#include "ops/cpu/random.hpp"

#include <algorithm>

#include "ops/cpu/targets.hpp"
#include "ops/cpu/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/random.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/vectors-inl.hpp"

// After highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace scorch::ops::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kBlocks = 64;

/// Word w of block b is at [w][b].
using Words = uint32_t[4][kBlocks];

/// Generates the rows' Philox blocks 64 at a time; convert(words, values) turns them into PerBlock values
/// each.
template <int PerBlock, class T, class Convert>
void fill_rows(const RandomRows& rows, T* out, const Convert& convert) {
  const int64_t per_row = divide_up(rows.length, PerBlock);
  const int64_t total = rows.rows * per_row;
  const int64_t threads = threads_for(total * 200);
  parallel(threads, threads, [&](int64_t part) HWY_ATTR {
    const Range own = piece(total, part, threads, kBlocks);
    const NoiseKey key = rows.key;
    for (int64_t start = own.begin; start < own.end; start += kBlocks) {
      uint32_t samples[kBlocks];
      uint32_t places[kBlocks];
      for (int64_t b = 0, sample = rows.first + start / per_row, place = start % per_row; b < kBlocks; ++b) {
        samples[b] = sample;
        places[b] = place;
        if (++place == per_row) place = 0, ++sample;
      }
      Words words;
#pragma omp simd
      for (int64_t b = 0; b < kBlocks; ++b) {
        const PhiloxBlock bits = random_block(key, samples[b], places[b]);
        SCORCH_UNROLL for (int w = 0; w < 4; ++w) words[w][b] = bits[w];
      }
      T values[kBlocks * PerBlock];
      convert(words, values);
      for (int64_t b = 0, row = start / per_row, count = std::min(kBlocks, own.end - start); b < count;
           ++row) {
        const int64_t blocks = std::min(count - b, per_row - places[b]);
        const int64_t column = int64_t{places[b]} * PerBlock;
        std::copy_n(values + b * PerBlock, std::min(blocks * PerBlock, rows.length - column),
                    out + row * rows.length + column);
        b += blocks;
      }
    }
  });
}

}  // namespace

void fill_random(const RandomRows& rows, bool normal, float* out) {
  fill_rows<4>(rows, out, [&](const Words& words, float* values) HWY_ATTR {
    for (int64_t b = 0; b < kBlocks; b += kLanes) {
      Vec u[4];
      SCORCH_UNROLL for (int w = 0; w < 4; ++w) {
        const auto top = hn::ShiftRight<9>(hn::LoadU(hn::RebindToUnsigned<Floats>(), words[w] + b));
        u[w] = (hn::ConvertTo(Floats(), hn::BitCast(hn::RebindToSigned<Floats>(), top)) + splat(0.5F)) *
               splat(0x1p-23F);
      }
      for (int w = 0; normal && w < 4; w += 2) {
        const Vec radius = hn::Sqrt(splat(-2) * hn::Log(Floats(), u[w]));
        const Vec angle = splat(2 * std::numbers::pi_v<float>) * u[w + 1];
        u[w] = radius * hn::Cos(Floats(), angle);
        u[w + 1] = radius * hn::Sin(Floats(), angle);
      }
      hn::StoreInterleaved4(u[0], u[1], u[2], u[3], Floats(), values + 4 * b);
    }
  });
}

void fill_bernoulli(const RandomRows& rows, uint32_t threshold, uint8_t* out) {
  fill_rows<8>(rows, out, [&](const Words& words, uint8_t* values) HWY_ATTR {
#pragma omp simd
    for (int64_t b = 0; b < kBlocks; ++b) {
      SCORCH_UNROLL for (int i = 0; i < 8; ++i) values[8 * b + i] =
          (words[i / 2][b] >> (i % 2 * 16) & 0xFFFF) < threshold;
    }
  });
}

}  // namespace scorch::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scorch::ops::cpu {

HWY_EXPORT(fill_random);
void fill_random(const RandomRows& rows, bool normal, float* out) {
  HWY_DYNAMIC_DISPATCH(fill_random)(rows, normal, out);
}

HWY_EXPORT(fill_bernoulli);
void fill_bernoulli(const RandomRows& rows, uint32_t threshold, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(fill_bernoulli)(rows, threshold, out);
}

}  // namespace scorch::ops::cpu
#endif
