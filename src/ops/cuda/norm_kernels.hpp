// y = dropout(silu(z)), z = gain r (x + offsets - mean) + bias, with r = 1 / sqrt(variance + epsilon) and the
// statistics of a sample's group of channels. Each direction takes three kernels: two sums for every channel
// over chunks of pixels, the coefficients that follow from them, and a pass that applies those. Nothing is
// atomic, so results repeat bit for bit.
#pragma once

#include "ops/cuda/tiling.hpp"

namespace scorch::ops::cuda {

/// The planes of NormJob::table: z = scale (x - centre) + bias. The first two are each channel's own.
enum NormPlane { kMean, kVariance, kCentre, kPrecision, kScale, kBias, kNormPlanes };

/// The planes of NormJob::gradients: three gradients, then dx = scale dz + slope (x - centre) + intercept.
enum GradientPlane { kByGain, kByBias, kByOffsets, kSlope, kIntercept, kGradientPlanes };

/// float32 [planes, samples, channels].
struct Planes {
  float* values;
  int64_t samples;
  int64_t channels;

  SCORCH_DEVICE float* row(int plane, int64_t sample) const {
    return values + (plane * samples + sample) * channels;
  }

  template <int N>
  SCORCH_DEVICE Pack<float, N> pack(int plane, const Walk& walk) const {
    return load<Pack<float, N>>(row(plane, walk.sample), walk.channel);
  }
};

struct SumsShared {
  float sums[2][kThreads * kWideLanes];
};

struct NormJob {
  Tiling tiling;
  Joined x;
  Offsets offsets;
  PerSample gain;
  PerSample bias;
  int group_width;
  float epsilon;
  bool silu;
  const uint8_t* keep;  ///< null for no dropout
  float keep_scale;
  float* partial_sums;  ///< [samples, chunks, 2, channels]
  Planes table;
  void* y;  ///< the output, or in the backward pass its gradient
  Planes gradients;
  Joined dx;

  /// gather(walk, first, second) adds up a thread's pixels; this adds up the block's threads.
  template <int N, class Block, class Gather>
  SCORCH_DEVICE void sum_pixels(Block block, SumsShared& shared, const Gather& gather) const {
    block.each([&](int thread) {
      float first[N] = {};
      float second[N] = {};
      gather(tiling.walk(block.index, thread), first, second);
      for (int lane = 0; lane < N; ++lane) {
        shared.sums[0][thread * N + lane] = first[lane];
        shared.sums[1][thread * N + lane] = second[lane];
      }
    });
    block.each([&](int thread) {
      const int width = tiling.across * N;
      const int64_t channel = tiling.first_channel(block.index) + thread;
      if (thread >= width || channel >= tiling.channels) return;
      for (int64_t which = 0; which < 2; ++which) {
        float sum = 0;
        for (int row = 0; row < tiling.down; ++row) sum += shared.sums[which][row * width + thread];
        partial_sums[(int64_t{2} * tiling.stretch(block.index) + which) * tiling.channels + channel] = sum;
      }
    });
  }

  SCORCH_DEVICE float total(int64_t sample, int which, int channel) const {
    float sum = 0;
    for (int64_t stretch = sample * tiling.chunks; stretch < (sample + 1) * tiling.chunks; ++stretch)
      sum += partial_sums[(2 * stretch + which) * tiling.channels + channel];
    return sum;
  }

  template <class Block, class Work>
  SCORCH_DEVICE void each_channel(Block block, const Work& work) const {
    block.each([&](int thread) {
      for (int channel = thread; channel < tiling.channels; channel += kThreads) work(channel);
    });
  }

  /// The mean of term(c) over the group of `channel`.
  template <class Term>
  SCORCH_DEVICE float group_mean(int channel, const Term& term) const {
    const int first = channel / group_width * group_width;
    float sum = 0;
    for (int c = first; c < first + group_width; ++c) sum += term(c);
    return sum / static_cast<float>(group_width);
  }

