// Fills [rows, length] arrays with the random numbers of samples `first` on, on all threads.
#pragma once

#include "ops/philox.hpp"

namespace scorch::ops::cpu {

struct RandomRows {
  NoiseKey key;
  int64_t first = 0;
  int64_t rows = 0;
  int64_t length = 0;
};

/// Each 32-bit word w of a Philox block gives u = (floor(w / 2^9) + 1/2) / 2^23. If `normal`, each pair of
/// those then gives sqrt(-2 ln u0) times the cosine and the sine of 2 pi u1.
void fill_random(const RandomRows& rows, bool normal, float* out);

/// Each 16-bit half of a word, the low one first, gives whether it is below `threshold`.
void fill_bernoulli(const RandomRows& rows, uint32_t threshold, uint8_t* out);

}  // namespace scorch::ops::cpu
