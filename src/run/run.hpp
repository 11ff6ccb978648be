#pragma once

#include <c10/core/Device.h>

#include "base/json.hpp"

namespace scorch {

struct RunOutcome {
  int64_t step = 0;   ///< how far the run has come
  int64_t steps = 0;  ///< how far it is to go
  int signal = 0;     ///< the signal that stopped it, if one did
  fs::path picture;   ///< empty after a signal, and on every rank but the first
};

/// Trains in `folder` by the config `given`, whose paths are absolute: from the start, or from the folder's
/// checkpoint. Returns once the state is saved: at the last step, at the time limit, or on a signal. Under a
/// launcher, every rank calls this.
RunOutcome train_run(const Json& given, const fs::path& folder, c10::Device device);

}  // namespace scorch
