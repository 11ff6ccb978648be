#include "train/loss.hpp"

#include <ATen/ATen.h>

#include "base/error.hpp"

namespace scorch {

LevelTerms::LevelTerms(const Objective& objective, const Level& level) {
  const double deviation = objective.process->deviation();
  const Head head = make_head(objective.prediction, level, deviation, objective.convention);
  const bool plain = objective.convention == Convention::kPlain;
  input_of_data = head.input_scale * level.alpha;
  input_of_noise = head.input_scale * level.sigma;
  input_offset = plain ? level.offset : 0;
  target_of_data = head.a;
  target_of_noise = head.b;
  weight = loss_weight(objective.weight, head, level, deviation);
  time = plain ? level.t : level.label;
}

LevelTable::LevelTable(const Objective& objective, const TimeConfig& times, double even_share) {
  check_prediction(objective.prediction, *objective.process);
  const auto add_quantiles = [&](const TimeConfig& config, size_t count) {
    const TimeDistribution distribution(config, objective.process);
    for (size_t i = 0; i < count; ++i) terms_.emplace_back(objective, distribution.at((i + 0.5) / count));
  };
  add_quantiles(TimeConfig{TimeType::kLogSnr}.settled(objective.prediction), std::lround(even_share * kSize));
  add_quantiles(times, kSize - terms_.size());
}

NoisedBatch::NoisedBatch(std::span<const LevelTerms> levels, const at::Tensor& x0, const at::Tensor& eps,
                         double share)
    : NoisedBatch(tabulate(levels, x0, share).to(x0.device()),
                  std::ranges::any_of(levels, &LevelTerms::input_offset), x0, eps) {}

at::Tensor NoisedBatch::tabulate(std::span<const LevelTerms> levels, const at::Tensor& x0, double share) {
  const int64_t count = x0.size(0);
  at::DimVector shape(x0.dim() + 1, 1);
  shape[0] = kRows;
  shape[1] = count;
  at::Tensor table = at::empty(shape, at::kFloat);
  auto* const cells = table.data_ptr<float>();
  const double per_element = share * static_cast<double>(count) / static_cast<double>(x0.numel());
  for (int64_t i = 0; i < count; ++i) {
    const auto cell = [&](int64_t row) -> float& { return cells[row * count + i]; };
    cell(kInputOfData) = levels[i].input_of_data;
    cell(kTargetOfData) = levels[i].target_of_data;
    cell(kInputOfNoise) = levels[i].input_of_noise;
    cell(kTargetOfNoise) = levels[i].target_of_noise;
    cell(kOffset) = levels[i].input_offset;
    cell(kSteepness) = 2 * per_element * levels[i].weight;
    cell(kTime) = levels[i].time;
  }
  return table;
}

NoisedBatch::NoisedBatch(const at::Tensor& table, bool has_offsets, const at::Tensor& x0,
                         const at::Tensor& eps) {
  const at::Tensor both =
      (table.narrow(0, kInputOfData, 2) * x0).addcmul_(table.narrow(0, kInputOfNoise, 2), eps);
  input_ = has_offsets ? both[0] + table[kOffset] : both[0];
  target_ = both[1];
  steepness_ = table[kSteepness];
  time_ = table[kTime].view(-1);
}

NoisedBatch::Loss NoisedBatch::loss(const at::Tensor& output) const {
  const int64_t channels = target_.size(1);
  const bool has_variance = output.dim() > 1 && output.size(1) == 2 * channels;
  const at::Tensor prediction = has_variance ? output.detach().narrow(1, 0, channels) : output.detach();
  if (prediction.sizes() != target_.sizes()) {
    refuse("the network's output has the shape {}; it must have its input's shape, {}", output.sizes().vec(),
           target_.sizes().vec());
  }
  const at::Tensor error = prediction - target_;
  const at::Tensor slope = error * steepness_;
  return {at::dot(error.reshape(-1), slope.reshape(-1)).mul_(0.5),
          has_variance ? at::cat({slope, at::zeros_like(slope)}, 1) : slope};
}

}  // namespace scorch
