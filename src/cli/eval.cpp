#include "base/progress.hpp"
#include "base/text.hpp"
#include "cli/model_arguments.hpp"
#include "eval/evaluate.hpp"
#include "report/page.hpp"

namespace scorch {
namespace {

struct EvalCommand {
  static constexpr bool kSharesWork = true;

  ModelArguments given;
  fs::path data;
  fs::path data_labels;
  fs::path training_data;
  fs::path out;
  EvaluationConfig evaluation;

  void describe(Fields& fields) {
    given.describe(fields);
    fields.add("--data", data, "Real examples. Default for a run folder: its own data.");
    fields.add("--data-labels", data_labels, "A file with their classes, where --data does not hold them.");
    fields.add("--training-data", training_data,
               "Where to look for copies. Default: a run's own data, or --data.");
    fields.add("--out", out, "The folder for metrics.json, the pictures and report.html.").required();
    evaluation.describe(fields, /*as_options=*/true);
  }

  void run(const Context& context) const {
    require(given.labels.empty(), "--label: each sample takes the class of a real example; leave it out");
    const Stopwatch clock;
    const ModelJob job(given, context);
    fmt::print("{}", evaluate_to_folder(
                         out, job.model(), {given.model, data, data_labels, given.condition, training_data},
                         evaluation, {job.sampler_config(), job.seed(), given.guidance, job.batch()}));
    std::fflush(stdout);
    logger().info("The report is {} ({})", out / kReportFileName, duration_text(clock.seconds()));
  }
};

const Registered<EvalCommand> kEvalCommand("eval", "Measure a model against real data, and look for copies.");

}  // namespace
}  // namespace scorch
