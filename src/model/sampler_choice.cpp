#include "model/sampler_choice.hpp"

namespace scorch {
namespace {

SamplerConfig model_part(const SamplerConfig& stored) {
  return {.variance = stored.variance,
          .clip = stored.clip,
          .threshold = stored.threshold,
          .threshold_max = stored.threshold_max};
}

SamplerConfig read_over(SamplerConfig base, const Json& section) {
  // A list of times would overrule the steps that were asked for.
  if (section.contains("steps") && base.grid && !std::holds_alternative<GridType>(*base.grid))
    base.grid.reset();
  return read_config(section, {"sampler"}, base);
}

}  // namespace

SamplerConfig adjusted(const SamplerConfig& stored, const Json& section) {
  const bool same =
      !section.contains("type") || read_config<SamplerType>(section["type"], {"sampler.type"}) == stored.type;
  return read_over(same ? stored : model_part(stored), section);
}

SamplerConfig replaced(const SamplerConfig& stored, const Json& section) {
  return read_over(section.contains("type") ? model_part(stored) : stored, section);
}

}  // namespace scorch
