// `scorch eval`, after its arguments are read.
#pragma once

#include "eval/evaluator.hpp"

namespace scorch {

/// Takes every metric that applies, and writes metrics.json, samples.png, copies.png and report.html into
/// `folder`. Gives the table as Markdown, on the first rank.
std::string evaluate_to_folder(const fs::path& folder, const Model& model, const RealDataPaths& paths,
                               const EvaluationConfig& config, const Drawing& drawing);

}  // namespace scorch
