#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fmt/std.h>

#include <utility>

#include "scorch/error.hpp"

namespace scorch {

/// Refuses bad input. A message reads "<file or key>: <cause>; <remedy>".
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) refuse(message, std::forward<Args>(args)...);
}

/// Reports a failure that is not the input's fault.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

/// Runs `work`, and puts `source` (a file's name, say) before the message of any refusal.
template <class Source, class Work>
decltype(auto) blaming(const Source& source, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const InputError& error) {
    refuse("{}: {}", source, error.what());
  }
}

}  // namespace scorch
