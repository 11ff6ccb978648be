#include <csignal>

#include "base/progress.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "run/config.hpp"
#include "run/folder.hpp"
#include "run/run.hpp"
#include "run/world.hpp"

namespace scorch {
namespace {

struct TrainCommand {
  static constexpr bool kSharesWork = true;

  fs::path source;
  fs::path out;
  fs::path from;
  std::optional<int64_t> steps;

  void describe(Fields& fields) {
    fields
        .add("CONFIG", source, "A JSON config; or data, to train on with the defaults; or a run, to resume.")
        .required();
    fields.add("--out", out, "The run folder; one that exists is resumed. Default: runs/ and CONFIG's name.");
    fields.add("--from", from, "A model to fine-tune; short for --set train.from=PATH.");
    fields.add("--steps", steps, "Short for --set train.steps=N.").at_least(1);
  }

  Json config(const Context& context) const {
    const fs::path file = RunFiles{source}.is_run() ? RunFiles{source}.config() : source;
    const bool is_config = lower_case(file.extension().string()).starts_with(".json");
    Json given = is_config ? anchored(read_json(file), file.parent_path())
                           : Json{{"data", {{"path", source.string()}}}};
    blaming(file, [&] { check_type(given, {{"type", "object"}}, {}); });
    given = context.with_assignments(given);
    if (!from.empty()) given.merge_patch({{"train", {{"from", from.string()}}}});
    if (steps) given.merge_patch({{"train", {{"steps", *steps}}}});
    blaming(file, [&] { read_config<RunConfig>(given); });
    return anchored(given, ".");
  }

  fs::path folder() const {
    if (!out.empty()) return out;
    if (RunFiles{source}.is_run()) return source;
    const fs::path whole = (fs::absolute(source) / "").lexically_normal().parent_path();
    return "runs" / (fs::is_directory(whole) ? whole.filename() : whole.stem());
  }

  void run(const Context& context) const {
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file sizes then reads as a full disk
    const Stopwatch clock;
    const RunOutcome outcome = train_run(config(context), folder(), context.device);
    if (outcome.step < outcome.steps) {
      logger().warn("stopped and saved at step {} of {}; the same command resumes", outcome.step,
                    outcome.steps);
    } else {
      logger().info("trained to step {} ({}); for more samples: scorch sample {} --out samples.png",
                    outcome.step, duration_text(clock.seconds()), folder());
    }
    if (!outcome.picture.empty()) logger().info("the picture is {}", outcome.picture);
    if (outcome.signal == 0) return;
    // End as the signal would have, so that a script does not go on as if the run were complete.
    world().leave();
    if (world().count() == 1) std::raise(outcome.signal);
    std::_Exit(128 + outcome.signal);
  }
};

const Registered<TrainCommand> kTrainCommand("train", "Train a model, or resume a run.");

}  // namespace
}  // namespace scorch
