#pragma once

#include <functional>

#include "io/data_format.hpp"
#include "nn/network.hpp"
#include "ops/cuda/replay.hpp"
#include "ops/philox.hpp"
#include "train/gradient_sum.hpp"
#include "train/loss.hpp"
#include "train/optimizer.hpp"

namespace scorch {

/// A network as the trainer sees it.
struct Trainee {
  /// `hidden` is bool [N], true where an example's class and condition are to be withheld; it is undefined
  /// where there are none to withhold.
  std::function<at::Tensor(NetworkInput input, const at::Tensor& hidden)> forward;
  /// Contiguous float32 leaves. Muon takes those of Role::kMatrix, with their outputs along the last axis.
  std::vector<Parameter> parameters;
  ProcessPtr process;
  Prediction prediction = Prediction::kEdm;
  Convention convention = Convention::kScaled;
  bool separable = false;   ///< whether threads may call `forward` at once, each on a part of the batch
  bool capturable = false;  ///< whether `forward` depends on tensors alone and never waits for a GPU
};

struct StepReport {
  double loss = 0;
  double gradient_norm = 0;  ///< before clipping
  double rate = 0;
  bool skipped = false;  ///< the loss or the gradient was not finite, and nothing was changed
};

struct StepCounts {
  int64_t steps = 0;
  int64_t updates = 0;  ///< steps that were not skipped
  int64_t skipped_in_a_row = 0;

  void describe(Fields& fields);
};

/// Fits a network's weights, in place, one step at a time. Every random number is a function of the seed,
/// the step and the example's position in the whole batch, so neither micro-batches nor ranks change it.
class Trainer {
 public:
  static constexpr int64_t kMaxSkippedInARow = 10;

  /// `config` must be settled. Until the trainer is destroyed, the weights require gradients.
  Trainer(Trainee trainee, const TrainConfig& config, uint64_t seed, Ranks& ranks = single_process());
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  /// One optimiser step. Alone, `batch` may have any size and lie on any device. Among several ranks it is
  /// rows `ranks.share(config.batch)` of the whole batch, and may be empty. Fails once too many steps in a
  /// row were skipped.
  StepReport step(const Batch& batch);

  /// The mean loss of the weights as they are, without dropout, on noise that is the same at every call.
  double measure(const Batch& batch) const;

  /// Exchanges the weights and their averages: call it once when training is over, or twice, around a look
  /// at the averaged network.
  void swap_averages() { optimizer_.swap_averages(); }

  const StepCounts& counts() const { return counts_; }

  /// The tensors themselves, by name: "weight/NAME" and the optimiser's. With `counts`, all that changes.
  NamedTensors state() const;
  /// Refuses tensors that are missing, unknown or of another shape.
  void restore(const NamedTensors& state, const StepCounts& counts);

 private:
  /// Makes weights require gradients for as long as it lives.
  struct Unfrozen {
    explicit Unfrozen(const std::vector<Parameter>& parameters);
    Unfrozen(const Unfrozen&) = delete;
    Unfrozen& operator=(const Unfrozen&) = delete;
    ~Unfrozen();

    std::vector<Parameter> trained;
    std::vector<at::Tensor> weights;
    std::vector<at::Tensor> frozen_before;
  };

  struct Pass {
    at::Tensor output;
    NoisedBatch::Loss loss;
  };

  at::Device device() const { return unfrozen_.weights.front().device(); }
  NoiseKey key_of(Stream stream, bool training, int64_t step) const;

  /// The levels of the examples at these `positions` among `total`.
  std::vector<LevelTerms> levels_at(Share positions, int64_t total, bool training) const;

  /// Runs the network over the `rows` of `batch`, which starts at position `first` of `total` examples. If
  /// `terms` is defined, it is the batch's table of levels, and the step's number is on the device too.
  Pass run_pass(const Batch& batch, Share rows, int64_t first, int64_t total, bool training,
                const at::Tensor& terms = {}) const;

  /// Adds the gradient of those rows to the step's.
  void add_micro_batch(const Batch& batch, Share rows, int64_t first, int64_t total, const at::Tensor& terms);
  GradientSum::Totals sum_gradients(const Batch& batch, int64_t first, int64_t total,
                                    const at::Tensor& terms = {});

  /// The rate, count and averaging of the coming step.
  ops::AdamStep next_update() const;

  /// These leave the counts to `step`.
  StepReport step_from_host(const Batch& batch, int64_t first, int64_t total);
  StepReport step_on_device(const Batch& batch, int64_t first, int64_t total);  // in device_step.cpp

  Trainee trainee_;
  TrainConfig config_;
  uint64_t seed_;
  Ranks& ranks_;
  LevelTable levels_;
  Unfrozen unfrozen_;
  Optimizer optimizer_;
  GradientSum gradient_sum_;
  StepCounts counts_;
  std::optional<ops::cuda::Replay> replay_;  // where the step can be a CUDA graph
};

/// How many numbers training changes.
int64_t trained_count(const std::vector<Parameter>& parameters);

}  // namespace scorch
