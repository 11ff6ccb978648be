#pragma once

#include <c10/core/Device.h>

#include "base/json.hpp"

namespace scorch {

/// The hardware, and the versions of what runs on it.
Json machine_record(c10::Device device);

}  // namespace scorch
