// Between tensors and the raw memory that the CPU kernels see.
#pragma once

#include <ATen/core/Tensor.h>

#include "ops/cpu/images.hpp"
#include "ops/cpu/product.hpp"

namespace scorch::ops {

/// An uninitialised CPU tensor in reused memory.
at::Tensor pooled(at::IntArrayRef shape, at::ScalarType type = at::kFloat);

/// The tensor itself if it is undefined or contiguous, else a contiguous copy.
inline at::Tensor dense_or_none(const at::Tensor& x) { return x.defined() ? x.contiguous() : x; }

/// Null for an undefined tensor.
inline float* floats(const at::Tensor& x) { return x.defined() ? x.data_ptr<float>() : nullptr; }

inline std::array<cpu::ChannelPart, 2> parts_of(const at::Tensor& first, const at::Tensor& second = {}) {
  return {{{floats(first), first.size(-1), 0},
           {floats(second), second.defined() ? second.size(-1) : 0, first.size(-1)}}};
}

inline cpu::Images images_of(const at::Tensor& first, const at::Tensor& second = {}) {
  return {first.size(0), first.size(1), first.size(2), parts_of(first, second)};
}

/// [..., columns] as a matrix.
inline cpu::Output matrix_of(const at::Tensor& x) { return {floats(x), x.defined() ? x.size(-1) : 0}; }

/// [N, C], or [1, C] or [C] as the same row for every sample.
inline cpu::Input per_sample(const at::Tensor& x) {
  return {floats(x), x.defined() && x.numel() > x.size(-1) ? x.size(-1) : 0};
}

/// Sums [N, C] down to the shape of a tensor that `per_sample` spread out.
at::Tensor sum_like(const at::Tensor& rows, at::IntArrayRef shape);

}  // namespace scorch::ops
