#include "cli/model_arguments.hpp"
#include "model/diffusers.hpp"
#include "model/storage.hpp"

namespace scorch {
namespace {

enum class ExportFormat { kDiffusers, kScorch };

Names<ExportFormat> names(ExportFormat) {
  return {{ExportFormat::kDiffusers, "diffusers"}, {ExportFormat::kScorch, "scorch"}};
}

struct ExportCommand {
  fs::path model;
  ExportFormat format = ExportFormat::kDiffusers;
  fs::path out;

  void describe(Fields& fields) {
    fields.add("MODEL", model, kModelHelp).required();
    fields.add("--format", format, "A diffusers pipeline folder, or one Scorch .safetensors file.");
    fields.add("--out", out, "The new folder or file.").required();
  }

  void run(const Context& context) const {
    const ModelJob job({.model = model}, context);
    const Model exported = job.model().with_sampler(job.sampler_config());
    if (format == ExportFormat::kDiffusers) {
      const std::string arguments = export_diffusers(exported, out);
      logger().info("Wrote {}. In Python:\n  diffusers.DiffusionPipeline.from_pretrained({:?})({}).images",
                    out, out.string(), arguments);
      return;
    }
    require(model_source(out) == ModelSource::kFile, "{}: give a name that ends in .safetensors", out);
    require(!fs::exists(out), "{}: it already exists, and an export replaces nothing; choose a new name",
            out);
    save_model(out, exported);
    logger().info("Wrote {}", out);
  }
};

const Registered<ExportCommand> kExportCommand("export",
                                               "Write a model as a diffusers pipeline, or as one file.");

}  // namespace
}  // namespace scorch
