// A reader may refuse its input. Any other exception, and whatever a sanitizer sees, is a fault.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "scorch/error.hpp"

namespace scorch {

void fuzz(std::string_view bytes);

inline void expect(bool holds) {
  if (!holds) std::abort();
}

}  // namespace scorch

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls this name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    scorch::fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const scorch::InputError&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}
