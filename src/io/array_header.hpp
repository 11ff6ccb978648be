// The headers of NPY, IDX and safetensors files. No LibTorch here, so that the fuzzers build quickly.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace scorch {

inline constexpr size_t kMaxAxes = 16;
inline constexpr int64_t kMaxArrayBytes = int64_t{1} << 42;
inline constexpr int64_t kMaxUnpackedBytes = int64_t{1} << 30;
inline constexpr int64_t kMaxSafetensorsBytes = int64_t{1} << 35;
inline constexpr size_t kMaxNpyHeaderBytes = 1 << 16;

/// A type of element, as each format spells it.
struct Element {
  std::string_view safetensors;
  std::string_view npy;
  int idx;
  int64_t bytes;
};

inline constexpr std::array<Element, 13> kElements{{
    {"F32", "f4", 0x0D, 4},
    {"F64", "f8", 0x0E, 8},
    {"F16", "f2", -1, 2},
    {"BF16", "", -1, 2},
    {"I8", "i1", 0x09, 1},
    {"I16", "i2", 0x0B, 2},
    {"I32", "i4", 0x0C, 4},
    {"I64", "i8", -1, 8},
    {"U8", "u1", 0x08, 1},
    {"U16", "u2", -1, 2},
    {"U32", "u4", -1, 4},
    {"U64", "u8", -1, 8},
    {"BOOL", "b1", -1, 1},
}};

/// Where an array lies in its file, and how.
struct ArrayHeader {
  size_t element = 0;  ///< an index into kElements
  std::vector<int64_t> shape;
  int64_t offset = 0;
  int64_t bytes = 0;
  bool big_endian = false;
  bool fortran_order = false;
};

/// The header of an NPY or IDX file, from bytes that begin it.
ArrayHeader parse_array_header(std::string_view start);
/// The same, checked against the length of the whole file.
ArrayHeader parse_array(std::string_view file);

bool is_gzip(std::string_view file);
/// Unpacks a gzipped NPY or IDX file, and never more than its header calls for.
std::string unpack_array(std::string_view packed);

struct SafetensorsHeader {
  std::map<std::string, ArrayHeader> tensors;  ///< offsets count from the end of the header
  std::map<std::string, std::string> metadata;
};

/// Parses the JSON part, and checks that the tensors tile the `data_bytes` after it exactly.
SafetensorsHeader parse_safetensors_header(std::string_view json, int64_t data_bytes);

}  // namespace scorch
