#pragma once

#include <cmath>

namespace scorch {

/// One moment of a process: x_t = alpha x0 + offset + sigma eps. Samplers, denoisers and training all work
/// in x_t - offset. The defaults describe clean data.
struct Level {
  double t = 0;
  double alpha = 1;
  double sigma = 0;
  double alpha_rate = 0;  ///< d alpha / dt
  double sigma_rate = 0;  ///< d sigma / dt
  double offset = 0;
  double label = 0;  ///< what a network is told of this level, from about 0 to 1000

  /// The noise level: sigma / alpha, infinite where no signal is left.
  double noise() const { return sigma / alpha; }

  /// The deviation of x_t for data of deviation 1.
  double size() const { return std::hypot(alpha, sigma); }

  /// lambda = ln(alpha / sigma), half the logarithm of the signal-to-noise ratio.
  double log_snr() const { return -std::log(noise()); }

  /// F = alpha' / alpha, the drift's factor of x.
  double drift() const { return alpha_rate / alpha; }

  /// g^2 = 2 sigma (sigma' - F sigma).
  double diffusion_squared() const { return 2 * sigma * (sigma_rate - drift() * sigma); }
};

/// x_to = gain x_from + deviation z, along the forward SDE.
struct Transition {
  double gain;
  double deviation;
};

inline Transition forward_transition(const Level& from, const Level& to) {
  const double gain = to.alpha / from.alpha;
  const double kept = gain * from.sigma;
  return {gain, std::sqrt(std::fmax(0, (to.sigma - kept) * (to.sigma + kept)))};
}

}  // namespace scorch
