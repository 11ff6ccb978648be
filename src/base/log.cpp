#include "base/log.hpp"

namespace scorch {

spdlog::logger& logger() {
  static spdlog::logger instance("scorch");
  return instance;
}

}  // namespace scorch
