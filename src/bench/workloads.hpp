#pragma once

#include "base/config.hpp"

namespace scorch {

struct Workload {
  std::string name;
  std::vector<int64_t> shape;  ///< of one sample
  Json network;                ///< the config's "network" section
  int64_t cpu_batch = 1;
  int64_t gpu_batch = 1;
};

/// The standard four, then shapes that suit neither the vector width nor the tile size.
const std::vector<Workload>& workloads();

const Workload& find_workload(const std::string& name);

}  // namespace scorch
