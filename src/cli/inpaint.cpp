#include "sample/inpaint.hpp"

#include <ATen/ATen.h>

#include "base/progress.hpp"
#include "cli/model_arguments.hpp"
#include "data/output.hpp"

namespace scorch {
namespace {

/// Fills the blanks of prepared `rows`, and returns the network calls. Whole rows cost nothing.
int64_t fill_blanks(const ModelJob& job, const Sampler& sampler, const InpaintOptions& inpainting,
                    Batch& rows, int64_t first) {
  rows.x = rows.x.clone();
  const at::Tensor has_blank = rows.x.flatten(1).isnan().any(1).cpu();
  const std::span<const bool> incomplete(has_blank.const_data_ptr<bool>(), has_blank.size(0));
  int64_t calls = 0;
  for (auto begin = std::ranges::find(incomplete, true); begin != incomplete.end();) {
    const auto end = std::find(begin, incomplete.end(), false);
    const int64_t offset = begin - incomplete.begin();
    const auto for_particles = [&](const at::Tensor& all) {
      return all.defined() ? all.narrow(0, offset, end - begin).repeat_interleave(inpainting.particles, 0)
                           : all;
    };
    const DenoiserPtr denoiser =
        job.denoiser({for_particles(rows.x), for_particles(rows.labels), for_particles(rows.condition)});
    const at::Tensor stretch = rows.x.narrow(0, offset, end - begin);
    const Samples filled =
        inpaint(*denoiser, sampler, stretch, inpainting, {.seed = job.seed(), .first = first + offset});
    stretch.copy_(filled.x);
    calls = filled.network_calls;
    begin = std::find(end, incomplete.end(), true);
  }
  return calls;
}

struct InpaintCommand {
  ModelArguments given;
  fs::path data;
  fs::path mask;
  fs::path out;
  int64_t draws = 1;
  std::optional<int64_t> particles;
  std::optional<int64_t> repeats;

  void describe(Fields& fields) {
    given.describe(fields);
    fields.add("--data", data, "The images, or the rows with blank cells.").required();
    fields.add("--mask", mask,
               "White where to paint, black where to keep: one mask for all samples, or one for each.");
    fields.add("--out", out, "A .png grid, a folder of images, a .csv or an .npy file.").required();
    fields.add("--draws", draws, "How many completions each sample gets.").between(1, 1e7);
    fields
        .add("--particles", particles,
             "Candidates weighed for each completion. Unset: 128 for vectors, 1 for images.")
        .between(1, 65536);
    fields.add("--repeats", repeats, "How often each step is taken. Unset: 1 for vectors, 4 for images.")
        .between(1, 1000);
  }

  Sampler sampler_for(const ModelJob& job) const {
    SamplerConfig config = job.sampler_config();
    if (config.type != SamplerType::kDdpm)
      logger().warn("Inpainting always takes ddpm's steps; --steps sets their number");
    config.type = SamplerType::kDdpm;
    if (!config.clip) config.clip = job.model().config().sampler.clip;
    config.steps = config.steps.value_or(job.format().sample.is_image() ? 50 : 200);
    return job.model().sampler(config);
  }

  void run(const Context& context) const {
    protect_inputs(out, {data, mask, given.condition, given.config});
    const ModelJob job(given, context, SamplerConfig{.type = SamplerType::kDdpm});
    const bool images = job.format().sample.is_image();
    require(!images || !mask.empty(), "--mask: images need one; give a picture that is white where to paint");
    const Dataset examples = Dataset::samples(data, job.format(), Blanks::kAllowed);
    const auto masks = mask.empty() ? std::nullopt : std::optional(Dataset::masks(mask, job.format()));
    require(!masks || masks->size() == 1 || masks->size() == examples.size(),
            "{}: there are {} masks for {} samples; give one for all, or one for each", mask,
            masks ? masks->size() : 0, examples.size());

    const Sampler sampler = sampler_for(job);
    const InpaintOptions inpainting{particles.value_or(images ? 1 : 128), repeats.value_or(images ? 4 : 1)};
    const int64_t total = examples.size() * draws;
    const int64_t batch = std::max<int64_t>(job.batch() / inpainting.particles, 1);
    const auto writer = SampleWriter::open(out, job.format(), total);
    int64_t calls = 0;
    {
      ProgressBar bar("Inpainting", total);
      for (int64_t first = 0; first < total; first += batch) {
        const int64_t count = std::min(batch, total - first);
        const at::Tensor positions = at::arange(first, first + count, at::kLong).floor_divide(draws);
        Batch rows = examples.rows(positions);
        if (masks) {
          const at::Tensor painted = masks->rows(positions.remainder(masks->size())).x > 0;
          rows.x = rows.x.masked_fill(painted, NAN);
          if (rows.given_x.defined()) rows.given_x = rows.given_x.masked_fill(painted, NAN);
        }
        rows = job.prepared(std::move(rows), first, count, draws);
        calls = std::max(calls, fill_blanks(job, sampler, inpainting, rows, first));
        writer->write(rows);
        bar.update(first + count);
      }
    }
    writer->finish();
    if (calls == 0) logger().warn("Nothing was blank or masked, so the data came back as it was");
    logger().info("Completed {} samples, in {} network calls each: {}", total, calls, out);
  }
};

const Registered<InpaintCommand> kInpaintCommand(
    "inpaint", "Fill in the masked parts of images, or the blank cells of rows.");

}  // namespace
}  // namespace scorch
