#include "sample/tune.hpp"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/autograd.h>

#include <numbers>

#include "ops/cuda/options.hpp"

namespace scorch {
namespace {

/// The fields of every `FittedStep`, as float64 tensors that gradients pass through.
struct FitTable {
  at::Tensor log_noise;  ///< [n]
  at::Tensor log_seen;   ///< [n]
  at::Tensor gain;       ///< [n]
  at::Tensor keep;       ///< [n]
  at::Tensor weights;    ///< [n, n]: step i's weight for the estimate of step j
};

/// Maps free parameters [n + 4, n] to a solver, such that zeros give DPM-Solver++ and a change of 0.01
/// anywhere matters about equally.
class FitFamily {
 public:
  FitFamily(const Process& process, int64_t calls, GridType grid)
      : calls_(calls),
        top_(std::log(std::min(process.at(process.t_max()).noise(), 1e6 * process.deviation()))),
        bottom_(-process.at(process.t_min()).log_snr()) {
    // The last call comes well above t_min: the leap from there to the data is nearly straight.
    const std::vector<Level> levels = make_grid(process, {grid, calls + 1});
    std::vector<double> gaps;
    for (int64_t i = 0; i < calls; ++i)
      gaps.push_back(std::min(top_, -levels[i].log_snr()) + levels[i + 1].log_snr());
    log_gaps_ = at::tensor(gaps, at::kDouble).log();
  }

  FitTable table(const at::Tensor& free) const {
    const at::Tensor gaps = at::softmax(log_gaps_ + free[0], 0) * (top_ - bottom_);
    const at::Tensor log_noise = top_ - (gaps.cumsum(0) - gaps);
    const auto of_next = [](const at::Tensor& all, double clean) {
      return at::constant_pad_nd(all.slice(0, 1), {0, 1}, clean);
    };
    const at::Tensor alpha = at::sigmoid(-2 * log_noise).sqrt();
    const at::Tensor sigma = at::sigmoid(2 * log_noise).sqrt();
    const at::Tensor keep = of_next(sigma, 0) / sigma;
    const at::Tensor of_x0 = of_next(alpha, 1) - keep * alpha;

    // Column j of `changes` is the weight of x0_j - x0_(j-1), and column 0 that of the latest x0.
    const at::Tensor first = at::eye(calls_, at::kDouble).select(1, 0);
    const at::Tensor midpoint = gaps / (2 * gaps.roll(1)) * (1 - first) * (1 - first.flip(0));
    const at::Tensor changes = (free.slice(0, 4) * 2 + midpoint.diag()).tril();
    const at::Tensor differences = changes * (1 - first);
    const at::Tensor weights =
        (1 + 0.1 * changes.select(1, 0)).diag() + differences - differences.roll(-1, 1);
    return {log_noise, (log_noise + free[1]).clamp(bottom_, top_), (0.2 * free[2]).exp(),
            keep + 0.1 * free[3] * of_x0, weights * of_x0.unsqueeze(1)};
  }

