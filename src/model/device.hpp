#pragma once

#include <c10/core/Device.h>

#include <string_view>

namespace scorch {

/// The device that "auto", "cpu", "cuda" or "cuda:N" names. Refuses one that this machine lacks.
c10::Device find_device(std::string_view name);

}  // namespace scorch
