// Softmax attention, on all threads. The weights exist for one block of queries at a time, so memory grows
// with the tokens and not with their square.
#pragma once

#include <cstdint>

namespace scorch::ops::cpu {

struct AttentionShape {
  int64_t count = 0;
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t head_width = 0;
};

/// Each is [count, tokens, heads * head_width].
struct Projections {
  float* query;
  float* key;
  float* value;
};

void attend(const AttentionShape& shape, const Projections& x, float* y);
void attention_gradients(const AttentionShape& shape, const Projections& x, const float* dy,
                         const Projections& gradients);

}  // namespace scorch::ops::cpu
