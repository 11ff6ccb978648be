#include "ops/cpu/winograd.hpp"

#include <algorithm>

#include "ops/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/winograd.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace scorch::ops::cpu::HWY_NAMESPACE {
namespace {

/// Values along one axis of a tile, each a vector of channels.
template <int N>
struct Line {
  Vec at[N];
};

HWY_INLINE Vec add_times(Vec sum, float factor, Vec x) { return hn::MulAdd(splat(factor), x, sum); }

struct TimesBt {
  HWY_INLINE Line<6> operator()(const Line<6>& line) const {
    const auto& d = line.at;
    const Vec even1 = add_times(d[4], -4, d[2]);
    const Vec odd1 = add_times(d[3], -4, d[1]);
    const Vec even2 = d[4] - d[2];
    const Vec odd2 = d[3] - d[1];
    return {{add_times(even2, 4, d[0] - d[2]), even1 + odd1, even1 - odd1, add_times(even2, 2, odd2),
             add_times(even2, -2, odd2), add_times(d[5] - d[3], -4, odd2)}};
  }
};

struct TimesAt {
  HWY_INLINE Line<4> operator()(const Line<6>& line) const {
    const auto& m = line.at;
    const Vec even1 = m[1] + m[2];
    const Vec odd1 = m[1] - m[2];
    const Vec even2 = m[3] + m[4];
    const Vec odd2 = m[3] - m[4];
    return {{m[0] + even1 + even2, add_times(odd1, 2, odd2), add_times(even1, 4, even2),
             add_times(odd1, 8, odd2) + m[5]}};
  }
};

struct TimesA {
  HWY_INLINE Line<6> operator()(const Line<4>& line) const {
    const auto& y = line.at;
    const Vec even1 = y[0] + y[2];
    const Vec odd1 = y[1] + y[3];
    const Vec even2 = add_times(y[0], 4, y[2]);
    const Vec odd2 = add_times(y[1], 4, y[3]);
    return {{y[0], even1 + odd1, even1 - odd1, add_times(even2, 2, odd2), add_times(even2, -2, odd2), y[3]}};
  }
};

struct TimesG {
  HWY_INLINE Line<6> operator()(const Line<3>& line) const {
    const auto& w = line.at;
    const Vec even1 = (w[0] + w[2]) * splat(-1.F / 6);
    const Vec even2 = add_times(w[0], 4, w[2]) * splat(1.F / 24);
    return {{w[0] * splat(0.25F), add_times(even1, -1.F / 6, w[1]), add_times(even1, 1.F / 6, w[1]),
             add_times(even2, 1.F / 12, w[1]), add_times(even2, -1.F / 12, w[1]), w[2]}};
  }
};

struct TimesGt {
  HWY_INLINE Line<3> operator()(const Line<6>& line) const {
    const auto& u = line.at;
    const Vec even1 = (u[1] + u[2]) * splat(-1.F / 6);
    const Vec even2 = u[3] + u[4];
    return {{add_times(add_times(even1, 0.25F, u[0]), 1.F / 24, even2),
             add_times((u[2] - u[1]) * splat(1.F / 6), 1.F / 12, u[3] - u[4]),
             add_times(even1, 1.F / 6, even2) + u[5]}};
  }
};

/// Applies `times` to the columns and then the rows of the square read(i, j), and calls write(i, j, value).
template <int From, int To, class Times, class Read, class Write>
HWY_INLINE void transform_square(Times times, const Read& read, const Write& write) {
  Line<To> columns[From];
  SCORCH_UNROLL for (int j = 0; j < From; ++j) {
    Line<From> column;
    SCORCH_UNROLL for (int i = 0; i < From; ++i) column.at[i] = read(i, j);
    columns[j] = times(column);
  }
  SCORCH_UNROLL for (int i = 0; i < To; ++i) {
    Line<From> row;
    SCORCH_UNROLL for (int j = 0; j < From; ++j) row.at[j] = columns[j].at[i];
    const Line<To> result = times(row);
    SCORCH_UNROLL for (int j = 0; j < To; ++j) write(i, j, result.at[j]);
  }
}

constexpr int64_t kAbsent = -1;

/// The stored pixel at `position` on an axis of the grid, which has `size` of them.
HWY_INLINE int64_t stored_at(int64_t position, Spacing spacing, int64_t size) {
  if (position < 0 || spacing == (position % 2 == 0 ? Spacing::kOdd : Spacing::kEven)) return kAbsent;
  const int64_t index = spacing == Spacing::kDense ? position : position / 2;
  return index < size ? index : kAbsent;
}

/// The stored pixels under a window of N x N positions that starts `margin` above and left of a tile.
/// Position (i, j) is pixel rows[i] + columns[j], counted through all images.
template <int N>
struct Window {
  int64_t image;
  int64_t rows[N];
  int64_t columns[N];

