#pragma once

#include <vips/vips8>

namespace scorch {

/// Starts libvips on the first call, with the loaders that it marks as untrusted blocked.
void start_vips();

}  // namespace scorch
