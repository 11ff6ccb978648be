#include <ATen/ATen.h>

#include "base/progress.hpp"
#include "base/text.hpp"
#include "cli/model_arguments.hpp"
#include "data/output.hpp"
#include "io/npy.hpp"
#include "ops/noise.hpp"
#include "run/shared_work.hpp"
#include "run/world.hpp"

namespace scorch {
namespace {

struct SampleCommand {
  static constexpr bool kSharesWork = true;

  ModelArguments given;
  fs::path out;
  std::optional<int64_t> count;
  int64_t draws = 1;
  fs::path noise;
  fs::path init;
  std::optional<double> strength;
  fs::path interpolate;

  void describe(Fields& fields) {
    given.describe(fields);
    fields.add("--out", out, "F.png (a grid or a plot), F.npy, F.csv, or a folder for numbered PNGs.")
        .required();
    fields
        .add("--count", count,
             "Samples in all. Default: one for each noise, condition or --init example; else 64 images or "
             "1000 "
             "vectors.")
        .between(1, 1e12);
    fields.add("--draws", draws, "Samples in a row for each condition or --init example.").between(1, 1e9);
    fields.add("--noise", noise, "An NPY file of standard normal noise to start from, as `encode` writes.");
    fields.add("--init", init, "Examples to vary: each is noised, then denoised.");
    fields.add("--strength", strength, "The share of the steps that --init takes. Default: 0.5.")
        .above(0)
        .at_most(1);
    fields.add("--interpolate", interpolate, "Two examples; the samples lead from the first to the second.");
  }

  void validate(const Place& /*place*/) const {
    require(!strength || !init.empty(), "--strength: it needs --init; give that, or leave it out");
    require(draws == 1 || !init.empty() || !given.condition.empty(),
            "--draws: it needs --condition or --init; for a number of samples give --count");
    require(interpolate.empty() || (init.empty() && noise.empty()),
            "--interpolate: it makes its own noise; leave out --init and --noise");
  }

  at::Tensor given_noise(const Signal& signal) const {
    const at::Tensor values = map_array(noise);
    require(values.dim() > 1 && values.size(0) > 0 && values.sizes().slice(1).vec() == signal.shape,
            "{}: its shape is ({}); this model needs (N, {})", noise, fmt::join(values.sizes(), ", "),
            fmt::join(signal.shape, ", "));
    require(values.is_floating_point(), "{}: it holds whole numbers; give standard normal noise", noise);
    require(count.value_or(0) <= values.size(0), "--count: {} has noise for {} samples; ask for no more",
            noise, values.size(0));
    return values;
  }

  /// The noises of the two examples to interpolate between.
  at::Tensor end_noises(const ModelJob& job, const Sampler& sampler) const {
    require(sampler.config().deterministic(),
            "--interpolate: {} adds noise of its own; choose a deterministic sampler, such as ddim",
            name_of(sampler.config().type));
    const Dataset ends = Dataset::samples(interpolate, job.format());
    require(ends.size() == 2, "{}: it holds {} examples; give exactly two", interpolate, ends.size());
    Batch rows = ends.rows(0, 2);
    rows.labels = at::Tensor();  // one class must serve the whole way
    rows = job.prepared(rows, 0, 2);
    return sampler.encoder().encode(*job.denoiser(rows), rows.x).x;
  }

  void run(const Context& context) const {
    const ModelJob job(given, context);
    const Signal& signal = job.format().sample;
    const Sampler sampler = job.sampler();
    protect_inputs(out, {given.condition, noise, init, interpolate});

    std::optional<Dataset> starts;
    if (!init.empty()) starts = Dataset::samples(init, job.format());
    at::Tensor noises = noise.empty() ? at::Tensor() : given_noise(signal);
    int64_t total = signal.is_image() ? 64 : 1000;
    if (job.conditions()) total = job.conditions()->size() * draws;
    if (starts) total = starts->size() * draws;
    if (noises.defined()) total = noises.size(0);
    if (!interpolate.empty()) total = 8;
    total = count.value_or(total);

    const auto writer = world().leads() ? SampleWriter::open(out, job.format(), total) : nullptr;
    const Stopwatch clock;
    if (!interpolate.empty()) {
      require(total >= 2, "--count: an interpolation has at least its two ends; raise it");
      const at::Tensor ends = end_noises(job, sampler);
      noises = interpolate_noise(ends[0], ends[1], total);
    }

    std::optional<ProgressBar> bar(std::in_place, "Sampling",
                                   round_count(total, job.batch()) * sampler.steps());
    int64_t round = 0;
    const auto draw = [&](Share share) -> BatchResults {
      const auto [first, size] = share;
      Batch rows;
      if (starts)
        rows = starts->rows(at::arange(first, first + size).floor_divide(draws).remainder(starts->size()));
      rows = job.prepared(rows, first, size, draws);
      if (!rows.labels.defined() && given.guidance != 0 && interpolate.empty()) {
        rows.labels = job.model().spread_labels(first, size);
      }
      const auto options = at::device(context.device).dtype(at::kFloat);
      const at::Tensor start =
          noises.defined()
              ? noises.narrow(0, first, size).to(options, false, true, at::MemoryFormat::Contiguous)
              : ops::normal({job.seed(), Stream::kPrior}, first, signal.batch_shape(size), options);
      require(!noises.defined() || start.isfinite().all().item<bool>(),
              "{}: it holds NaN or infinity; give standard normal noise", noise);
      const RunOptions run{.seed = job.seed(), .first = first, .progress = [&](int64_t done, int64_t steps) {
                             bar->update(round * sampler.steps() + done * sampler.steps() / steps);
                           }};
      const DenoiserPtr denoiser = job.denoiser(rows);
      const Samples samples = starts ? sampler.edit(*denoiser, rows.x, start, strength.value_or(0.5), run)
                                     : sampler.sample(*denoiser, start, run);
      ++round;
      return {samples.x, rows.labels, rows.condition, rows.given_condition,
              at::tensor(samples.network_calls)};
    };
    int64_t calls = 0;
    share_batches(total, job.batch(), draw, [&](const BatchResults& drawn) {
      writer->write({.x = drawn[0], .labels = drawn[1], .condition = drawn[2], .given_condition = drawn[3]});
      calls = std::max(calls, drawn[4].item<int64_t>());
    });
    bar.reset();
    if (!writer) return;
    writer->finish();
    logger().info("Wrote {} samples to {} ({}, {} network calls, seed {}, {})", total, out,
                  name_of(sampler.config().type), calls, job.seed(), duration_text(clock.seconds()));
  }
};

const Registered<SampleCommand> kSampleCommand("sample", "Draw samples from a model.");

}  // namespace
}  // namespace scorch