  /// Calls visit(pixel, x - centre, z, the dropout's factor) for the packs of a walk.
  template <class P, class Visit>
  SCORCH_DEVICE void each_pack(const Walk& walk, const Visit& visit) const {
    constexpr int kLanes = P::kLanes;
    const Joined::Column column = x.column(walk.channel);
    const auto centre = table.pack<kLanes>(kCentre, walk);
    const auto scale = table.pack<kLanes>(kScale, walk);
    const auto lift = table.pack<kLanes>(kBias, walk);
    for (int64_t pixel = walk.begin; pixel < walk.end; pixel += walk.stride) {
      const P values = load<P>(column.array, column.at(pixel));
      Pack<uint8_t, kLanes> kept{};
      if (keep != nullptr) kept = load<Pack<uint8_t, kLanes>>(keep, pixel * tiling.channels + walk.channel);
      float centred[kLanes];
      float z[kLanes];
      float factor[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        centred[lane] = values[lane] - centre[lane];
        z[lane] = scale[lane] * centred[lane] + lift[lane];
        factor[lane] = keep == nullptr ? 1.F : kept.lanes[lane] != 0 ? keep_scale : 0.F;
      }
      visit(pixel, centred, z, factor);
    }
  }

  /// Calls visit(pixel, x - centre, dz) for the packs of a walk.
  template <class P, class Visit>
  SCORCH_DEVICE void each_gradient(const Walk& walk, const Visit& visit) const {
    each_pack<P>(walk, [&](int64_t pixel, const float* centred, const float* z, const float* factor) {
      const P dy = load<P>(y, pixel * tiling.channels + walk.channel);
      float dz[P::kLanes];
      for (int lane = 0; lane < P::kLanes; ++lane) {
        const float gate = silu ? sigmoid(z[lane]) : 1.F;
        dz[lane] = dy[lane] * factor[lane] * gate * (1.F + z[lane] * (1.F - gate));
      }
      visit(pixel, centred, dz);
    });
  }
};

/// Sums of x and its square, measured from the sample's first pixel so that a large mean costs no digits.
struct NormSums : NormJob {
  using Shared = SumsShared;

  template <class P, class Block>
  SCORCH_DEVICE void run(Block block, Shared& shared) const {
    sum_pixels<P::kLanes>(block, shared, [&](const Walk& walk, float* sums, float* squares) {
      const Joined::Column column = x.column(walk.channel);
      const P origin = load<P>(column.array, column.at(walk.sample * tiling.pixels));
      for (int64_t pixel = walk.begin; pixel < walk.end; pixel += walk.stride) {
        const P values = load<P>(column.array, column.at(pixel));
        for (int lane = 0; lane < P::kLanes; ++lane) {
          const float distance = values[lane] - origin[lane];
          sums[lane] += distance;
          squares[lane] += distance * distance;
        }
      }
    });
  }
};

/// Fills the table, with a block for each sample.
struct NormCoefficients : NormJob {
  using Shared = NothingShared;

  int64_t blocks() const { return tiling.samples; }

  template <class Block>
  SCORCH_DEVICE void operator()(Block block, Shared& /*shared*/) const {
    const int64_t sample = block.index;
    float* means = table.row(kMean, sample);
    float* variances = table.row(kVariance, sample);
    each_channel(block, [&](int channel) {
      const Joined::Column column = x.column(channel);
      const int64_t first = column.at(sample * tiling.pixels);
      const float origin = tiling.bf16 ? load<Pack<Bf16, 1>>(column.array, first)[0]
                                       : load<Pack<float, 1>>(column.array, first)[0];
      const float distance = total(sample, 0, channel) / static_cast<float>(tiling.pixels);
      const float variance =
          total(sample, 1, channel) / static_cast<float>(tiling.pixels) - distance * distance;
      means[channel] = origin + distance;
      variances[channel] = variance < 0 ? 0.F : variance;
    });
    each_channel(block, [&](int channel) {
      const float mean = group_mean(channel, [&](int c) { return means[c] + offsets.at(sample, c); });
      const float variance = group_mean(channel, [&](int c) {
        const float distance = means[c] + offsets.at(sample, c) - mean;
        return variances[c] + distance * distance;
      });
      const float precision = 1.F / sqrtf(variance + epsilon);
      table.row(kCentre, sample)[channel] = mean - offsets.at(sample, channel);
      table.row(kPrecision, sample)[channel] = precision;
      table.row(kScale, sample)[channel] = precision * gain.at(sample, channel);
      table.row(kBias, sample)[channel] = bias.at(sample, channel);
    });
  }
};

struct NormOutput : NormJob {
  using Shared = NothingShared;