 private:
  int64_t calls_;
  double top_;
  double bottom_;
  at::Tensor log_gaps_;
};

/// x0 from y = x / hypot(alpha, sigma). Levels are host numbers, so the slope in `log_noise` is a finite
/// difference.
at::Tensor estimate_at(const Denoiser& denoiser, const Process& process, const at::Tensor& y,
                       const at::Tensor& log_noise) {
  const auto x0 = [&](double at_log_noise) {
    const Level level = process.at_noise(std::exp(at_log_noise));
    return denoiser(y * level.size(), level).x0();
  };
  const auto here = log_noise.item<double>();
  const double nudge = here > std::log(process.deviation()) ? -0.02 : 0.02;
  const at::Tensor value = x0(here);
  at::Tensor slope;
  {
    const at::NoGradGuard no_gradients;
    slope = (x0(here + nudge) - value) / nudge;
  }
  return value + slope * (log_noise - here);
}

at::Tensor run_table(const FitTable& table, const Denoiser& denoiser, const Process& process,
                     const at::Tensor& noise) {
  const Level top = process.at(process.t_max());
  at::Tensor y = noise * (process.prior_deviation(top) / top.size());
  std::vector<at::Tensor> estimates;
  for (int64_t i = 0; i < table.keep.size(0); ++i) {
    estimates.push_back(estimate_at(denoiser, process, y * table.gain[i], table.log_seen[i]));
    y = y * table.keep[i] +
        at::stack(estimates, -1).matmul(table.weights[i].slice(0, 0, i + 1).to(y.options()));
  }
  return y;
}

/// The error of each sample in [start, start + count), as a root of its own, so that the few that fall into
/// another mode do not steer the fit.
at::Tensor mean_error(const FitTable& table, const Problem& problem, const Reference& training, int64_t start,
                      int64_t count) {
  const at::Tensor x = run_table(table, *problem.denoiser(training.first() + start, count), *problem.process,
                                 training.noise().narrow(0, start, count));
  return ((x - training.solution().narrow(0, start, count)).square().flatten(1).mean(1) + 1e-12)
      .sqrt()
      .mean();
}

/// Adam finds only the nearest optimum, so the grid that it starts from matters.
FitFamily best_family(const Problem& problem, const Reference& training, const TuneOptions& options) {
  const at::NoGradGuard no_gradients;
  const at::Tensor zeros = at::zeros({options.calls + 4, options.calls}, at::kDouble);
  const int64_t count = std::min(2 * options.batch, training.noise().size(0));
  std::vector<FitFamily> families;
  std::vector<double> errors;
  for (const GridType grid :
       {GridType::kBalanced, GridType::kKarras, GridType::kQuadratic, GridType::kUniform}) {
    families.emplace_back(*problem.process, options.calls, grid);
    errors.push_back(mean_error(families.back().table(zeros), problem, training, 0, count).item<double>());
  }
  return families[std::ranges::min_element(errors) - errors.begin()];
}

SamplerConfig config_of(const FitTable& table) {
  SamplerConfig config{.type = SamplerType::kFitted, .clip = 0};
  for (int64_t i = 0; i < table.keep.size(0); ++i) {
    FittedStep step{table.log_noise[i].exp().item<double>(), table.log_seen[i].exp().item<double>(),
                    table.gain[i].item<double>(), table.keep[i].item<double>()};
    for (int64_t j = i; j >= 0; --j) step.weights.push_back(table.weights[i][j].item<double>());
    config.fit.push_back(std::move(step));
  }
  return config;
}

}  // namespace

SamplerConfig tune(const Problem& problem, const Reference& training, const TuneOptions& options) {
  const at::AutoGradMode gradients(true);
  const ops::cuda::UsePrecision exact(Precision::kFp32);  // for the finite differences
  const FitFamily family = best_family(problem, training, options);
  at::Tensor free = at::zeros({options.calls + 4, options.calls}, at::kDouble);
  at::Tensor mean = at::zeros_like(free);
  at::Tensor square = at::zeros_like(free);
  const int64_t batch = std::min(options.batch, training.noise().size(0));
  const int64_t batches = training.noise().size(0) / batch;
  for (int64_t done = 1; done <= options.iterations; ++done) {
    const at::Tensor point = free.detach().requires_grad_();
    const at::Tensor error =
        mean_error(family.table(point), problem, training, done % batches * batch, batch);
    const at::Tensor gradient = torch::autograd::grad({error}, {point})[0];
    if (gradient.isfinite().all().item<bool>()) {
      mean = at::lerp(mean, gradient, 0.1);
      square = at::lerp(square, gradient.square(), 0.02);
      const double part = static_cast<double>(done) / (options.iterations + 1);
      const double rate =
          options.rate * std::min(1.0, 20 * part) * (1 + std::cos(std::numbers::pi * part)) / 2;
      free = free -
             rate / (1 - std::pow(0.9, done)) * mean / ((square / (1 - std::pow(0.98, done))).sqrt() + 1e-10);
    }
    if (options.progress) options.progress(done, error.item<double>());
  }
  return config_of(family.table(free));
}

}  // namespace scorch
