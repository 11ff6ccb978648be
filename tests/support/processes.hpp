#pragma once

#include "process/process.hpp"

namespace scorch {

/// One config of every kind of process that keeps some signal to the end.
inline constexpr std::array kEveryProcess{
    R"({"type": "vp"})",
    R"({"type": "vp", "schedule": "cosine"})",
    R"({"type": "sub-vp"})",
    R"({"type": "ve"})",
    R"({"type": "edm"})",
    R"({"type": "flow"})",
    R"({"type": "linear", "F": {"type": "polynomial", "coefficients": [-0.5, -4]}, "u": 3, "g": {"type": "exponential"}})",
    R"({"type": "discrete"})",
    R"({"type": "discrete", "schedule": "cosine"})",
};

inline constexpr std::array kZeroSnrProcesses{
    R"({"type": "flow", "t_max": 1})",
    R"({"type": "vp", "schedule": "cosine", "t_max": 1})",
    R"({"type": "discrete", "zero_terminal_snr": true})",
};

inline ProcessConfig process_config(std::string_view json) {
  return read_config<ProcessConfig>(parse_json(json), {"process"});
}

inline ProcessPtr process_from(std::string_view json, const DataScale& data = {1}) {
  return make_process(process_config(json), data);
}

}  // namespace scorch