  HWY_INLINE Window(const TileGrid& grid, int64_t tile, const Images& images, Spacing spacing, int margin,
                    int side = 4)
      : image(tile / grid.per_image()) {
    const int64_t place = tile - image * grid.per_image();
    const int64_t top = place / grid.across() * side - margin;
    const int64_t left = place % grid.across() * side - margin;
    SCORCH_UNROLL for (int i = 0; i < N; ++i) {
      const int64_t row = stored_at(top + i, spacing, images.height);
      rows[i] = row == kAbsent ? kAbsent : (image * images.height + row) * images.width;
      columns[i] = stored_at(left + i, spacing, images.width);
    }
  }

  HWY_INLINE bool has(int i, int j) const { return (rows[i] | columns[j]) >= 0; }
  HWY_INLINE int64_t pixel(int i, int j) const { return rows[i] + columns[j]; }
};

/// B^T times column j of a patch, for all channels: six rows, `stride` apart.
template <bool Activated>
HWY_INLINE void transform_column(const Source& source, const Window<6>& window, int j, float* HWY_RESTRICT to,
                                 int64_t stride) {
  const int64_t channels = source.images.channels();
  const Activation activation = source.activation;
  for (const ChannelPart part : source.images.parts) {
    for_vectors(0, part.width, [&](int64_t c, auto lanes) SCORCH_INLINE_LAMBDA {
      const int64_t channel = part.first + c;
      const Vec scale =
          Activated ? lanes.read(activation.scale + window.image * channels + channel) : splat(1);
      const Vec offset =
          Activated ? lanes.read(activation.offset + window.image * channels + channel) : splat(0);
      Line<6> column;
      SCORCH_UNROLL for (int i = 0; i < 6; ++i) {
        column.at[i] = splat(0);
        if (window.rows[i] == kAbsent) continue;
        const Vec x = lanes.read(part.data + window.pixel(i, j) * part.width + c);
        column.at[i] = Activated ? activated(x, scale, offset, activation,
                                             window.pixel(i, j) * channels + channel, lanes)
                                 : x;
      }
      const Line<6> result = TimesBt()(column);
      SCORCH_UNROLL for (int i = 0; i < 6; ++i) store(result.at[i], to + i * stride + channel);
    });
  }
}

/// `restore_tiles` for one tile, which covers N x N stored pixels.
template <int N>
HWY_INLINE void restore_tile(const float* from, int64_t point_stride, const Window<N>& window, Range channels,
                             const Sink& sink) {
  const ChannelPart out = sink.images.parts[0];
  const float* residual = sink.residual;
  const Spacing spacing = sink.spacing;
  const auto halved = [&](Vec even, Vec odd) SCORCH_INLINE_LAMBDA {
    return spacing == Spacing::kDoubled ? even + odd : spacing == Spacing::kEven ? even : odd;
  };
  const auto times = [&](const Line<6>& line) SCORCH_INLINE_LAMBDA {
    const Line<4> y = TimesAt()(line);
    if constexpr (N == 4) {
      return y;
    } else {
      return Line<2>{{halved(y.at[0], y.at[1]), halved(y.at[2], y.at[3])}};
    }
  };
  for_vectors(channels.begin, channels.end, [&](int64_t c, auto lanes) SCORCH_INLINE_LAMBDA {
    Vec added = sink.bias ? lanes.read(sink.bias + c) : splat(0);
    if (sink.shift.data) added += lanes.read(sink.shift.from(window.image, c).data);
    transform_square<6, N>(
        times,
        [&](int i, int j)
            SCORCH_INLINE_LAMBDA { return load(from + (6 * i + j) * point_stride + c - channels.begin); },
        [&](int i, int j, Vec y) SCORCH_INLINE_LAMBDA {
          if (!window.has(i, j)) return;
          const int64_t index = window.pixel(i, j) * out.width + c;
          lanes.write(residual ? y + added + lanes.read(residual + index) : y + added, out.data + index);
        });
  });
}

}  // namespace

