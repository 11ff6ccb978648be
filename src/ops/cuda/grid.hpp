// What the kernels are written in. This is plain C++ with no LibTorch, so that nvcc compiles it in seconds
// and the tests run the very same source on the host. A kernel is a struct of its arguments, with
//
//   using Shared = ...;                                  a block's shared memory
//   int64_t blocks() const;
//   void operator()(Block block, Shared& shared) const;  the work of block number `block.index`
//
// `block.each(work)` runs work(thread) on kThreads threads and ends in a barrier. Code outside it is the same
// for all threads, and writes nothing.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define SCORCH_DEVICE __host__ __device__ __forceinline__
#else
#define SCORCH_DEVICE inline
#endif

namespace scorch::ops::cuda {

constexpr int kThreads = 256;

struct NothingShared {};

SCORCH_DEVICE int64_t parts(int64_t total, int64_t part) { return (total + part - 1) / part; }
SCORCH_DEVICE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

SCORCH_DEVICE float sigmoid(float z) {
#ifdef __CUDA_ARCH__
  return __fdividef(1.F, 1.F + __expf(-z));
#else
  return 1.F / (1.F + std::exp(-z));
#endif
}

/// The upper half of a float32.
struct Bf16 {
  uint16_t bits;
};

SCORCH_DEVICE float widened(float value) { return value; }
SCORCH_DEVICE float widened(uint8_t value) { return value; }
SCORCH_DEVICE float widened(Bf16 value) {
  const uint32_t bits = static_cast<uint32_t>(value.bits) << 16;
  float result = 0;
  memcpy(&result, &bits, sizeof(result));
  return result;
}

SCORCH_DEVICE void assign(float& to, float value) { to = value; }
SCORCH_DEVICE void assign(Bf16& to, float value) {
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  // To nearest, ties to even. Rounding a NaN's bits could carry into the sign, and leave a zero.
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  to.bits = static_cast<uint16_t>(is_nan ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/// N neighbours, which move to and from memory at once.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  using Element = T;
  static constexpr int kLanes = N;

  T lanes[N];

  SCORCH_DEVICE float operator[](int lane) const { return widened(lanes[lane]); }
};

/// The pack that starts at element `index`, which is a multiple of its lanes.
template <class P>
SCORCH_DEVICE P load(const void* array, int64_t index) {
  return *reinterpret_cast<const P*>(static_cast<const typename P::Element*>(array) + index);
}

template <class P>
SCORCH_DEVICE void store(void* array, int64_t index, const P& pack) {
  *reinterpret_cast<P*>(static_cast<typename P::Element*>(array) + index) = pack;
}

}  // namespace scorch::ops::cuda
