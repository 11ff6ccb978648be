#pragma once

#include "base/json.hpp"

namespace scorch {

/// The key by which Scorch knows the JSON files of its evaluations and experiments.
inline constexpr const char* kVersionField = "scorch_version";

/// Refuses a `folder` in which writing `names` would lose a file, or change a folder of `data`. The first
/// name is a JSON file: if an earlier command wrote it, all of the names are free to be replaced.
void check_output_folder(const fs::path& folder, const std::vector<std::string>& names,
                         const std::vector<fs::path>& data);

}  // namespace scorch
