#include "cli/command.hpp"

namespace scorch {

Json Context::with_assignments(Json config) const {
  for (const std::string& assignment : assignments) assign(config, assignment);
  return config;
}

std::vector<Command>& commands() {
  static std::vector<Command> all;
  return all;
}

}  // namespace scorch
