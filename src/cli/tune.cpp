#include "sample/tune.hpp"

#include "base/progress.hpp"
#include "base/text.hpp"
#include "cli/problem.hpp"
#include "data/output.hpp"

namespace scorch {
namespace {

/// The multistep solvers, which are the best in few calls, on the grids that suit few calls.
Accuracy best_stock_solver(const Reference& reference, int64_t calls) {
  Accuracy best{.error = HUGE_VAL};
  for (const GridType grid :
       {GridType::kBalanced, GridType::kKarras, GridType::kTrailing, GridType::kLinspace}) {
    for (const SamplerType type :
         {SamplerType::kDpmSolver, SamplerType::kDpmSolverPp, SamplerType::kUnipc, SamplerType::kIpndm}) {
      const Accuracy result = reference.judge({.type = type, .steps = calls, .grid = grid, .clip = 0});
      if (result.error < best.error) best = result;
    }
  }
  return best;
}

struct TuneCommand {
  ModelArguments given;
  fs::path out;
  TuneOptions options;
  std::optional<int64_t> iterations;
  std::optional<int64_t> count;

  void describe(Fields& fields) {
    given.describe(fields);
    fields.add("--nfe", options.calls, "The network calls that a sample may cost; guidance doubles them.")
        .between(1, 64)
        .required();
    fields.add("--out", out, "A .json sampler config, for `sample --config`.").required();
    fields.add("--iterations", iterations, "Steps of the optimiser. Unset: 200 for images, 1000 for vectors.")
        .between(1, 1e6);
    fields.add("--rate", options.rate, "The size of its steps.").above(0).at_most(1);
    fields
        .add("--count", count,
             "Unseen noises on which the result is judged. Unset: 48 for images, 4096 for vectors.")
        .between(1, 1e6);
  }

  SamplerConfig fitted_solver(const Model& model, const Problem& problem, int64_t first) const {
    TuneOptions tuning = options;
    tuning.iterations = iterations.value_or(problem.is_image() ? 200 : 1000);
    // Gradients keep the activations of every call.
    tuning.batch =
        std::clamp<int64_t>(model.default_batch(given.guidance) / 4, 1, problem.is_image() ? 16 : 256);
    const int64_t noises = tuning.batch * std::min<int64_t>((tuning.iterations + 2) / 3, 64);
    logger().info("Solving the ODE from {} other noises, to fit to", noises);
    const Reference training(problem, first, noises, {.steps = std::max<int64_t>(40, 5 * tuning.calls)});
    ProgressBar bar("Fitting", tuning.iterations);
    tuning.progress = [&](int64_t done, double error) {
      bar.update(done, fmt::format("error {:.3g}", error));
    };
    return tune(problem, training, tuning);
  }

  void run(const Context& context) const {
    require(lower_case(out.extension().string()) == ".json" && !fs::is_directory(out),
            "--out: {} must be a file that ends in .json", out);
    require(!given.sampler && !given.steps,
            "--sampler and --steps: tuning makes its own sampler; give the budget with --nfe");
    protect_inputs(out, {fs::is_directory(given.model) ? fs::path() : given.model, given.config});
    require(!fs::exists(out) || (read_json(out).size() == 1 && read_json(out).contains("sampler")),
            "--out: {} holds more than a sampler; choose another name", out);
    const ModelJob job(given, context);
    const Stopwatch clock;
    const Problem problem = problem_of(job);
    const Reference unseen = converged_reference(problem, count);
    const Accuracy fitted = unseen.judge(fitted_solver(job.model(), problem, unseen.noise().size(0)));
    const Accuracy stock = best_stock_solver(unseen, options.calls);
    logger().info(
        "RMS error on {} unseen noises, in {} network calls: fitted {:.3g}, best stock solver {:.3g} ({}, {} "
        "grid)",
        unseen.noise().size(0), fitted.network_calls, fitted.error, stock.error, name_of(stock.sampler.type),
        name_of(std::get<GridType>(*stock.sampler.grid)));

    const bool gained = fitted.error <= stock.error;
    if (!gained)
      logger().warn("The fit did no better, so the stock solver is written; more --iterations may help");
    const Json all = write_config(gained ? fitted.sampler : stock.sampler);
    Json section = Json::object();
    for (const char* key :
         gained ? std::vector{"type", "clip", "fit"} : std::vector{"type", "clip", "steps", "grid"})
      section[key] = all[key];
    write_json(out, {{"sampler", section}});
    logger().info("Wrote {} in {}; give it to `scorch sample --config`", out, duration_text(clock.seconds()));
  }
};

const Registered<TuneCommand> kTuneCommand("tune",
                                           "Fit a solver to one model, for a budget of network calls.");

}  // namespace
}  // namespace scorch
