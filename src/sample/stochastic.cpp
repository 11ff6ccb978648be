// Euler-Maruyama on the reverse SDE, and the wrappers that add noise to another stepper.
#include <numbers>

#include "sample/stepper.hpp"

namespace scorch {
namespace {

/// x += (F x - g^2 s) dt + g sqrt(-dt) z, with the score s = -eps / sigma.
class EulerMaruyamaStepper final : public Stepper {
 public:
  at::Tensor step(Run& run, const at::Tensor& x, const Step& step) override {
    const Level& level = step.from;
    const double dt = step.to.t - level.t;
    const double g2 = std::max(level.diffusion_squared(), 0.0);
    Terms terms = terms_of(run.estimate(x, level), 1 + level.drift() * dt, 0, g2 * dt / level.sigma);
    terms.push_back({std::sqrt(-g2 * dt), run.noise(x)});
    return combine(terms);
  }
};

/// Keeps x / alpha, so that annealing is one chain on every process.
class RescalingStepper final : public Stepper {
 public:
  at::Tensor step(Run& /*run*/, const at::Tensor& x, const Step& step) override {
    return combine({{step.to.alpha / step.from.alpha, x}});
  }
};

/// Repeats x += (h / 2) s + sqrt(h) z at the level that the predictor reached. The size h = (2 snr sigma)^2
/// is the rule of Song et al. (2021) with |s| = |z| / sigma. Measured norms would tie a sample to its batch
/// or, taken for each sample, bias it in few dimensions.
class LangevinCorrector final : public Stepper {
 public:
  LangevinCorrector(StepperPtr predictor, int64_t steps, double snr)
      : predictor_(std::move(predictor)), steps_(steps), snr_(snr) {}

  at::Tensor step(Run& run, const at::Tensor& start, const Step& step) override {
    const double root_h = 2 * snr_ * step.to.sigma;
    at::Tensor x = predictor_->step(run, start, step);
    for (int64_t i = 0; i < steps_; ++i) {
      Terms terms = terms_of(run.estimate(x, step.to), 1, 0, -root_h * root_h / 2 / step.to.sigma);
      terms.push_back({root_h, run.noise(x)});
      x = combine(terms);
    }
    return x;
  }

 private:
  StepperPtr predictor_;
  int64_t steps_;
  double snr_;
};

/// Runs the forward SDE for a moment before each step (Karras et al., 2022, algorithm 2).
class Churn final : public Stepper {
 public:
  Churn(StepperPtr stepper, const Process& process, const SamplerConfig& config, int64_t steps)
      : stepper_(std::move(stepper)),
        process_(process),
        config_(config),
        growth_(std::min(1 + config.churn / steps, std::numbers::sqrt2)) {}

  at::Tensor step(Run& run, const at::Tensor& x, const Step& step) override {
    const double noise = step.from.noise();
    if (noise < config_.churn_min || noise > config_.churn_max) return stepper_->step(run, x, step);
    const Level raised = process_.at_noise(noise * growth_);
    const Transition up = forward_transition(step.from, raised);
    return stepper_->step(run, combine({{up.gain, x}, {up.deviation * config_.churn_noise, run.noise(x)}}),
                          {raised, step.to});
  }

 private:
  StepperPtr stepper_;
  const Process& process_;
  const SamplerConfig& config_;
  double growth_;
};

}  // namespace

StepperPtr euler_maruyama_stepper() { return std::make_unique<EulerMaruyamaStepper>(); }

StepperPtr rescaling_stepper() { return std::make_unique<RescalingStepper>(); }

StepperPtr with_langevin(StepperPtr predictor, int64_t steps, double snr) {
  return std::make_unique<LangevinCorrector>(std::move(predictor), steps, snr);
}

StepperPtr with_churn(StepperPtr stepper, const Process& process, const SamplerConfig& config,
                      int64_t steps) {
  if (config.churn == 0) return stepper;
  return std::make_unique<Churn>(std::move(stepper), process, config, steps);
}

}  // namespace scorch
