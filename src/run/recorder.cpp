#include "run/recorder.hpp"

#include <c10/util/ScopeExit.h>

#include "base/log.hpp"

namespace scorch {
namespace {

/// Until the result is destroyed, the network holds the averaged weights.
[[nodiscard]] auto averaged(Trainer& trainer) {
  trainer.swap_averages();
  return c10::make_scope_exit([&trainer] { trainer.swap_averages(); });
}

}  // namespace

Recorder::Recorder(RunFiles files, const RunSetup& setup, Trainer& trainer)
    : files_(std::move(files)),
      setup_(setup),
      trainer_(trainer),
      sums_(setup.record.sums),
      bar_("training", steps(), step()),
      saved_step_(step()) {
  AtomicFile::remove_leftovers(files_.folder);
  if (fs::exists(files_.samples())) AtomicFile::remove_leftovers(files_.samples());
  if (!files_.is_run()) write_checkpoint();
  write_json(files_.config(), write_config(setup_.config));
  if (step() > 0) write_model();
  metrics_.emplace(files_.metrics(), step());
  if (step() < steps() && fs::exists(files_.final_picture())) {
    fs::rename(files_.final_picture(), files_.picture(step()));
  }
}

Recorder::~Recorder() {
  if (step() > 0) return;
  std::error_code ignored;
  for (const fs::path& file : {files_.metrics(), files_.config(), files_.checkpoint()})
    fs::remove(file, ignored);
}

void Recorder::record(const StepReport& report) {
  const TrainSection& train = setup_.config.train;
  if (report.skipped) logger().warn("step {} was skipped: its loss or gradient is not finite", step());
  sums_.add(report);
  const bool last = step() == steps();
  const bool looks = *train.sample_every > 0 && step() % *train.sample_every == 0;

  if (step() % train.log_every == 0 || looks || last) {
    Json line = std::exchange(sums_, {}).means();
    line.update(
        {{"step", step()}, {"rate", report.rate}, {"seconds", setup_.record.seconds + clock_.seconds()}});
    if (const auto loss = looks || last ? held_out_loss() : std::nullopt) line["held_out_loss"] = *loss;
    metrics_->append(line);
    if (line["loss"].is_number()) bar_note_ = fmt::format("loss {:.4g}", line["loss"].get<double>());
  }
  if (looks && !last) {
    try {
      draw(PictureKind::kPreview);
    } catch (const Error& error) {
      logger().warn("no picture at step {}: {}", step(), error.what());
    }
  }
  // Weights that have just given a bad step may be ruined, and must not replace good ones.
  if (!report.skipped && checkpoint_is_due()) save();
  if (clock_.seconds() > report_due_at_) write_report(RunState::kTraining);
  bar_.update(step(), bar_note_);
}

bool Recorder::checkpoint_is_due() const {
  const std::optional<int64_t>& every = setup_.config.train.checkpoint_every;
  return every ? step() / *every > saved_step_ / *every : clock_.seconds() > save_due_at_;
}

void Recorder::save() {
  if (saved_step_ == step()) return;
  const Stopwatch saving;
  metrics_->flush();
  write_checkpoint();
  write_model();
  saved_step_ = step();
  save_due_at_ = clock_.seconds() + std::max(60.0, 50 * saving.seconds());
}

void Recorder::write_checkpoint() {
  RunRecord record = setup_.record;
  record.counts = trainer_.counts();
  record.sums = sums_;
  record.seconds += clock_.seconds();
  save_checkpoint(files_.checkpoint(), {record, to_metadata(setup_.model), trainer_.state()});
}

void Recorder::write_model() {
  const auto restore = averaged(trainer_);
  save_model(files_.model(), setup_.model, {{"step", step()}, {"steps", steps()}});
}

int64_t Recorder::pass_size() const {
  const TrainConfig& recipe = setup_.config.train.recipe;
  return std::min(*recipe.batch, recipe.micro_batch.value_or(*recipe.batch));
}

std::optional<double> Recorder::held_out_loss() {
  const Dataset unseen = setup_.data.held_out();
  if (unseen.size() == 0) return std::nullopt;
  const auto restore = averaged(trainer_);
  // The count depends on the data alone, so that runs compare. A small set is reused, with new noise.
  const Signal& signal = setup_.model.format().sample;
  const int64_t count = signal.is_image()
                            ? std::clamp<int64_t>((1 << 18) / (signal.shape[1] * signal.shape[2]), 16, 256)
                            : 8192;
  return trainer_.measure(unseen.training_batch(0, 0, count));
}

fs::path Recorder::draw(PictureKind kind) {
  const auto restore = averaged(trainer_);
  fs::path path = kind == PictureKind::kFinal ? files_.final_picture() : files_.picture(step());
  draw_picture(path, setup_.model, setup_.data, kind, pass_size());
  return path;
}

void Recorder::write_report(RunState state) {
  const Stopwatch writing;
  try {
    const RunView view{
        state, step(), steps(), write_config(setup_.config), files_.metrics(), files_.pictures(step())};
    const auto write = [&] { write_run_report(files_.folder, view, setup_.model, setup_.data); };
    if (state == RunState::kResting) {
      const auto restore = averaged(trainer_);
      write();
    } else {
      write();
    }
  } catch (const Error& error) {
    logger().warn("no report at step {}: {}", step(), error.what());
  }
  report_due_at_ = clock_.seconds() + std::max(10.0, 100 * writing.seconds());
}

}  // namespace scorch
