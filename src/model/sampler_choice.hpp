// How a user's choices override the sampler that a model was stored with. A new type brings its own steps,
// grid and order; what the stored sampler says of the model itself, its clipping and variance, always stays.
#pragma once

#include "sample/config.hpp"

namespace scorch {

/// For options: `section` read over `stored`, or over the defaults of its type if that is another.
SamplerConfig adjusted(const SamplerConfig& stored, const Json& section);

/// For files, which should mean the same on every model: a section that names a type starts from its
/// defaults.
SamplerConfig replaced(const SamplerConfig& stored, const Json& section);

}  // namespace scorch
