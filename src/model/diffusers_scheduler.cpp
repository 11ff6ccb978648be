#include "model/diffusers_settings.hpp"

namespace scorch {
namespace {

const Names<SamplerType> kSchedulers{{SamplerType::kDdpm, "DDPMScheduler"},
                                     {SamplerType::kDdim, "DDIMScheduler"},
                                     {SamplerType::kDpmSolverPp, "DPMSolverMultistepScheduler"},
                                     {SamplerType::kUnipc, "UniPCMultistepScheduler"}};
const Names<SamplerType> kDpmAlgorithms{{SamplerType::kDpmSolverPp, "dpmsolver++"},
                                        {SamplerType::kDpmSolver, "dpmsolver"},
                                        {SamplerType::kDpmSolverPpSde, "sde-dpmsolver++"}};
const Names<BetaSchedule> kBetaSchedules{{BetaSchedule::kLinear, "linear"},
                                         {BetaSchedule::kScaledLinear, "scaled_linear"},
                                         {BetaSchedule::kCosine, "squaredcos_cap_v2"},
                                         {BetaSchedule::kSigmoid, "sigmoid"}};
const Names<Prediction> kPredictions{
    {Prediction::kNoise, "epsilon"}, {Prediction::kData, "sample"}, {Prediction::kV, "v_prediction"}};
const Names<GridType> kSpacings{
    {GridType::kLeading, "leading"}, {GridType::kTrailing, "trailing"}, {GridType::kLinspace, "linspace"}};
const Names<Variance> kVariances{
    {Variance::kPosterior, "fixed_small"}, {Variance::kPosterior, "fixed_small_log"},
    {Variance::kBeta, "fixed_large"},      {Variance::kBeta, "fixed_large_log"},
    {Variance::kLearned, "learned"},       {Variance::kLearnedRange, "learned_range"}};

/// The arguments of DDPMScheduler, with its defaults.
struct CommonSettings {
  int64_t num_train_timesteps = 1000;
  double beta_start = 1e-4;
  double beta_end = 0.02;
  std::string beta_schedule = "linear";
  std::optional<std::vector<double>> trained_betas;
  bool rescale_betas_zero_snr = false;
  std::string prediction_type = "epsilon";
  std::optional<std::string> variance_type;
  bool clip_sample = true;
  double clip_sample_range = 1;
  bool thresholding = false;
  double dynamic_thresholding_ratio = 0.995;
  double sample_max_value = 1;
  std::optional<std::string> timestep_spacing;
  int64_t steps_offset = 0;

  void describe_common(Fields& fields) {
    fields.add("num_train_timesteps", num_train_timesteps, "");
    fields.add("beta_start", beta_start, "");
    fields.add("beta_end", beta_end, "");
    fields.add("beta_schedule", beta_schedule, "");
    fields.add("trained_betas", trained_betas, "");
    fields.add("rescale_betas_zero_snr", rescale_betas_zero_snr, "");
    fields.add("prediction_type", prediction_type, "");
    fields.add("variance_type", variance_type, "");
    fields.add("clip_sample", clip_sample, "");
    fields.add("clip_sample_range", clip_sample_range, "");
    fields.add("thresholding", thresholding, "");
    fields.add("dynamic_thresholding_ratio", dynamic_thresholding_ratio, "");
    fields.add("sample_max_value", sample_max_value, "");
    fields.add("timestep_spacing", timestep_spacing, "");
    fields.add("steps_offset", steps_offset, "");
  }
};

struct WrittenSettings : CommonSettings {
  void describe(Fields& fields) { describe_common(fields); }
};

/// With the arguments of the other three schedulers. A scheduler made from another's config keeps that one's
/// keys too, and ignores them.
struct SchedulerSettings : CommonSettings {
  bool set_alpha_to_one = true;
  int64_t solver_order = 2;
  std::string algorithm_type = "dpmsolver++";
  std::string solver_type = "midpoint";
  bool lower_order_final = true;
  std::string final_sigmas_type = "zero";
  bool use_karras_sigmas = false;
  bool use_exponential_sigmas = false;
  bool use_lu_lambdas = false;