void transform_patches(const Source& source, const TileGrid& grid, Range tiles, const Transformed& to,
                       float* scratch) {
  const int64_t channels = source.images.channels();
  const int64_t stride = patch_scratch(channels) / kPoints;
  const int64_t point_stride = to.point_stride;
  float* columns[6];
  for (int j = 0; j < 6; ++j) columns[j] = scratch + 6 * j * stride;
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const Window<6> window(grid, tile, source.images, source.spacing, 1);
    // A patch's first two columns are the last two of its left neighbour.
    const bool follows = tile > tiles.begin && tile % grid.across() != 0;
    std::swap(columns[0], columns[4]);
    std::swap(columns[1], columns[5]);
    for (int j = follows ? 2 : 0; j < 6; ++j) {
      if (window.columns[j] == kAbsent) {
        for (int64_t i = 0; i < 6 * stride; i += kLanes) store(splat(0), columns[j] + i);
      } else if (source.activation.scale) {
        transform_column<true>(source, window, j, columns[j], stride);
      } else {
        transform_column<false>(source, window, j, columns[j], stride);
      }
    }
    float* out = to.data + (tile - tiles.begin) * to.row_stride;
    for (int i = 0; i < 6; ++i) {
      for (int64_t c = 0; c < channels; c += kLanes) {
        Line<6> row;
        SCORCH_UNROLL for (int j = 0; j < 6; ++j) row.at[j] = load(columns[j] + i * stride + c);
        const Line<6> result = TimesBt()(row);
        SCORCH_UNROLL for (int j = 0; j < 6; ++j) store(result.at[j], out + (6 * i + j) * point_stride + c);
      }
    }
  }
}

void restore_tiles(const Transformed& from, const TileGrid& grid, Range tiles, Range channels,
                   const Sink& sink) {
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const float* row = from.data + (tile - tiles.begin) * from.row_stride;
    if (sink.spacing == Spacing::kDense) {
      restore_tile(row, from.point_stride, Window<4>(grid, tile, sink.images, Spacing::kDense, 0), channels,
                   sink);
    } else {
      restore_tile(row, from.point_stride, Window<2>(grid, tile, sink.images, Spacing::kDense, 0, 2),
                   channels, sink);
    }
  }
}

void transform_tiles(const Source& source, const TileGrid& grid, Range tiles, Range channels,
                     const Transformed& to) {
  const ChannelPart in = source.images.parts[0];
  const int64_t point_stride = to.point_stride;
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const Window<4> window(grid, tile, source.images, source.spacing, 0);
    float* row = to.data + (tile - tiles.begin) * to.row_stride;
    for_vectors(channels.begin, channels.end, [&](int64_t c, auto lanes) SCORCH_INLINE_LAMBDA {
      transform_square<4, 6>(
          TimesA(),
          [&](int i, int j) SCORCH_INLINE_LAMBDA {
            return window.has(i, j) ? lanes.read(in.data + window.pixel(i, j) * in.width + c) : splat(0);
          },
          [&](int i, int j, Vec m)
              SCORCH_INLINE_LAMBDA { store(m, row + (6 * i + j) * point_stride + c - channels.begin); });
    });
  }
}

