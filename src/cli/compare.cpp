#include "cli/problem.hpp"
#include "image/plot.hpp"
#include "io/csv_writer.hpp"

namespace scorch {
namespace {

void write_errors(const fs::path& folder, const std::vector<Accuracy>& results, const std::string& title) {
  CsvWriter table(folder / "errors.csv", {"sampler", "steps", "network_calls", "error"});
  Plot plot{.title = title,
            .x_label = "network calls",
            .y_label = "RMS error against the converged ODE",
            .log_x = true,
            .log_y = true};
  for (const Accuracy& result : results) {
    const std::string name = name_of(result.sampler.type);
    table.add(name).add(*result.sampler.steps).add(result.network_calls).add(result.error);
    auto series = std::ranges::find(plot.series, name, &Series::label);
    if (series == plot.series.end())
      series = plot.series.insert(series, {.label = name, .mark = Mark::kLineAndPoints});
    series->x.push_back(result.network_calls);
    series->y.push_back(result.error);
  }
  save_plot(folder / "errors.png", {plot});
  table.finish();
}

struct CompareCommand {
  ModelArguments given;
  fs::path out;
  std::vector<int64_t> budgets{5, 10, 20, 40};
  std::optional<int64_t> count;

  void describe(Fields& fields) {
    given.describe(fields);
    fields.add("--out", out, "The folder for errors.png and errors.csv.").required();
    fields.add("--nfe", budgets, "A budget of network calls; repeat it for several.").between(1, 1e5);
    fields.add("--count", count, "Noises to compare on. Unset: 48 for images, 4096 for vectors.")
        .between(1, 1e6);
  }

  void run(const Context& context) const {
    require(!fs::exists(out) || fs::is_directory(out), "--out: {} is a file; name a folder", out);
    require(!given.sampler && !given.steps,
            "--sampler and --steps: every ODE solver is compared; give the budgets with --nfe");
    const ModelJob job(given, context, SamplerConfig{});
    const Reference reference = converged_reference(problem_of(job), count);
    std::vector<int64_t> rising = budgets;
    std::ranges::sort(rising);
    std::vector<Accuracy> results;
    for (const int64_t calls : rising) {
      std::vector<std::string> errors;
      for (const SamplerConfig& solver : solvers_within(calls, job.sampler_config())) {
        results.push_back(reference.judge(solver));
        errors.push_back(fmt::format("{} {:.3g}", name_of(solver.type), results.back().error));
      }
      logger().info("{} calls: {}", calls, fmt::join(errors, ", "));
    }
    write_errors(out, results, job.format().summary());
    logger().info("The plot is {}", out / "errors.png");
  }
};

const Registered<CompareCommand> kCompareCommand(
    "compare", "Plot each ODE solver's error against its network calls, on one model.");

}  // namespace
}  // namespace scorch
