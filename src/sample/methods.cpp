#include "sample/methods.hpp"

namespace scorch {

std::span<const Method> methods() {
  using enum SamplerType;
  using enum GridType;
  static constexpr auto kMethods = std::to_array<Method>({
      {kEulerMaruyama, "euler-maruyama", Family::kEulerMaruyama, 500, kLogSnr, 1, 1, true},
      {kDdpm, "ddpm", Family::kAncestral, 500, kBalanced, 1, 1, true},
      {kDdim, "ddim", Family::kAncestral, 100, kBalanced, 1},
      {kLangevin, "langevin", Family::kLangevin, 200, kLogSnr, 0, 0, true},
      {kPredictorCorrector, "predictor-corrector", Family::kEulerMaruyama, 250, kLogSnr, 0, 0, true},
      {kEuler, "euler", Family::kRungeKutta, 500, kKarras, 1},
      {kHeun, "heun", Family::kRungeKutta, 40, kKarras, 2},
      {kRk4, "rk4", Family::kRungeKutta, 20, kKarras, 4},
      {kRk45, "rk45", Family::kAdaptive, 2, kKarras, 5},
      {kDpmSolver, "dpm-solver", Family::kMultistep, 25, kBalanced, 2, 3},
      {kDpmSolverPp, "dpm-solver++", Family::kMultistep, 25, kBalanced, 2, 3},
      {kDpmSolverPpSde, "dpm-solver++-sde", Family::kMultistep, 50, kBalanced, 2, 2, true},
      {kUnipc, "unipc", Family::kMultistep, 20, kBalanced, 2, 3},
      {kIpndm, "ipndm", Family::kMultistep, 25, kBalanced, 3, 4},
      {kFitted, "fitted", Family::kFitted, 1, kKarras, 0},
  });
  return kMethods;
}

std::span<const Method> stock_methods() { return methods().first(methods().size() - 1); }

const Method& method_of(SamplerType type) { return *std::ranges::find(methods(), type, &Method::type); }

int64_t declared_order(const SamplerConfig& config) {
  return *config.order + (config.type == SamplerType::kUnipc ? 1 : 0);  // its corrector adds one
}

}  // namespace scorch
