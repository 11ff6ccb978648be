#pragma once

#include <spdlog/logger.h>

#include "base/error.hpp"

namespace scorch {

/// Scorch's own logger. It is in no registry and has no sink until the program gives it one, so the
/// library is silent and leaves its host's logging alone.
spdlog::logger& logger();

}  // namespace scorch
