#pragma once

#include <ATen/core/Tensor.h>

#include "base/files.hpp"
#include "io/array_header.hpp"

namespace scorch {

/// LibTorch's name for each of kElements.
inline constexpr std::array<at::ScalarType, kElements.size()> kScalarTypes{
    at::kFloat, at::kDouble, at::kHalf,   at::kBFloat16, at::kChar,   at::kShort, at::kInt,
    at::kLong,  at::kByte,   at::kUInt16, at::kUInt32,   at::kUInt64, at::kBool};

/// The memory of a contiguous CPU tensor.
inline std::string_view bytes_of(const at::Tensor& tensor) {
  return {static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes()};
}

/// A read-only tensor over part of a mapped file, which it keeps mapped.
at::Tensor view_of(const MappedFile& file, int64_t offset, at::IntArrayRef shape, at::ScalarType type);

}  // namespace scorch