  template <class P, class Block>
  SCORCH_DEVICE void run(Block block, Shared& /*shared*/) const {
    block.each([&](int thread) {
      const Walk walk = tiling.walk(block.index, thread);
      each_pack<P>(walk, [&](int64_t pixel, const float* /*centred*/, const float* z, const float* factor) {
        P result;
        for (int lane = 0; lane < P::kLanes; ++lane)
          assign(result.lanes[lane], z[lane] * (silu ? sigmoid(z[lane]) : 1.F) * factor[lane]);
        store(y, pixel * tiling.channels + walk.channel, result);
      });
    });
  }
};

/// Sums of dz (x - centre) and of dz.
struct NormGradientSums : NormJob {
  using Shared = SumsShared;

  template <class P, class Block>
  SCORCH_DEVICE void run(Block block, Shared& shared) const {
    sum_pixels<P::kLanes>(block, shared, [&](const Walk& walk, float* products, float* sums) {
      each_gradient<P>(walk, [&](int64_t /*pixel*/, const float* centred, const float* dz) {
        for (int lane = 0; lane < P::kLanes; ++lane) {
          products[lane] += dz[lane] * centred[lane];
          sums[lane] += dz[lane];
        }
      });
    });
  }
};

/// With u = r (x - centre) and means over the group, dx = r (gain dz - mean(gain dz) - u mean(gain dz u)).
struct NormGradientCoefficients : NormJob {
  using Shared = NothingShared;

  int64_t blocks() const { return tiling.samples; }

  template <class Block>
  SCORCH_DEVICE void operator()(Block block, Shared& /*shared*/) const {
    const int64_t sample = block.index;
    const auto pixels = static_cast<float>(tiling.pixels);
    const float* precisions = table.row(kPrecision, sample);
    const float* scales = table.row(kScale, sample);
    float* by_gain = gradients.row(kByGain, sample);
    float* by_bias = gradients.row(kByBias, sample);
    each_channel(block, [&](int channel) {
      by_gain[channel] = precisions[channel] * total(sample, 0, channel);
      by_bias[channel] = total(sample, 1, channel);
    });
    each_channel(block, [&](int channel) {
      const float slope =
          -precisions[channel] * group_mean(channel, [&](int c) { return scales[c] * by_gain[c]; }) / pixels;
      const float intercept = -group_mean(channel, [&](int c) { return scales[c] * by_bias[c]; }) / pixels;
      gradients.row(kSlope, sample)[channel] = slope;
      gradients.row(kIntercept, sample)[channel] = intercept;
      // The sum of dx over the pixels, without a pass over them.
      const float centred = table.row(kMean, sample)[channel] - table.row(kCentre, sample)[channel];
      gradients.row(kByOffsets, sample)[channel] =
          scales[channel] * by_bias[channel] + pixels * (slope * centred + intercept);
    });
  }
};

struct NormInputGradient : NormJob {
  using Shared = NothingShared;

  template <class P, class Block>
  SCORCH_DEVICE void run(Block block, Shared& /*shared*/) const {
    block.each([&](int thread) {
      const Walk walk = tiling.walk(block.index, thread);
      const Joined::Column column = dx.column(walk.channel);
      const auto scale = table.pack<P::kLanes>(kScale, walk);
      const auto slope = gradients.pack<P::kLanes>(kSlope, walk);
      const auto intercept = gradients.pack<P::kLanes>(kIntercept, walk);
      each_gradient<P>(walk, [&](int64_t pixel, const float* centred, const float* dz) {
        P result;
        for (int lane = 0; lane < P::kLanes; ++lane)
          assign(result.lanes[lane], scale[lane] * dz[lane] + slope[lane] * centred[lane] + intercept[lane]);
        store(column.array, column.at(pixel), result);
      });
    });
  }
};

}  // namespace scorch::ops::cuda
