#include "image/vips.hpp"

#include "base/error.hpp"

namespace scorch {

void start_vips() {
  [[maybe_unused]] static const bool kStarted = [] {
    g_log_set_handler(
        "VIPS", G_LOG_LEVEL_MASK, [](const char*, GLogLevelFlags, const char*, void*) {}, nullptr);
    if (VIPS_INIT("scorch") != 0) fail("cannot start libvips: {}", vips_error_buffer());
    vips_block_untrusted_set(TRUE);
    // For Scorch's own plots. Users' files go to the loaders of sources, never to those of buffers.
    vips_operation_block_set("VipsForeignLoadSvgBuffer", FALSE);
    vips_cache_set_max(0);    // no file is read twice
    vips_concurrency_set(1);  // threads work on different files instead
    return true;
  }();
}

}  // namespace scorch
