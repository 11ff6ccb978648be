#include "base/text.hpp"
#include "cli/batches.hpp"
#include "data/output.hpp"
#include "io/npy.hpp"

namespace scorch {
namespace {

struct EncodeCommand {
  static constexpr bool kSharesWork = true;

  ModelArguments given;
  fs::path data;
  fs::path out;

  void describe(Fields& fields) {
    given.describe(fields);
    fields.add("--data", data, "The images or rows to encode.").required();
    fields.add("--out", out, "An .npy file of standard normal noise, for `sample --noise`.").required();
  }

  void run(const Context& context) const {
    require(lower_case(out.extension().string()) == ".npy", "--out: {} must end in .npy", out);
    protect_inputs(out, {data, given.condition, given.config});
    const ModelJob job(given, context);
    const Dataset examples = Dataset::samples(data, job.format());
    // A sampler that the user chose is run backwards. The stored one is made for speed, and errs too much.
    const bool chosen =
        given.sampler || write_config(job.sampler_config()) != write_config(job.model().config().sampler);
    const Sampler sampler = chosen ? job.sampler() : job.sampler().encoder();

    std::optional<NpyWriter> writer;
    if (world().leads()) writer.emplace(out, job.format().sample.batch_shape(examples.size()));
    const auto encode = [&](const Batch& rows, int64_t first) {
      return sampler.encode(*job.denoiser(rows), rows.x, {.first = first});
    };
    const int64_t calls = for_each_batch("Encoding", job, examples, encode,
                                         [&](const at::Tensor& noise, int64_t) { writer->write(noise); });
    if (!writer) return;
    writer->finish();
    logger().info("Encoded {} samples with {}, in up to {} network calls each: {}", examples.size(),
                  name_of(sampler.config().type), calls, out);
    if (!job.sampler_config().deterministic()) {
      logger().info("This model's own sampler adds noise; to get the data back, sample with --sampler rk45");
    }
  }
};

const Registered<EncodeCommand> kEncodeCommand("encode",
                                               "Turn data into the noise that `sample --noise` takes back.");

}  // namespace
}  // namespace scorch
