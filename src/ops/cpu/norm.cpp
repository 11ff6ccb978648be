#include "ops/cpu/norm.hpp"

#include <algorithm>
#include <cmath>

#include "ops/cpu/memory.hpp"
#include "ops/cpu/targets.hpp"
#include "ops/cpu/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace scorch::ops::cpu::HWY_NAMESPACE {
namespace {

/// Whole groups of one image's channels: a task that needs nothing from any other.
struct Slab {
  int64_t image;
  Range channels;
};

template <class Task>
void for_slabs(const Images& x, int64_t group_width, const Task& task) {
  const int64_t threads = threads_for(x.count * x.pixels() * x.channels() * 16);
  const int64_t most_parts = std::max<int64_t>(1, x.channels() / std::max(group_width, kMaxLanes));
  const int64_t parts = x.count % threads == 0 || x.count >= 8 * threads ? 1 : std::min(threads, most_parts);
  parallel(x.count * parts, threads,
           [&](int64_t i) { task(Slab{i / parts, piece(x.channels(), i % parts, parts, group_width)}); });
}

/// A vector of channels over a few pixels.
struct Run {
  int part;
  int64_t channel;  ///< among all channels
  Range pixels;     ///< counted through all images
};

/// Where a run starts in `images`, and the step from pixel to pixel.
HWY_INLINE Output column_of(const Images& images, const Run& run) {
  const ChannelPart& part = images.parts[run.part];
  return {part.data + run.channel - part.first, part.width};
}

/// Calls body(run, lanes) all over `pixels` of a slab. Short runs keep the reading nearly sequential.
template <class Body>
HWY_INLINE void for_runs(const Images& x, const Slab& slab, Range pixels, const Body& body) {
  constexpr int64_t kRun = 16;
  const int64_t origin = slab.image * x.pixels();
  for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel += kRun) {
    const Range run{origin + pixel, origin + std::min(pixel + kRun, pixels.end)};
    for (int part = 0; part < 2; ++part) {
      const auto [data, width, first] = x.parts[part];
      for_vectors(std::max(first, slab.channels.begin), std::min(first + width, slab.channels.end),
                  [&](int64_t channel, auto lanes)
                      SCORCH_INLINE_LAMBDA { body(Run{part, channel, run}, lanes); });
    }
  }
}

/// Two sums for each channel.
struct Sums {
  double* first;
  double* second;
};

/// Sums what body(run, lanes, first, second) adds to its last two arguments. Floats hold the sums of a few
/// hundred pixels, and doubles the total.
template <class Body>
HWY_INLINE Sums sum_runs(const Images& x, const Slab& slab, const Body& body) {
  const int64_t width = round_up(x.channels(), kMaxLanes);
  float* partial = thread_scratch(6 * width);
  auto* total = reinterpret_cast<double*>(partial + 2 * width);
  std::fill_n(total, 2 * width, 0.0);
  constexpr int64_t kStretch = 1024;
  for (int64_t pixel = 0; pixel < x.pixels(); pixel += kStretch) {
    std::fill_n(partial, 2 * width, 0.F);
    for_runs(x, slab, {pixel, std::min(pixel + kStretch, x.pixels())},
             [&](const Run& run, auto lanes) SCORCH_INLINE_LAMBDA {
               Vec first = splat(0);
               Vec second = splat(0);
               body(run, lanes, first, second);
               float* to = partial + run.channel;
               lanes.write(lanes.read(to) + first, to);
               lanes.write(lanes.read(to + width) + second, to + width);
             });
    for (int64_t i = 0; i < 2 * width; ++i) total[i] += partial[i];
  }
  return {total, total + width};
}

