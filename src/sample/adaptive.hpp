#pragma once

#include "sample/stepper.hpp"

namespace scorch {

/// The probability-flow ODE in the form that is the same on every process, smooth even on a table of betas,
/// and of unit size throughout. With r = hypot(alpha d, sigma), y = x / r and tan(phi) = sigma / (alpha d):
///   y = cos(phi) x0 / d + sin(phi) eps,   dy/dphi = -sin(phi) x0 / d + cos(phi) eps.
class AngularFlow {
 public:
  explicit AngularFlow(const Process& process) : process_(process), deviation_(process.deviation()) {}

  double angle(const Level& level) const { return std::atan2(level.sigma, level.alpha * deviation_); }
  double radius(const Level& level) const { return std::hypot(level.alpha * deviation_, level.sigma); }

  /// dy/dphi as float64 [N, M], for `y` [N, M] at an angle for each sample. The denoiser gets tensors like
  /// `like`.
  at::Tensor velocity(Run& run, const at::Tensor& y, std::span<const double> angles,
                      const at::Tensor& like) const;

 private:
  const Process& process_;
  double deviation_;
};

/// From float64 states [N, M] and a position for each row to their derivatives.
using VectorField = std::function<at::Tensor(const at::Tensor& y, std::span<const double> positions)>;

/// Dormand-Prince, in which every row chooses its own steps, so that none depends on its batch. Positions are
/// positive. The error of the last `watched` columns is judged apart from that of the others.
at::Tensor integrate_adaptively(const VectorField& field, at::Tensor y, double from, double to,
                                double tolerance, int64_t watched = 0);

}  // namespace scorch
