// Vector helpers, compiled once for each instruction set.
#if defined(SCORCH_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SCORCH_VECTORS_INL
#undef SCORCH_VECTORS_INL
#else
#define SCORCH_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <numbers>

#include "ops/cpu/images.hpp"

#define SCORCH_UNROLL _Pragma("GCC unroll 16")
#define SCORCH_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace scorch::ops::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, kMaxLanes>;
using Vec = hn::Vec<Floats>;
constexpr int64_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE Vec splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vec load(const float* from) { return hn::LoadU(Floats(), from); }

/// The intrinsic may write to any type, so after each the compiler would load every stride and pointer again.
HWY_INLINE void store(Vec value, float* to) {
  using Unaligned [[gnu::vector_size(sizeof(Vec)), gnu::aligned(4)]] = float;
  *reinterpret_cast<Unaligned*>(to) = value.raw;
}

/// Memory access to all lanes of a vector.
struct AllLanes {
  template <class Tag, class T>
  HWY_INLINE auto read(Tag tag, const T* from) const {
    return hn::LoadU(tag, from);
  }
  HWY_INLINE Vec read(const float* from) const { return load(from); }
  HWY_INLINE void write(Vec value, float* to) const { store(value, to); }
  HWY_INLINE Vec fill_rest(Vec value, Vec /*filler*/) const { return value; }
};

/// Memory access to the first lanes only; the others read as zero.
struct FirstLanes {
  size_t count;

  template <class Tag, class T>
  HWY_INLINE auto read(Tag tag, const T* from) const {
    return hn::LoadN(tag, from, count);
  }
  HWY_INLINE Vec read(const float* from) const { return hn::LoadN(Floats(), from, count); }
  HWY_INLINE void write(Vec value, float* to) const { hn::StoreN(value, Floats(), to, count); }
  HWY_INLINE Vec fill_rest(Vec value, Vec filler) const {
    return hn::IfThenElse(hn::FirstN(Floats(), count), value, filler);
  }
};

/// Calls body(i, lanes) for each vector of the range; the last may be partial.
template <class Body>
HWY_INLINE void for_vectors(int64_t begin, int64_t end, const Body& body) {
  int64_t i = begin;
  for (; i + kLanes <= end; i += kLanes) body(i, AllLanes{});
  if (i < end) body(i, FirstLanes{static_cast<size_t>(end - i)});
}

/// 2^t to a relative error of 3e-6. Far from 0 it is only very small or very large.
HWY_INLINE Vec power_of_two(Vec t) {
#if HWY_TARGET != HWY_AVX3
  t = hn::Min(hn::Max(t, splat(-60)), splat(60));
#endif
  const Vec whole = hn::Floor(t);
  const Vec f = t - whole;
  Vec p = hn::MulAdd(splat(1.35341679e-2F), f, splat(5.20114606e-2F));
  p = hn::MulAdd(p, f, splat(2.41442757e-1F));
  p = hn::MulAdd(p, f, splat(6.93003834e-1F));
  p = hn::MulAdd(p, f, splat(1.00000259F));
#if HWY_TARGET == HWY_AVX3
  return hn::MulByFloorPow2(p, t);  // one instruction here, and many elsewhere
#else
  const hn::RebindToSigned<Floats> integers;
  return hn::BitCast(Floats(),
                     hn::BitCast(integers, p) + hn::ShiftLeft<23>(hn::ConvertInRangeTo(integers, whole)));
#endif
}

HWY_INLINE Vec one_plus_exp_minus(Vec z) {
  return splat(1) + power_of_two(z * splat(-std::numbers::log2e_v<float>));
}
HWY_INLINE Vec silu(Vec z) { return z / one_plus_exp_minus(z); }

/// silu'(z) = s (1 + z (1 - s)), with s the sigmoid of z.
HWY_INLINE Vec silu_slope(Vec z) {
  const Vec s = splat(1) / one_plus_exp_minus(z);
  return hn::MulAdd(s, hn::NegMulAdd(z, s, z), s);
}

/// Zeroes the dropped ones among the values from element `index` on, and scales up the others.
template <class Lanes>
HWY_INLINE Vec dropped_out(Vec value, const Activation& activation, int64_t index, Lanes lanes) {
  if (activation.keep == nullptr) return value;
  const auto bytes = lanes.read(hn::Rebind<uint8_t, Floats>(), activation.keep + index);
  return value * hn::ConvertTo(Floats(), hn::PromoteTo(hn::RebindToSigned<Floats>(), bytes)) *
         splat(activation.keep_scale);
}

/// The activation of x, which stands at element `index` of its images.
template <class Lanes>
HWY_INLINE Vec activated(Vec x, Vec scale, Vec offset, const Activation& activation, int64_t index,
                         Lanes lanes) {
  const Vec z = hn::MulAdd(x, scale, offset);
  return dropped_out(activation.silu ? silu(z) : z, activation, index, lanes);
}

}  // namespace scorch::ops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
