#include "sample/likelihood.hpp"

#include <ATen/ATen.h>

#include <numbers>

#include "base/text.hpp"
#include "cli/batches.hpp"
#include "data/output.hpp"
#include "io/csv_writer.hpp"
#include "ops/noise.hpp"

namespace scorch {
namespace {

/// Spreads each pixel evenly over its level. Images that were never rounded to levels stay as they are.
at::Tensor dequantised(const at::Tensor& images, double step, uint64_t seed, int64_t first) {
  const at::Tensor levels = (images.to(at::kDouble) + 1) / step;
  const at::Tensor rounded = (levels - levels.round()).abs().amax({1, 2, 3}, true) < 0.02;
  const at::Tensor fractions =
      ops::uniform({seed, Stream::kDequantise}, first, images.sizes(), images.options());
  return images + (fractions - 0.5) * step * rounded;
}

struct LikelihoodCommand {
  static constexpr bool kSharesWork = true;

  ModelArguments given;
  fs::path data;
  fs::path out;
  LikelihoodOptions likelihood;

  void describe(Fields& fields) {
    given.describe(fields);
    fields.add("--data", data, "The images or rows to score.").required();
    fields.add("--out", out, "A .csv file: `log_density` in nats, and `bits_per_dim` for images.").required();
    fields.add("--trace", likelihood.trace,
               "How the divergence is taken. `auto` is exact in up to 32 dimensions.");
    fields.add("--probes", likelihood.probes, "Hutchinson's probes for each sample; more give less scatter.")
        .between(1, 1024);
    fields.add("--tolerance", likelihood.tolerance, "The error allowed in each step of the ODE.")
        .between(1e-12, 1);
  }

  LikelihoodOptions options_for(const Model& model) const {
    LikelihoodOptions options = likelihood;
    if (model.mixture() != nullptr) options.data_mean = model.mixture()->mean();
    const std::vector<double>& scale = model.format().sample.scale;
    if (!scale.empty()) options.counted = at::tensor(scale, at::kDouble) != 0;
    return options;
  }

  void run(const Context& context) const {
    const std::string extension = lower_case(out.extension().string());
    require(extension == ".csv" || extension == ".tsv", "--out: {} must end in .csv or .tsv", out);
    protect_inputs(out, {data, given.condition, given.config});
    if (given.sampler.value_or(SamplerType::kRk45) != SamplerType::kRk45 || given.steps) {
      logger().warn("Likelihood always takes rk45's own steps; --tolerance sets its accuracy");
    }
    const ModelJob job(given, context);
    const Signal& signal = job.format().sample;
    const Dataset examples = Dataset::samples(data, job.format());
    const LikelihoodOptions options = options_for(job.model());

    // An image's own units are its levels, in which the density bounds the probability of the rounded image.
    const auto elements = static_cast<double>(signal.elements());
    const double log_jacobian =
        signal.is_image() ? elements * std::log(signal.pixel_step()) : signal.log_jacobian();
    const auto bits_per_dim = [&](double nats) { return -nats / (elements * std::numbers::ln2); };
    const bool named = !examples.name(0).empty();
    std::vector<std::string> header{"log_density"};
    if (signal.is_image()) header.emplace_back("bits_per_dim");
    if (named) header.emplace_back("file");

    std::optional<CsvWriter> writer;
    if (world().leads()) writer.emplace(out, header);
    const auto score = [&](const Batch& rows, int64_t first) {
      const at::Tensor x =
          signal.is_image() ? dequantised(rows.x, signal.pixel_step(), job.seed(), first) : rows.x;
      return log_likelihood(*job.denoiser(rows), *job.model().process(), x, options,
                            {.seed = job.seed(), .first = first});
    };
    double total = 0;
    const auto write = [&](const at::Tensor& scores, int64_t first) {
      const at::Tensor on_host = scores.cpu().contiguous();
      for (int64_t i = 0; i < on_host.size(0); ++i) {
        const double nats = on_host.const_data_ptr<double>()[i] + log_jacobian;
        total += nats;
        writer->add(nats);
        if (signal.is_image()) writer->add(bits_per_dim(nats));
        if (named) writer->add(examples.name(first + i));
      }
    };
    const int64_t calls = for_each_batch("Scoring", job, examples, score, write);
    if (!writer) return;
    writer->finish();
    const double mean = total / examples.size();
    logger().info("Mean log-density of {} samples: {:.4f} nats{}, in up to {} network calls each: {}",
                  examples.size(), mean,
                  signal.is_image() ? fmt::format(" ({:.4f} bits per dimension)", bits_per_dim(mean)) : "",
                  calls, out);
  }
};

const Registered<LikelihoodCommand> kLikelihoodCommand("likelihood",
                                                       "Write the model's log-density of each sample.");

}  // namespace
}  // namespace scorch
