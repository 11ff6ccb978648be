#pragma once

#include "sample/combine.hpp"
#include "sample/sampler.hpp"

namespace scorch {

/// What a solver needs from outside while it works on one batch: estimates and noise.
class Run {
 public:
  /// Thrown by `estimate` once the caller has asked to stop.
  struct Stopped {};

  Run(const Denoiser& denoiser, const Clipping& clipping, const RunOptions& options)
      : denoiser_(denoiser), clipping_(clipping), options_(options) {}

  Estimate estimate(const at::Tensor& x, Levels levels);
  Estimate estimate(const at::Tensor& x, const Level& level) { return estimate(x, {&level, 1}); }

  /// Fresh standard normal noise.
  at::Tensor noise(const at::Tensor& like);

  /// `x` and the calls spent on it. Fails if it is not finite.
  Samples finish(at::Tensor x) const;

  int64_t network_calls() const { return network_calls_; }

 private:
  const Denoiser& denoiser_;
  Clipping clipping_;
  const RunOptions& options_;
  int64_t network_calls_ = 0;
  int64_t draws_ = 0;
};

struct Step {
  Level from;
  Level to;
  int64_t most_order = 1;  ///< for a multistep solver
  bool singular = false;   ///< the solver's own formula breaks down here, so a DDIM step stands in
};

/// One step between two levels. A stepper serves one run, and may remember its earlier steps.
class Stepper {
 public:
  virtual ~Stepper() = default;
  virtual at::Tensor step(Run& run, const at::Tensor& x, const Step& step) = 0;
};

using StepperPtr = std::unique_ptr<Stepper>;

/// DDIM's step, x_to = alpha_to x0 + of_eps eps + of_noise z, which every exponential integrator takes with
/// its own x0 or eps.
struct DdimStep {
  DdimStep(const Level& from, const Level& to, double eta);

  double of_x0;
  double of_eps;
  double of_noise;
  double fresh;  ///< sqrt(1 - r^2): the part of sigma_to that x_from leaves undecided
};

/// of_x x + of_x0 x0 + of_eps eps in two terms, for an estimate at one level.
Terms terms_of(const Estimate& estimate, double of_x, double of_x0, double of_eps);

// ancestral.cpp
StepperPtr ancestral_stepper(double eta, Variance variance = Variance::kPosterior);

// stochastic.cpp
StepperPtr euler_maruyama_stepper();
StepperPtr rescaling_stepper();
StepperPtr with_langevin(StepperPtr predictor, int64_t steps, double snr);
StepperPtr with_churn(StepperPtr stepper, const Process& process, const SamplerConfig& config, int64_t steps);

// runge_kutta.cpp, adaptive.cpp and multistep.cpp
StepperPtr runge_kutta_stepper(SamplerType type, const Process& process);
StepperPtr adaptive_stepper(const Process& process, double tolerance);
StepperPtr multistep_stepper(SamplerType type);

// fitted.cpp
StepperPtr fitted_stepper(std::span<const FittedStep> fit, const Process& process);

}  // namespace scorch
