#include "ops/cpu/rows.hpp"

#include <algorithm>
#include <limits>

#include "ops/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/rows.cpp"
#include <hwy/foreach_target.h>

#include "ops/cpu/vectors-inl.hpp"

// After highway.h.
#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace scorch::ops::cpu::HWY_NAMESPACE {

void silu_rows(Input z, int64_t rows, int64_t columns, Output y, Output slope) {
  for (int64_t row = 0; row < rows; ++row) {
    for_vectors(0, columns, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      const Vec value = lanes.read(z.data + row * z.stride + i);
      if (slope.data) lanes.write(silu_slope(value), slope.data + row * slope.stride + i);
      lanes.write(silu(value), y.data + row * y.stride + i);
    });
  }
}

void scale_rows(Output x, int64_t rows, int64_t columns, Input factor) {
  for (int64_t row = 0; row < rows; ++row) {
    float* values = x.data + row * x.stride;
    for_vectors(0, columns, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      lanes.write(lanes.read(values + i) * lanes.read(factor.data + row * factor.stride + i), values + i);
    });
  }
}

void add_rows(Input x, int64_t rows, int64_t columns, float* sums) {
  for_vectors(0, columns, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
    Vec sum = splat(0);
    for (int64_t row = 0; row < rows; ++row) sum += lanes.read(x.data + row * x.stride + i);
    lanes.write(lanes.read(sums + i) + sum, sums + i);
  });
}

void softmax_rows(Output x, int64_t rows, int64_t columns, float scale) {
  const Vec to_base_two = splat(scale * std::numbers::log2e_v<float>);
  for (int64_t row = 0; row < rows; ++row) {
    float* values = x.data + row * x.stride;
    Vec largest = splat(std::numeric_limits<float>::lowest());
    for_vectors(0, columns, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      largest = hn::Max(largest, lanes.fill_rest(lanes.read(values + i), largest));
    });
    largest = hn::MaxOfLanes(Floats(), largest);
    Vec sum = splat(0);
    for_vectors(0, columns, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      const Vec t = (lanes.read(values + i) - largest) * to_base_two;
      // The floor keeps denormal numbers out of later products, and 0 t keeps a NaN that it would hide.
      const Vec power = hn::MulAdd(t, splat(0), power_of_two(hn::Max(t, splat(-60))));
      lanes.write(power, values + i);
      sum += lanes.fill_rest(power, splat(0));
    });
    const Vec share = splat(1) / hn::SumOfLanes(Floats(), sum);
    for_vectors(0, columns, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      lanes.write(lanes.read(values + i) * share, values + i);
    });
  }
}

// dx = scale p (dp - sum(p dp))
void softmax_gradient_rows(Input p, int64_t rows, int64_t columns, float scale, Output gradient) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* chances = p.data + row * p.stride;
    float* values = gradient.data + row * gradient.stride;
    Vec mean = splat(0);
    for_vectors(0, columns, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      mean = hn::MulAdd(lanes.read(chances + i), lanes.read(values + i), mean);
    });
    mean = hn::SumOfLanes(Floats(), mean);
    for_vectors(0, columns, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      lanes.write(splat(scale) * lanes.read(chances + i) * (lanes.read(values + i) - mean), values + i);
    });
  }
}

void sinusoid_rows(const float* labels, int64_t rows, const float* frequencies, int64_t count, Output y) {
  for (int64_t row = 0; row < rows; ++row) {
    for_vectors(0, count, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      const Vec angle = splat(labels[row]) * lanes.read(frequencies + i);
      lanes.write(hn::Sin(Floats(), angle), y.data + row * y.stride + i);
      lanes.write(hn::Cos(Floats(), angle), y.data + row * y.stride + count + i);
    });
  }
}

double sum_of_squares(const float* x, int64_t size) {
  constexpr int64_t kStretch = 1024;
  double total = 0;
  for (int64_t begin = 0; begin < size; begin += kStretch) {
    Vec sum = splat(0);
    for_vectors(begin, std::min(begin + kStretch, size), [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
      const Vec value = lanes.read(x + i);
      sum = hn::MulAdd(value, value, sum);
    });
    total += hn::ReduceSum(Floats(), sum);
  }
  return total;
}

void adam_update(const AdamArrays& arrays, int64_t size, const AdamFactors& factors) {
  const AdamArrays a = arrays;
  const AdamFactors f = factors;
  for_vectors(0, size, [&](int64_t i, auto lanes) SCORCH_INLINE_LAMBDA {
    const auto move = [&](float* state, Vec towards, float rate) SCORCH_INLINE_LAMBDA {
      const Vec old = lanes.read(state + i);
      const Vec moved = hn::MulAdd(splat(rate), towards - old, old);
      lanes.write(moved, state + i);
      return moved;
    };
    const Vec gradient = lanes.read(a.gradient + i) * splat(f.gradient_scale);
    const Vec mean = move(a.mean, gradient, f.mean_rate);
    const Vec spread = hn::MulAdd(hn::Sqrt(move(a.square, gradient * gradient, f.square_rate)),
                                  splat(f.root_scale), splat(f.epsilon));
    const Vec weight =
        hn::NegMulAdd(splat(f.rate), mean / spread, lanes.read(a.weight + i) * splat(f.shrink));
    lanes.write(weight, a.weight + i);
    move(a.average, weight, f.average_rate);
  });
}

}  // namespace scorch::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace scorch::ops::cpu {

HWY_EXPORT(silu_rows);
void silu_rows(Input z, int64_t rows, int64_t columns, Output y, Output slope) {
  HWY_DYNAMIC_DISPATCH(silu_rows)(z, rows, columns, y, slope);
}

HWY_EXPORT(scale_rows);
void scale_rows(Output x, int64_t rows, int64_t columns, Input factor) {
  HWY_DYNAMIC_DISPATCH(scale_rows)(x, rows, columns, factor);
}

HWY_EXPORT(add_rows);
void add_rows(Input x, int64_t rows, int64_t columns, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_rows)(x, rows, columns, sums);
}

HWY_EXPORT(softmax_rows);
void softmax_rows(Output x, int64_t rows, int64_t columns, float scale) {
  HWY_DYNAMIC_DISPATCH(softmax_rows)(x, rows, columns, scale);
}

HWY_EXPORT(softmax_gradient_rows);
void softmax_gradient_rows(Input p, int64_t rows, int64_t columns, float scale, Output gradient) {
  HWY_DYNAMIC_DISPATCH(softmax_gradient_rows)(p, rows, columns, scale, gradient);
}

HWY_EXPORT(sinusoid_rows);
void sinusoid_rows(const float* labels, int64_t rows, const float* frequencies, int64_t count, Output y) {
  HWY_DYNAMIC_DISPATCH(sinusoid_rows)(labels, rows, frequencies, count, y);
}

HWY_EXPORT(sum_of_squares);
double sum_of_squares(const float* x, int64_t size) { return HWY_DYNAMIC_DISPATCH(sum_of_squares)(x, size); }

HWY_EXPORT(adam_update);
void adam_update(const AdamArrays& arrays, int64_t size, const AdamFactors& factors) {
  HWY_DYNAMIC_DISPATCH(adam_update)(arrays, size, factors);
}

}  // namespace scorch::ops::cpu
#endif
