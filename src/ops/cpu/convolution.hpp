// The three passes of a 3x3 convolution, on all threads.
#pragma once

#include "ops/cpu/winograd.hpp"

namespace scorch::ops::cpu {

/// At most one of the source and the sink is spaced otherwise than densely.
void convolve(const Source& source, const Filters& filters, const Sink& sink);

/// The gradient by the input is the convolution of the output's gradient with these: the filters turned
/// by half a circle, with their input and output channels exchanged.
void reverse_filters(const Filters& filters, float* reversed);

/// Writes the gradient by the filters.
void filter_gradient(const Source& source, const Source& output_gradient, const Filters& gradient);

}  // namespace scorch::ops::cpu
