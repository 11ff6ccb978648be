#include "cli/model_arguments.hpp"

#include <ATen/ATen.h>

#include "model/sampler_choice.hpp"
#include "model/storage.hpp"

namespace scorch {
namespace {

/// The file of --config as a whole config. It may hold just a sampler section.
Json whole_config(const fs::path& path) {
  const Json json = read_json(path);
  const bool whole = std::ranges::any_of(std::array{"sampler", "data", "process", "network", "train", "seed"},
                                         [&](const char* key) { return json.contains(key); });
  return whole ? json : Json{{"sampler", json}};
}

Model open_model(const fs::path& path, const Context& context) {
  if (model_source(path) == ModelSource::kConfig) {
    const Json config = context.with_assignments(read_json(path));
    return blaming(path, [&] { return Model::exact(model_config(config), context.device); });
  }
  const Json assigned = context.with_assignments(Json::object());
  for (const auto& [key, value] : assigned.items()) {
    require(key == "sampler" || key == "seed",
            "--set {}: a trained model keeps its settings; only `seed` and the keys of `sampler` can be set",
            key);
  }
  return load_model(path, context.device);
}

}  // namespace

void ModelArguments::describe(Fields& fields) {
  fields.add("MODEL", model, kModelHelp).required();
  fields.add("--config", config, "A config, or just its sampler section, in place of the model's sampler.");
  fields.add("--sampler", sampler, "The sampler, with its own default steps and grid.");
  fields.add("--steps", steps, "The sampler's steps.").between(1, 1e6);
  fields.add("--seed", seed, "Picks the noise. Default: the config's, or 0.");
  fields.add("--batch", batch, "Samples computed at once; the results do not depend on it.").between(1, 1e9);
  fields.add("--label", labels, "A class, by name or number. Repeat it to take several in turn.");
  fields.add("--condition", condition,
             "Images, a table or an array of conditions, for a model that takes them.");
  fields.add("--guidance", guidance,
             "Classifier-free guidance: 0 ignores the label and condition, above 1 stresses them.");
}

ModelJob::ModelJob(const ModelArguments& arguments, const Context& context,
                   const std::optional<SamplerConfig>& preferred)
    : model_(open_model(arguments.model, context)),
      sampler_(preferred.value_or(model_.config().sampler)),
      batch_(arguments.batch.value_or(model_.default_batch(arguments.guidance))),
      guidance_(arguments.guidance) {
  const auto take_seed = [&](const Json& config) {
    if (config.contains("seed")) seed_ = read_config<uint64_t>(config["seed"], {"seed"});
  };
  if (model_source(arguments.model) == ModelSource::kConfig) take_seed(read_json(arguments.model));
  if (!arguments.config.empty()) {
    const Json config = whole_config(arguments.config);
    blaming(arguments.config, [&] {
      model_config(config);  // refuses misspelt sections
      take_seed(config);
      sampler_ = replaced(sampler_, config.value("sampler", Json::object()));
    });
  }
  const Json assigned = context.with_assignments(Json::object());
  Json section = assigned.value("sampler", Json::object());
  check_type(section, {{"type", "object"}}, {"--set sampler"});
  if (arguments.sampler) section["type"] = name_of(*arguments.sampler);
  if (arguments.steps) section["steps"] = *arguments.steps;
  sampler_ = adjusted(sampler_, section);
  take_seed(assigned);
  seed_ = arguments.seed.value_or(seed_);

  for (const std::string& name : arguments.labels) {
    require(!format().classes.empty(), "--label: this model has no classes; leave it out");
    labels_.push_back(blaming("--label", [&] { return format().label_of(name); }));
  }
  if (!arguments.condition.empty()) {
    require(format().condition.has_value(), "--condition: this model takes no condition; leave it out");
    conditions_ = Dataset::conditions(arguments.condition, format());
  }
}

Batch ModelJob::prepared(Batch rows, int64_t first, int64_t count, int64_t draws) const {
  const at::Tensor index = at::arange(first, first + count, at::kLong);
  if (conditions_) {
    const Batch given = conditions_->rows(index.floor_divide(draws).remainder(conditions_->size()));
    rows.condition = given.condition;
    rows.given_condition = given.given_condition;
    if (given.labels.defined()) rows.labels = given.labels;
  }
  if (!labels_.empty())
    rows.labels = at::tensor(labels_, at::kLong).take(index.remainder(std::ssize(labels_)));
  for (at::Tensor* tensor : {&rows.x, &rows.labels, &rows.condition}) {
    if (tensor->defined()) *tensor = tensor->to(model_.device());
  }
  return rows;
}

DenoiserPtr ModelJob::denoiser(const Batch& rows) const {
  const bool can_do_without = model_.traits().unconditional;
  require(!format().condition || rows.condition.defined() || (can_do_without && guidance_ == 0),
          "--condition: this model needs a condition for each sample; give their file or folder{}",
          can_do_without ? ", or --guidance 0 to do without" : "");
  require(format().classes.empty() || rows.labels.defined() || (can_do_without && !rows.condition.defined()),
          "--label: this model needs a class; give one of {:.300}",
          fmt::to_string(fmt::join(format().classes, ", ")));
  return model_.denoiser({rows.labels, rows.condition}, guidance_);
}

}  // namespace scorch
