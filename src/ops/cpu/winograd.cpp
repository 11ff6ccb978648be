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

/// Values along one axis of a tile, each a vector of channels. GCC keeps a const one on the stack, so none
/// is.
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
    Line<To> result = times(row);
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

/// A few tiles side by side, which share their rows of pixels.
struct Strip {
  static constexpr int64_t kMostTiles = 8;

  int64_t image;
  int64_t row;
  int64_t column;
  int64_t tiles;
  int64_t offset;  ///< of its first tile within the range that it was cut from
};

template <class Body>
HWY_INLINE void for_strips(const TileGrid& grid, Range tiles, const Body& body) {
  const int64_t across = grid.across();
  const int64_t down = grid.per_image() / across;
  Strip strip{tiles.begin / across / down, tiles.begin / across % down, tiles.begin % across, 0, 0};
  for (; strip.offset < tiles.size(); strip.offset += strip.tiles) {
    strip.tiles = std::min({Strip::kMostTiles, across - strip.column, tiles.size() - strip.offset});
    body(strip);
    strip.column += strip.tiles;
    if (strip.column < across) continue;
    strip.column = 0;
    if (++strip.row < down) continue;
    strip.row = 0;
    ++strip.image;
  }
}

/// The stored pixels under a strip whose tiles are `Side` wide, with a margin all round. Position (i, j)
/// is pixel rows[i] + columns[j], counted through all images.
template <int Side, int Margin>
struct Window {
  int64_t width;
  int64_t rows[Side + 2 * Margin];
  int64_t columns[Side * Strip::kMostTiles + 2 * Margin];

  HWY_INLINE Window(const Strip& strip, const Images& images, Spacing spacing)
      : width(Side * strip.tiles + 2 * Margin) {
    SCORCH_UNROLL for (int i = 0; i < Side + 2 * Margin; ++i) {
      const int64_t row = stored_at(Side * strip.row - Margin + i, spacing, images.height);
      rows[i] = row == kAbsent ? kAbsent : (strip.image * images.height + row) * images.width;
    }
    for (int64_t j = 0; j < width; ++j)
      columns[j] = stored_at(Side * strip.column - Margin + j, spacing, images.width);
  }

  HWY_INLINE bool has(int i, int64_t j) const { return (rows[i] | columns[j]) >= 0; }
  HWY_INLINE int64_t pixel(int i, int64_t j) const { return rows[i] + columns[j]; }
};

/// `transform_patches` for one strip. activate(x, scale, offset, index, lanes) gives the patches' values.
template <class Activate>
HWY_INLINE void transform_strip(const Source& source, const Strip& strip, const Transformed to,
                                const Activate& activate) {
  const Window<4, 1> window(strip, source.images, source.spacing);
  const int64_t channels = source.images.channels();
  // Absent rows read some present one and are then masked, which keeps branches out of the loop.
  const int64_t present = *std::ranges::max_element(window.rows);
  int64_t rows[6];
  hn::Mask<Floats> masks[6];
  SCORCH_UNROLL for (int i = 0; i < 6; ++i) {
    masks[i] = hn::FirstN(Floats(), window.rows[i] == kAbsent ? 0 : kLanes);
    rows[i] = window.rows[i] == kAbsent ? std::max<int64_t>(present, 0) : window.rows[i];
  }
  for (const ChannelPart part : source.images.parts) {
    for_vectors(0, part.width, [&](int64_t c, auto lanes) SCORCH_INLINE_LAMBDA {
      const int64_t channel = part.first + c;
      const Activation& activation = source.activation;
      const Vec scale =
          activation.scale ? lanes.read(activation.scale + strip.image * channels + channel) : splat(1);
      const Vec offset =
          activation.scale ? lanes.read(activation.offset + strip.image * channels + channel) : splat(0);
      // Neighbouring patches overlap, so the strip's columns are transformed first, each of them once.
      Line<6> columns[4 * Strip::kMostTiles + 2];
      for (int64_t j = 0; j < window.width; ++j) {
        const int64_t place = window.columns[j];
        if (place == kAbsent) {
          SCORCH_UNROLL for (Vec& value : columns[j].at) value = splat(0);
          continue;
        }
        const float* in = part.data + place * part.width + c;
        Line<6> column;
        SCORCH_UNROLL for (int i = 0; i < 6; ++i) {
          const Vec x = lanes.read(in + rows[i] * part.width);
          column.at[i] = hn::IfThenElseZero(
              masks[i], activate(x, scale, offset, (rows[i] + place) * channels + channel, lanes));
        }
        Line<6> result = TimesBt()(column);
        SCORCH_UNROLL for (int i = 0; i < 6; ++i) columns[j].at[i] = result.at[i];
      }
      for (int i = 0; i < 6; ++i) {
        float* out = to[6 * i].from(strip.offset, channel).data;
        for (int64_t tile = 0; tile < strip.tiles; ++tile, out += to.row_stride) {
          Line<6> row;
          SCORCH_UNROLL for (int j = 0; j < 6; ++j) row.at[j] = columns[4 * tile + j].at[i];
          Line<6> result = TimesBt()(row);
          SCORCH_UNROLL for (int j = 0; j < 6; ++j) lanes.write(result.at[j], out + j * to.point_stride);
        }
      }
    });
  }
}

