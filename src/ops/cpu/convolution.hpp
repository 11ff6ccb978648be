// The three passes of a 3x3 convolution, on all threads.
#pragma once

#include "ops/cpu/winograd.hpp"

namespace scorch::ops::cpu {

/// At most one of the source and the sink is spaced otherwise than densely.
void convolve(const Source& source, const Filters& filters, const Sink& sink);

/// The adjoint of `convolve` with these filters: from the gradient by its output to that by its input.
void convolve_back(const Source& source, const Filters& filters, const Sink& sink);

/// Writes the gradient by the filters.
void filter_gradient(const Source& source, const Source& output_gradient, const Filters& gradient);

}  // namespace scorch::ops::cpu
