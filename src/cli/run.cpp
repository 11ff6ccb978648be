#include "base/progress.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "eval/experiment.hpp"
#include "report/page.hpp"

namespace scorch {
namespace {

struct RunCommand {
  static constexpr bool kSharesWork = true;

  fs::path source;
  fs::path out;

  void describe(Fields& fields) {
    fields
        .add("EXPERIMENT", source,
             "A JSON file with the data, variants, seeds, samplers, budgets and metrics.")
        .required();
    fields.add("--out", out, "The folder for runs, tables, plots and the report; one that exists is resumed.")
        .required();
  }

  void run(const Context& context) const {
    const Stopwatch clock;
    const Json file = anchored_experiment(read_json(source), source.parent_path());
    const ExperimentOutcome outcome =
        run_experiment(anchored_experiment(context.with_assignments(file), "."), source, out, context.device);
    fmt::print("{}", outcome.markdown);
    std::fflush(stdout);
    logger().info("The report is {} ({})", out / kReportFileName, duration_text(clock.seconds()));
    if (!outcome.misses.empty())
      fail("the results miss what {} expects:\n  {}", source, fmt::join(outcome.misses, "\n  "));
  }
};

const Registered<RunCommand> kRunCommand("run", "Run a whole experiment from one file, or resume it.");

}  // namespace
}  // namespace scorch