  void describe(Fields& fields) {
    describe_common(fields);
    fields.add("set_alpha_to_one", set_alpha_to_one, "");
    fields.add("solver_order", solver_order, "");
    fields.add("algorithm_type", algorithm_type, "");
    fields.add("solver_type", solver_type, "");
    fields.add("lower_order_final", lower_order_final, "");
    fields.add("final_sigmas_type", final_sigmas_type, "");
    fields.add("use_karras_sigmas", use_karras_sigmas, "");
    fields.add("use_exponential_sigmas", use_exponential_sigmas, "");
    fields.add("use_lu_lambdas", use_lu_lambdas, "");
  }
};

/// Takes out the keys that have no effect, and those that Scorch supports at one value only.
Json without_fixed_keys(Json settings) {
  for (const char* idle :
       {"tensor_format", "skip_prk_steps", "interpolation_type", "flow_shift", "time_shift_type"}) {
    settings.erase(idle);
  }
  const Json fixed{{"predict_epsilon", true},
                   {"predict_x0", true},
                   {"euler_at_final", false},
                   {"use_beta_sigmas", false},
                   {"use_flow_sigmas", false},
                   {"use_dynamic_shifting", false},
                   {"lambda_min_clipped", nullptr},
                   {"disable_corrector", Json::array()},
                   {"solver_p", nullptr}};
  for (const auto& [key, only] : fixed.items()) {
    const Json given = settings.value(key, Json());
    require(given.is_null() || given == only, "{}: {:.60} is not supported; remove the key", key,
            given.dump());
    settings.erase(key);
  }
  return settings;
}

SamplerConfig sampler_of(SamplerType type, const SchedulerSettings& scheduler) {
  const bool multistep = type != SamplerType::kDdpm && type != SamplerType::kDdim;
  SamplerConfig sampler{.type = type, .steps_offset = scheduler.steps_offset};
  sampler.grid = supported(
      "timestep_spacing", scheduler.timestep_spacing.value_or(multistep ? "linspace" : "leading"), kSpacings);
  sampler.variance = supported("variance_type", scheduler.variance_type.value_or("fixed_small"), kVariances);
  sampler.clip = scheduler.clip_sample && !multistep ? scheduler.clip_sample_range : 0;
  if (scheduler.thresholding) sampler.threshold = scheduler.dynamic_thresholding_ratio;
  sampler.threshold_max = scheduler.sample_max_value;
  if (type == SamplerType::kDdim) sampler.denoise = scheduler.set_alpha_to_one;
  if (!multistep) return sampler;

  if (type == SamplerType::kDpmSolverPp) {
    sampler.type = supported("algorithm_type", scheduler.algorithm_type, kDpmAlgorithms);
  }
  supported<bool>("solver_type", scheduler.solver_type, {{true, "midpoint"}, {true, "bh2"}});
  sampler.order = scheduler.solver_order;
  sampler.lower_order_final = scheduler.lower_order_final;
  sampler.denoise = supported<bool>("final_sigmas_type", scheduler.final_sigmas_type,
                                    {{true, "zero"}, {false, "sigma_min"}});
  if (scheduler.use_lu_lambdas || scheduler.use_exponential_sigmas) sampler.grid = GridType::kLogSnr;
  if (scheduler.use_karras_sigmas) sampler.grid = GridType::kKarras;
  return sampler;
}

}  // namespace

ModelConfig from_scheduler_settings(const Json& settings) {
  const Json arguments = without_notes(settings);
  const auto name =
      read_config<std::string>(settings.value("_class_name", Json("DDPMScheduler")), {"_class_name"});
  const SamplerType type = supported("_class_name", name, kSchedulers);
  const auto scheduler = read_config<SchedulerSettings>(without_fixed_keys(arguments));
  const ModelConfig config{
      .process = {.type = ProcessType::kDiscrete,
                  .schedule = supported("beta_schedule", scheduler.beta_schedule, kBetaSchedules),
                  .steps = scheduler.num_train_timesteps,
                  .beta_start = scheduler.beta_start,
                  .beta_end = scheduler.beta_end,
                  .betas = scheduler.trained_betas.value_or(std::vector<double>()),
                  .zero_terminal_snr = scheduler.rescale_betas_zero_snr},
      .prediction = supported("prediction_type", scheduler.prediction_type, kPredictions),
      .sampler = sampler_of(type, scheduler)};
  // Reading it back holds every value to the bounds of Scorch's own keys.
  return read_config<ModelConfig>(write_config(config));
}

Json to_scheduler_settings(const ModelConfig& config) {
  const ProcessConfig& process = config.process;
  const SamplerConfig& sampler = config.sampler;
  const double clip = sampler.clip.value_or(1);
  const auto* grid = sampler.grid ? std::get_if<GridType>(&*sampler.grid) : nullptr;
  const bool shared_grid =
      grid != nullptr && std::ranges::count(kSpacings, *grid, &Names<GridType>::value_type::first) > 0;
  CommonSettings scheduler{
      .num_train_timesteps = process.betas.empty() ? process.steps : std::ssize(process.betas),
      .beta_start = process.beta_start,
      .beta_end = process.beta_end,
      .beta_schedule = spelling(process.schedule, kBetaSchedules),
      .rescale_betas_zero_snr = process.zero_terminal_snr,
      .prediction_type = spelling(config.prediction, kPredictions),
      .variance_type = spelling(sampler.variance, kVariances),
      .clip_sample = clip > 0,
      .clip_sample_range = clip > 0 ? clip : 1,
      .thresholding = sampler.threshold.has_value(),
      .sample_max_value = sampler.threshold_max,
      .timestep_spacing = spelling(shared_grid ? *grid : GridType::kLeading, kSpacings),
      .steps_offset = sampler.steps_offset};
  if (!process.betas.empty()) scheduler.trained_betas = process.betas;
  if (sampler.threshold) scheduler.dynamic_thresholding_ratio = *sampler.threshold;

  Json json = write_config(WrittenSettings{scheduler});
  json["_class_name"] = spelling(sampler.type, kSchedulers);
  if (sampler.type == SamplerType::kDdim) {
    json.erase("variance_type");
    json["set_alpha_to_one"] = sampler.denoise;
  }
  return json;
}

}  // namespace scorch
