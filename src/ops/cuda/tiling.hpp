// How the threads of a kernel divide images [samples, pixels, channels] among them.
#pragma once

#include "ops/cuda/grid.hpp"

namespace scorch::ops::cuda {

constexpr int kWideLanes = 8;

/// A thread keeps one pack of channels, and so their coefficients, and walks down the pixels.
struct Walk {
  int64_t sample;
  int64_t channel;
  int64_t begin;  ///< pixels are numbered through all samples
  int64_t end;
  int64_t stride;
};

/// A block takes a chunk of one sample's pixels and a tile of its channels: `across` packs in `down` rows.
struct Tiling {
  int64_t samples;
  int64_t pixels;
  int channels;
  int lanes;  ///< 1 or kWideLanes
  bool bf16;
  int tiles = static_cast<int>(parts(channels / lanes, 32));
  int across = static_cast<int>(parts(channels / lanes, tiles));
  int down = kThreads / across;
  /// Enough blocks to fill a large GPU, unless that leaves a thread fewer than four pixels.
  int chunks = static_cast<int>(lesser(lesser(parts(1024, samples* tiles), parts(pixels, 4 * down)), 128));

  int64_t blocks() const { return samples * chunks * tiles; }

  /// sample * chunks + chunk.
  SCORCH_DEVICE int stretch(int block) const { return block / tiles; }
  SCORCH_DEVICE int first_channel(int block) const { return block % tiles * across * lanes; }

  /// A spare thread's walk is empty, and on channel 0.
  SCORCH_DEVICE Walk walk(int block, int thread) const {
    const int64_t sample = stretch(block) / chunks;
    const int64_t channel = first_channel(block) + thread % across * lanes;
    const int row = thread / across;
    if (channel >= channels || row >= down) return {sample, 0, 0, 0, down};
    const int64_t length = parts(pixels, chunks);
    const int64_t start = stretch(block) % chunks * length;
    return {sample, channel, sample * pixels + start + row, sample * pixels + lesser(start + length, pixels),
            down};
  }
};

/// Gives `Body`, whose `run` is a template on the pack, the interface of a kernel.
template <class Body>
struct Tiled : Body {
  int64_t blocks() const { return this->tiling.blocks(); }

  template <class Block>
  SCORCH_DEVICE void operator()(Block block, typename Body::Shared& shared) const {
    const bool wide = this->tiling.lanes == kWideLanes;
    if (this->tiling.bf16) {
      wide ? this->template run<Pack<Bf16, kWideLanes>>(block, shared)
           : this->template run<Pack<Bf16, 1>>(block, shared);
    } else {
      wide ? this->template run<Pack<float, kWideLanes>>(block, shared)
           : this->template run<Pack<float, 1>>(block, shared);
    }
  }
};

/// The channels of two arrays side by side.
struct Joined {
  void* first;
  void* second;
  int split;  ///< the channels of `first`
  int channels;

  /// Where a channel lies: at `offset + pixel * width` of `array`.
  struct Column {
    void* array;
    int64_t offset;
    int64_t width;

    SCORCH_DEVICE int64_t at(int64_t pixel) const { return offset + pixel * width; }
  };

  SCORCH_DEVICE Column column(int64_t channel) const {
    return channel < split ? Column{first, channel, split}
                           : Column{second, channel - split, channels - split};
  }
};

/// float32 [samples, channels]. With stride 0 all samples have one row; with no values it is all zeros.
struct PerSample {
  const float* values;
  int64_t stride;

  SCORCH_DEVICE float at(int64_t sample, int64_t channel) const {
    return values == nullptr ? 0.F : values[sample * stride + channel];
  }
};

/// What is added to every pixel of a sample: a layer's bias and the time embedding.
struct Offsets {
  PerSample bias;
  PerSample shift;

  SCORCH_DEVICE float at(int64_t sample, int64_t channel) const {
    return bias.at(sample, channel) + shift.at(sample, channel);
  }
};

}  // namespace scorch::ops::cuda
