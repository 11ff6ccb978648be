#include "train/trainer.hpp"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include "ops/cuda/options.hpp"
#include "ops/noise.hpp"
#include "ops/shards.hpp"

namespace scorch {

void StepCounts::describe(Fields& fields) {
  fields.add("steps", steps, "Steps taken.").at_least(0).required();
  fields.add("updates", updates, "Steps that were not skipped.").at_least(0).required();
  fields.add("skipped_in_a_row", skipped_in_a_row, "Steps skipped since the last update.").at_least(0);
}

int64_t trained_count(const std::vector<Parameter>& parameters) {
  int64_t count = 0;
  for (const Parameter& parameter : parameters)
    count += parameter.role == Role::kFixed ? 0 : parameter.value.numel();
  return count;
}

Trainer::Unfrozen::Unfrozen(const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) {
    if (parameter.role == Role::kFixed) continue;
    require(parameter.value.scalar_type() == at::kFloat && parameter.value.is_contiguous(),
            "the weight '{}' is not contiguous float32; convert the network before training it",
            parameter.name);
    trained.push_back(parameter);
    weights.push_back(parameter.value);
    if (!parameter.value.requires_grad()) frozen_before.push_back(parameter.value);
  }
  require(!trained.empty(), "the network has no weights to train");
  for (const at::Tensor& weight : frozen_before) weight.set_requires_grad(true);
}

Trainer::Unfrozen::~Unfrozen() {
  for (const at::Tensor& weight : frozen_before) weight.set_requires_grad(false);
}

Trainer::Trainer(Trainee trainee, const TrainConfig& config, uint64_t seed, Ranks& ranks)
    : trainee_(std::move(trainee)),
      config_(config),
      seed_(seed),
      ranks_(ranks),
      levels_({trainee_.process, trainee_.prediction, trainee_.convention, config.weight}, config.times,
              *config.even_share),
      unfrozen_(trainee_.parameters),
      optimizer_(config.optimizer, unfrozen_.trained),
      gradient_sum_(unfrozen_.weights, ranks) {
  // Sums between ranks stay out of graphs: they run on a stream of their own, and MPI has a hand in them.
  if (!device().is_cuda() || !trainee_.capturable || ranks.count() > 1) return;
  ops::Tensors changed;
  for (const auto& [name, tensor] : state()) changed.push_back(tensor);
  replay_.emplace("the training step", device(), std::move(changed));
}

NoiseKey Trainer::key_of(Stream stream, bool training, int64_t step) const {
  if (training) return {seed_, stream, static_cast<uint64_t>(step)};
  return {0, Stream::kEvaluation, static_cast<uint64_t>(stream)};
}

std::vector<LevelTerms> Trainer::levels_at(Share positions, int64_t total, bool training) const {
  // The levels of a batch are evenly spaced in their distribution, from a random start (Kingma et al., 2021).
  // Each is still drawn fairly, and the loss varies far less from step to step.
  const double start = random_fraction(key_of(Stream::kTrainTime, training, counts_.steps), 0);
  const double share = 1 / static_cast<double>(total);
  std::vector<LevelTerms> levels;
  levels.reserve(positions.count);
  for (int64_t i = positions.first; i < positions.first + positions.count; ++i)
    levels.push_back(levels_.at(start + i * share));
  return levels;
}

Trainer::Pass Trainer::run_pass(const Batch& batch, Share rows, int64_t first, int64_t total, bool training,
                                const at::Tensor& terms) const {
  const int64_t step = terms.defined() ? 0 : counts_.steps;
  const auto key = [&](Stream stream) { return key_of(stream, training, step); };
  const at::Device device = this->device();
  const auto own = [&](const at::Tensor& all) {
    return all.defined()
               ? (rows.count == all.size(0) ? all : all.narrow(0, rows.first, rows.count)).to(device)
               : all;
  };
  const int64_t position = first + rows.first;
  const at::Tensor x0 = own(batch.x);
  const at::Tensor eps = ops::normal(key(Stream::kTrainNoise), position, x0.sizes(), x0.options());
  const NoisedBatch noised = terms.defined() ? NoisedBatch(terms.narrow(1, rows.first, rows.count),
                                                           trainee_.convention == Convention::kPlain, x0, eps)
                                             : NoisedBatch(levels_at({position, rows.count}, total, training),
                                                           x0, eps, 1 / static_cast<double>(total));
  NetworkInput input{noised.input(), noised.time(), own(batch.labels), own(batch.condition)};
  if (training) input.dropout = DropoutDraw{seed_, step, position};
  const bool hides =
      training && config_.drop_condition > 0 && (batch.labels.defined() || batch.condition.defined());
  const at::Tensor hidden = hides ? ops::bernoulli(key(Stream::kDropCondition), position, {rows.count},
                                                   config_.drop_condition, device)
                                  : at::Tensor();
  const at::Tensor output = trainee_.forward(std::move(input), hidden);
  return {output, noised.loss(output)};
}

