#include "fuzz.hpp"
#include "io/array_header.hpp"

// The first byte is the length of the data, and the rest is the header.
void scorch::fuzz(std::string_view bytes) {
  if (bytes.empty()) return;
  const int64_t length = static_cast<uint8_t>(bytes[0]);
  std::vector<int> uses(length);
  for (const auto& [name, array] : parse_safetensors_header(bytes.substr(1), length).tensors) {
    for (int64_t i = 0; i < array.bytes; ++i) ++uses.at(array.offset + i);
  }
  for (const int count : uses) expect(count == 1);
}
