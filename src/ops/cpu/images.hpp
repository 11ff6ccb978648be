// Views of raw memory that the CPU kernels share.
#pragma once

#include <array>
#include <cstdint>

namespace scorch::ops::cpu {

/// The most floats in a vector, and the floats in a cache line.
inline constexpr int64_t kMaxLanes = 16;

constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

/// An odd number of cache lines, so that rows this far apart do not compete for the same cache sets.
constexpr int64_t odd_lines(int64_t floats) { return (divide_up(floats, kMaxLanes) | 1) * kMaxLanes; }

/// `width` channels of every pixel, stored on their own; they are channels `first` on of the whole.
struct ChannelPart {
  float* data = nullptr;
  int64_t width = 0;
  int64_t first = 0;
};

/// [count, height, width, channels], with the channels in up to two parts.
struct Images {
  int64_t count = 0;
  int64_t height = 0;
  int64_t width = 0;
  std::array<ChannelPart, 2> parts;

  int64_t channels() const { return parts[0].width + parts[1].width; }
  int64_t pixels() const { return height * width; }
};

/// dropout(silu(scale x + offset)), applied to images as they are read. Without `scale` it does nothing.
struct Activation {
  const float* scale = nullptr;   ///< [count, channels]
  const float* offset = nullptr;  ///< [count, channels]
  bool silu = false;
  const uint8_t* keep = nullptr;  ///< 0 or 1 for each element, if there is dropout
  float keep_scale = 1;
};

}  // namespace scorch::ops::cpu