void transform_filters(const Filters& filters, Range ins, Range outs, const Transformed& to) {
  const int64_t tap_stride = filters.in * filters.out;
  const int64_t point_stride = to.point_stride;
  for (int64_t in = ins.begin; in < ins.end; ++in) {
    const float* taps = filters.data + in * filters.out;
    const int64_t ahead = 4 * filters.out;
    float* row = to.data + (in - ins.begin) * to.row_stride;
    for_vectors(outs.begin, outs.end, [&](int64_t c, auto lanes) SCORCH_INLINE_LAMBDA {
      transform_square<3, 6>(
          TimesG(),
          [&](int i, int j) SCORCH_INLINE_LAMBDA {
            __builtin_prefetch(taps + (3 * i + j) * tap_stride + c + ahead, 0, 2);
            return lanes.read(taps + (3 * i + j) * tap_stride + c);
          },
          [&](int i, int j, Vec u)
              SCORCH_INLINE_LAMBDA { store(u, row + (6 * i + j) * point_stride + c - outs.begin); });
    });
  }
}

void restore_filters(const Transformed& from, int64_t copies, int64_t copy_stride, Range ins, Range outs,
                     const Filters& filters) {
  const int64_t tap_stride = filters.in * filters.out;
  const int64_t point_stride = from.point_stride;
  for (int64_t copy = 0; copy < copies; ++copy) {
    for (int64_t in = ins.begin; in < ins.end; ++in) {
      const float* row = from.data + copy * copy_stride + (in - ins.begin) * from.row_stride;
      for_vectors(outs.begin, outs.end, [&](int64_t c, auto lanes) SCORCH_INLINE_LAMBDA {
        transform_square<6, 3>(
            TimesGt(),
            [&](int i, int j)
                SCORCH_INLINE_LAMBDA { return load(row + (6 * i + j) * point_stride + c - outs.begin); },
            [&](int i, int j, Vec w) SCORCH_INLINE_LAMBDA {
              float* tap = filters.data + (3 * i + j) * tap_stride + in * filters.out + c;
              lanes.write(copy == 0 ? w : w + lanes.read(tap), tap);
            });
      });
    }
  }
}

}  // namespace scorch::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scorch::ops::cpu {

HWY_EXPORT(transform_patches);
void transform_patches(const Source& source, const TileGrid& grid, Range tiles, const Transformed& to,
                       float* scratch) {
  HWY_DYNAMIC_DISPATCH(transform_patches)(source, grid, tiles, to, scratch);
}

HWY_EXPORT(restore_tiles);
void restore_tiles(const Transformed& from, const TileGrid& grid, Range tiles, Range channels,
                   const Sink& sink) {
  HWY_DYNAMIC_DISPATCH(restore_tiles)(from, grid, tiles, channels, sink);
}

HWY_EXPORT(transform_tiles);
void transform_tiles(const Source& source, const TileGrid& grid, Range tiles, Range channels,
                     const Transformed& to) {
  HWY_DYNAMIC_DISPATCH(transform_tiles)(source, grid, tiles, channels, to);
}

HWY_EXPORT(transform_filters);
void transform_filters(const Filters& filters, Range ins, Range outs, const Transformed& to) {
  HWY_DYNAMIC_DISPATCH(transform_filters)(filters, ins, outs, to);
}

HWY_EXPORT(restore_filters);
void restore_filters(const Transformed& from, int64_t copies, int64_t copy_stride, Range ins, Range outs,
                     const Filters& filters) {
  HWY_DYNAMIC_DISPATCH(restore_filters)(from, copies, copy_stride, ins, outs, filters);
}

}  // namespace scorch::ops::cpu
#endif