void measure_slab(const Images& x, const GroupNorm& norm, const NormTable& table, const Slab& slab) {
  // Sums are taken about each channel's first value, so that a large mean cannot swamp the variance.
  const int64_t row = slab.image * x.channels();
  float* pivot = table.mean + row;
  for_runs(x, slab, {0, 1}, [&](const Run& run, auto lanes) SCORCH_INLINE_LAMBDA {
    lanes.write(lanes.read(column_of(x, run).from(run.pixels.begin, 0).data), pivot + run.channel);
  });
  const Sums sums =
      sum_runs(x, slab, [&](const Run& run, auto lanes, Vec& sum, Vec& squares) SCORCH_INLINE_LAMBDA {
        const Output in = column_of(x, run);
        const Vec about = lanes.read(pivot + run.channel);
        const auto deviation = [&](int64_t p) SCORCH_INLINE_LAMBDA {
          return lanes.read(in.data + p * in.stride) - about;
        };
        // Four pixels at a time, or each addition would wait for the one before.
        int64_t p = run.pixels.begin;
        for (; p + 4 <= run.pixels.end; p += 4) {
          Vec d[4];
          SCORCH_UNROLL for (int i = 0; i < 4; ++i) {
            __builtin_prefetch(in.data + (p + i + 32) * in.stride);
            d[i] = deviation(p + i);
          }
          sum += (d[0] + d[1]) + (d[2] + d[3]);
          squares += hn::MulAdd(d[0], d[0], d[1] * d[1]) + hn::MulAdd(d[2], d[2], d[3] * d[3]);
        }
        for (; p < run.pixels.end; ++p) {
          sum += deviation(p);
          squares = hn::MulAdd(deviation(p), deviation(p), squares);
        }
      });

  const int64_t group_width = x.channels() / norm.groups;
  const auto pixels = static_cast<double>(x.pixels());
  const double share = 1 / (pixels * static_cast<double>(group_width));
  const float* gain = norm.gain.from(slab.image, 0).data;
  const float* bias = norm.bias.from(slab.image, 0).data;
  for (int64_t group = slab.channels.begin; group < slab.channels.end; group += group_width) {
    double sum = 0;
    double squares = 0;
    for (int64_t c = group; c < group + group_width; ++c) {
      const double shift = static_cast<double>(pivot[c]) - pivot[group];
      sum += sums.first[c] + pixels * shift;
      squares += sums.second[c] + shift * (2 * sums.first[c] + pixels * shift);
    }
    const auto mean = static_cast<float>(pivot[group] + sum * share);
    const auto variance = static_cast<float>((squares - sum * sum * share) * share);
    const float precision = 1 / std::sqrt(std::max(variance, 0.F) + norm.epsilon);
    for (int64_t c = group; c < group + group_width; ++c) {
      table.mean[row + c] = mean;
      table.precision[row + c] = precision;
      table.scale[row + c] = gain[c] * precision;
      table.offset[row + c] = bias[c] - gain[c] * precision * mean;
    }
  }
}

// With z = scale x + offset, u = x - mean and <> the mean over a group:
//   dx = scale dz - <scale dz> - u precision^2 <scale dz u>.
void slab_gradients(const Images& x, const GroupNorm& norm, const NormTable& table,
                    const Activation activation, const float* dy, const NormGradients& gradients,
                    const Slab& slab) {
  const int64_t channels = x.channels();
  const int64_t row = slab.image * channels;
  const Sums sums =
      sum_runs(x, slab, [&](const Run& run, auto lanes, Vec& sum, Vec& moment) SCORCH_INLINE_LAMBDA {
        const Output in = column_of(x, run);
        const Output out = column_of(gradients.x, run);
        const Vec scale = lanes.read(table.scale + row + run.channel);
        const Vec offset = lanes.read(table.offset + row + run.channel);
        const Vec mean = lanes.read(table.mean + row + run.channel);
        for (int64_t p = run.pixels.begin; p < run.pixels.end; ++p) {
          const int64_t index = p * channels + run.channel;
          const Vec value = lanes.read(in.data + p * in.stride);
          Vec dz = dropped_out(lanes.read(dy + index), activation, index, lanes);
          if (activation.silu) dz *= silu_slope(hn::MulAdd(value, scale, offset));
          lanes.write(dz, out.data + p * out.stride);
          sum += dz;
          moment = hn::MulAdd(dz, value - mean, moment);
        }
      });

  // The sums' floats are free again, and take each channel's two corrections.
  float* level = thread_scratch(0);
  float* slope = level + channels;
  const int64_t group_width = channels / norm.groups;
  const double share = 1 / static_cast<double>(x.pixels() * group_width);
  for (int64_t group = slab.channels.begin; group < slab.channels.end; group += group_width) {
    const double precision = table.precision[row + group];
    double sum = 0;
    double moment = 0;
    for (int64_t c = group; c < group + group_width; ++c) {
      gradients.bias[row + c] = static_cast<float>(sums.first[c]);
      gradients.gain[row + c] = static_cast<float>(sums.second[c] * precision);
      sum += table.scale[row + c] * sums.first[c];
      moment += table.scale[row + c] * sums.second[c];
    }
    std::fill_n(level + group, group_width, static_cast<float>(sum * share));
    std::fill_n(slope + group, group_width, static_cast<float>(moment * share * precision * precision));
  }

  for_runs(x, slab, {0, x.pixels()}, [&](const Run& run, auto lanes) SCORCH_INLINE_LAMBDA {
    const Output in = column_of(x, run);
    const Output out = column_of(gradients.x, run);
    const Vec scale = lanes.read(table.scale + row + run.channel);
    const Vec mean = lanes.read(table.mean + row + run.channel);
    const Vec own_level = lanes.read(level + run.channel);
    const Vec own_slope = lanes.read(slope + run.channel);
    for (int64_t p = run.pixels.begin; p < run.pixels.end; ++p) {
      const Vec correction = hn::MulAdd(lanes.read(in.data + p * in.stride) - mean, own_slope, own_level);
      lanes.write(hn::MulSub(lanes.read(out.data + p * out.stride), scale, correction),
                  out.data + p * out.stride);
    }
  });
}

}  // namespace