void Trainer::add_micro_batch(const Batch& batch, Share rows, int64_t first, int64_t total,
                              const at::Tensor& terms) {
  const at::AutoGradMode recording(true);  // the mode is the calling thread's, and may be off
  const bool separable = trainee_.separable && device().is_cpu();
  const int64_t shards =
      separable ? ops::shard_count(batch.x.narrow(0, 0, rows.count), trained_count(unfrozen_.trained), true)
                : 1;
  if (shards == 1) {
    const auto [output, loss] = run_pass(batch, rows, first, total, true, terms);
    return gradient_sum_.add(output, loss.slope, loss.value, rows.first + rows.count == batch.x.size(0));
  }
  std::vector<GradientSum::Part> parts(shards);
  ops::for_shards(shards, rows.count, [&](int64_t shard, int64_t begin, int64_t count) {
    const auto [output, loss] = run_pass(batch, {rows.first + begin, count}, first, total, true);
    parts[shard] = {gradient_sum_.backward(output, loss.slope), loss.value};
  });
  gradient_sum_.add(parts);
}

GradientSum::Totals Trainer::sum_gradients(const Batch& batch, int64_t first, int64_t total,
                                           const at::Tensor& terms) {
  gradient_sum_.begin();
  const int64_t size = batch.x.defined() ? batch.x.size(0) : 0;
  const int64_t most = config_.micro_batch.value_or(size);
  for (int64_t done = 0; done < size; done += most)
    add_micro_batch(batch, {done, std::min(most, size - done)}, first, total, terms);
  return gradient_sum_.finish();
}

ops::AdamStep Trainer::next_update() const {
  return {.rate = *config_.optimizer.rate * config_.schedule.factor(counts_.steps, *config_.steps),
          .count = counts_.updates + 1,
          .average_rate = config_.average.rate(counts_.updates + 1)};
}

StepReport Trainer::step_from_host(const Batch& batch, int64_t first, int64_t total) {
  GradientSum::Totals totals = sum_gradients(batch, first, total);
  ops::AdamStep update = next_update();
  StepReport report{totals.loss.item<double>(), std::sqrt(ops::squared_norm(totals.gradients)), update.rate};
  report.skipped = !std::isfinite(report.loss + report.gradient_norm);
  if (report.skipped) return report;
  if (config_.clip > 0 && report.gradient_norm > config_.clip)
    update.gradient_scale = config_.clip / report.gradient_norm;
  optimizer_.update(std::move(totals.gradients), update);
  return report;
}

StepReport Trainer::step(const Batch& batch) {
  const int64_t size = batch.x.defined() ? batch.x.size(0) : 0;
  const int64_t total = ranks_.count() > 1 ? *config_.batch : size;
  const Share mine = ranks_.share(total);
  require(total > 0 && size == mine.count, "a training step got {} examples; it needs {}", size,
          std::max<int64_t>(mine.count, 1));
  // Every rank holds the same sums, so all of them skip or none does.
  const StepReport report = ops::cuda::has_kernels(device()) ? step_on_device(batch, mine.first, total)
                                                             : step_from_host(batch, mine.first, total);
  ++counts_.steps;
  if (report.skipped) {
    if (++counts_.skipped_in_a_row < kMaxSkippedInARow) return report;
    fail(
        "training diverged: the loss or its gradient was not finite for {} steps in a row, up to step {}; "
        "lower train.optimizer.rate",
        counts_.skipped_in_a_row, counts_.steps);
  }
  counts_.skipped_in_a_row = 0;
  ++counts_.updates;
  return report;
}

double Trainer::measure(const Batch& batch) const {
  const at::NoGradGuard no_grad;
  double sum = 0;
  const int64_t size = batch.x.size(0);
  const int64_t most = config_.micro_batch.value_or(*config_.batch);
  for (int64_t done = 0; done < size; done += most)
    sum += run_pass(batch, {done, std::min(most, size - done)}, 0, size, false).loss.value.item<double>();
  return sum;
}

NamedTensors Trainer::state() const {
  NamedTensors state = optimizer_.state();
  for (const Parameter& parameter : trainee_.parameters)
    state["weight/" + parameter.name] = parameter.value.detach();
  return state;
}

void Trainer::restore(const NamedTensors& state, const StepCounts& counts) {
  const NamedTensors own = this->state();
  for (const auto& [name, tensor] : state)
    require(own.contains(name), "the tensor '{:.200}' is unknown", name);
  for (const auto& [name, tensor] : own) {
    const auto found = state.find(name);
    require(found != state.end() && found->second.sizes() == tensor.sizes() &&
                found->second.scalar_type() == tensor.scalar_type(),
            "the tensor '{}' is missing, or is not {} of the shape {}", name,
            c10::toString(tensor.scalar_type()), tensor.sizes().vec());
  }
  for (const auto& [name, tensor] : own) tensor.copy_(state.at(name));
  counts_ = counts;
}

}  // namespace scorch