/// `restore_tiles` for one strip, whose tiles each cover Side x Side stored pixels.
template <int Side>
HWY_INLINE void restore_strip(const Transformed from, const Strip& strip, Range channels, const Sink& sink) {
  const Window<Side, 0> window(strip, sink.images, Spacing::kDense);
  const int64_t width = std::min(window.width, sink.images.width - window.columns[0]);
  const ChannelPart out = sink.images.parts[0];
  const float* residual = sink.residual;
  const Spacing spacing = sink.spacing;
  const auto halved = [&](Vec even, Vec odd) SCORCH_INLINE_LAMBDA {
    return spacing == Spacing::kDoubled ? even + odd : spacing == Spacing::kEven ? even : odd;
  };
  const auto times = [&](const Line<6>& line) SCORCH_INLINE_LAMBDA {
    Line<4> y = TimesAt()(line);
    if constexpr (Side == 4) {
      return y;
    } else {
      return Line<2>{{halved(y.at[0], y.at[1]), halved(y.at[2], y.at[3])}};
    }
  };
  for_vectors(channels.begin, channels.end, [&](int64_t c, auto lanes) SCORCH_INLINE_LAMBDA {
    Vec added = sink.bias ? lanes.read(sink.bias + c) : splat(0);
    if (sink.shift.data) added += lanes.read(sink.shift.from(strip.image, c).data);
    Line<6> columns[Side * Strip::kMostTiles];
    for (int i = 0; i < 6; ++i) {
      const float* in = from[6 * i].from(strip.offset, c - channels.begin).data;
      for (int64_t tile = 0; tile < strip.tiles; ++tile, in += from.row_stride) {
        Line<6> row;
        SCORCH_UNROLL for (int j = 0; j < 6; ++j) row.at[j] = load(in + j * from.point_stride);
        Line<Side> result = times(row);
        SCORCH_UNROLL for (int j = 0; j < Side; ++j) columns[Side * tile + j].at[i] = result.at[j];
      }
    }
    for (int64_t j = 0; j < width; ++j) {
      Line<Side> result = times(columns[j]);
      SCORCH_UNROLL for (int i = 0; i < Side; ++i) {
        if (window.rows[i] == kAbsent) break;
        const int64_t index = (window.pixel(i, 0) + j) * out.width + c;
        const Vec y = result.at[i] + added;
        lanes.write(residual ? y + lanes.read(residual + index) : y, out.data + index);
      }
    }
  });
}

}  // namespace

void transform_patches(const Source& source, const TileGrid& grid, Range tiles, const Transformed& to) {
  const Activation activation = source.activation;
  const auto run = [&](const auto& activate) HWY_ATTR __attribute__((noinline)) {
    for_strips(grid, tiles, [&](const Strip& strip) SCORCH_INLINE_LAMBDA {
      transform_strip(source, strip, to, activate);
    });
  };
  if (activation.scale == nullptr) {
    run([](Vec x, auto... /*unused*/) SCORCH_INLINE_LAMBDA { return x; });
  } else if (activation.silu && activation.keep == nullptr) {
    run([](Vec x, Vec scale, Vec offset, auto... /*unused*/)
            SCORCH_INLINE_LAMBDA { return silu(hn::MulAdd(x, scale, offset)); });
  } else {
    run([&](Vec x, Vec scale, Vec offset, int64_t index, auto lanes)
            SCORCH_INLINE_LAMBDA { return activated(x, scale, offset, activation, index, lanes); });
  }
}

void restore_tiles(const Transformed& from, const TileGrid& grid, Range tiles, Range channels,
                   const Sink& sink) {
  for_strips(grid, tiles, [&](const Strip& strip) SCORCH_INLINE_LAMBDA {
    sink.spacing == Spacing::kDense ? restore_strip<4>(from, strip, channels, sink)
                                    : restore_strip<2>(from, strip, channels, sink);
  });
}

void transform_tiles(const Source& source, const TileGrid& grid, Range tiles, Range channels,
                     const Transformed& to) {
  const ChannelPart in = source.images.parts[0];
  const int64_t point_stride = to.point_stride;
  for_strips(grid, tiles, [&](const Strip& strip) SCORCH_INLINE_LAMBDA {
    const Window<4, 0> window(strip, source.images, source.spacing);
    for (int64_t tile = 0; tile < strip.tiles; ++tile) {
      float* row = to[0].from(strip.offset + tile, 0).data;
      for_vectors(channels.begin, channels.end, [&](int64_t c, auto lanes) SCORCH_INLINE_LAMBDA {
        transform_square<4, 6>(
            TimesA(),
            [&](int i, int j) SCORCH_INLINE_LAMBDA {
              return window.has(i, 4 * tile + j)
                         ? lanes.read(in.data + window.pixel(i, 4 * tile + j) * in.width + c)
                         : splat(0);
            },
            [&](int i, int j, Vec m)
                SCORCH_INLINE_LAMBDA { store(m, row + (6 * i + j) * point_stride + c - channels.begin); });
      });
    }
  });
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
void transform_patches(const Source& source, const TileGrid& grid, Range tiles, const Transformed& to) {
  HWY_DYNAMIC_DISPATCH(transform_patches)(source, grid, tiles, to);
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