void measure_norm(const Images& x, const GroupNorm& norm, const NormTable& table) {
  for_slabs(x, x.channels() / norm.groups,
            [&](const Slab& slab) HWY_ATTR { measure_slab(x, norm, table, slab); });
}

void apply_activation(const Images& x, const Activation& activation, float* y) {
  const int64_t channels = x.channels();
  for_slabs(x, kMaxLanes, [&](const Slab& slab) HWY_ATTR {
    for_runs(x, slab, {0, x.pixels()}, [&](const Run& run, auto lanes) SCORCH_INLINE_LAMBDA {
      const Output in = column_of(x, run);
      const Vec scale = lanes.read(activation.scale + slab.image * channels + run.channel);
      const Vec offset = lanes.read(activation.offset + slab.image * channels + run.channel);
      for (int64_t p = run.pixels.begin; p < run.pixels.end; ++p) {
        const int64_t index = p * channels + run.channel;
        lanes.write(activated(lanes.read(in.data + p * in.stride), scale, offset, activation, index, lanes),
                    y + index);
      }
    });
  });
}

void norm_gradients(const Images& x, const GroupNorm& norm, const NormTable& table,
                    const Activation& activation, const float* dy, const NormGradients& gradients) {
  for_slabs(x, x.channels() / norm.groups, [&](const Slab& slab) HWY_ATTR {
    slab_gradients(x, norm, table, activation, dy, gradients, slab);
  });
}

void sum_pixels(const Images& x, float* sums) {
  for_slabs(x, kMaxLanes, [&](const Slab& slab) HWY_ATTR {
    const Sums totals =
        sum_runs(x, slab, [&](const Run& run, auto lanes, Vec& sum, Vec& /*unused*/) SCORCH_INLINE_LAMBDA {
          const Output in = column_of(x, run);
          for (int64_t p = run.pixels.begin; p < run.pixels.end; ++p)
            sum += lanes.read(in.data + p * in.stride);
        });
    std::copy(totals.first + slab.channels.begin, totals.first + slab.channels.end,
              sums + slab.image * x.channels() + slab.channels.begin);
  });
}

}  // namespace scorch::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scorch::ops::cpu {

HWY_EXPORT(measure_norm);
void measure_norm(const Images& x, const GroupNorm& norm, const NormTable& table) {
  HWY_DYNAMIC_DISPATCH(measure_norm)(x, norm, table);
}

HWY_EXPORT(apply_activation);
void apply_activation(const Images& x, const Activation& activation, float* y) {
  HWY_DYNAMIC_DISPATCH(apply_activation)(x, activation, y);
}

HWY_EXPORT(norm_gradients);
void norm_gradients(const Images& x, const GroupNorm& norm, const NormTable& table,
                    const Activation& activation, const float* dy, const NormGradients& gradients) {
  HWY_DYNAMIC_DISPATCH(norm_gradients)(x, norm, table, activation, dy, gradients);
}

HWY_EXPORT(sum_pixels);
void sum_pixels(const Images& x, float* sums) { HWY_DYNAMIC_DISPATCH(sum_pixels)(x, sums); }

}  // namespace scorch::ops::cpu
#endif
