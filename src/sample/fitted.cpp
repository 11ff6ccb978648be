#include "sample/stepper.hpp"

namespace scorch {
namespace {

class FittedStepper final : public Stepper {
 public:
  FittedStepper(std::span<const FittedStep> fit, const Process& process) : fit_(fit), process_(process) {}

  at::Tensor step(Run& run, const at::Tensor& x, const Step& step) override {
    const FittedStep& fitted = fit_[estimates_.size()];
    const Level seen = process_.at_noise(fitted.seen_noise);
    estimates_.push_back(
        run.estimate(combine({{fitted.gain * seen.size() / step.from.size(), x}}), seen).x0());
    Terms terms{{fitted.keep * step.to.size() / step.from.size(), x}};
    for (auto estimate = estimates_.rbegin(); const double weight : fitted.weights)
      terms.push_back({weight * step.to.size(), *estimate++});
    return combine(terms);
  }

 private:
  std::span<const FittedStep> fit_;
  const Process& process_;
  std::vector<at::Tensor> estimates_;
};

}  // namespace

StepperPtr fitted_stepper(std::span<const FittedStep> fit, const Process& process) {
  return std::make_unique<FittedStepper>(fit, process);
}

}  // namespace scorch
