// NPY and IDX, plain and gzipped.
#include "fuzz.hpp"
#include "io/array_header.hpp"

void scorch::fuzz(std::string_view bytes) {
  const std::string unpacked = is_gzip(bytes) ? unpack_array(bytes) : std::string(bytes);
  const ArrayHeader array = parse_array(unpacked);
  int64_t needed = kElements.at(array.element).bytes;
  for (const int64_t length : array.shape) needed *= length;
  expect(array.offset > 0 && array.offset + needed == std::ssize(unpacked));
}
