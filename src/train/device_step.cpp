// The training step on a GPU. The host sends the batch and the step's numbers, and reads the verdict; between
// those the device works alone, so that all of it can be one CUDA graph.
#include <ATen/ATen.h>

#include "ops/cuda/noise.hpp"
#include "ops/cuda/update.hpp"
#include "train/trainer.hpp"

namespace scorch {

StepReport Trainer::step_on_device(const Batch& batch, int64_t first, int64_t total) {
  const ops::AdamStep next = next_update();
  at::Tensor terms;
  if (batch.x.defined()) {
    terms = NoisedBatch::tabulate(levels_at({first, batch.x.size(0)}, total, true), batch.x,
                                  1 / static_cast<double>(total));
  }
  enum Input { kX, kLabels, kCondition, kTerms, kStep, kFactors };
  const ops::Tensors inputs{batch.x,
                            batch.labels,
                            batch.condition,
                            terms,
                            at::full(1, counts_.steps, at::kLong),
                            ops::cuda::step_factors(optimizer_.completed(next), config_.clip)};

  const auto work = [&](const ops::Tensors& in) {
    const ops::cuda::StepOnDevice step(in[kStep]);
    GradientSum::Totals totals =
        sum_gradients({in[kX], in[kLabels], in[kCondition]}, first, total, in[kTerms]);
    const ops::cuda::Update update(in[kFactors], totals.loss, totals.gradients);
    optimizer_.update(std::move(totals.gradients), update);
    return ops::Tensors{update.verdict()};
  };
  const ops::Tensors results =
      replay_ ? (*replay_)(inputs, work) : work(ops::cuda::moved_to(device(), inputs));
  const ops::cuda::Verdict verdict = ops::cuda::read_verdict(results[0]);
  return {verdict.loss, verdict.gradient_norm, next.rate, verdict.skipped != 0};
}

}  // namespace scorch
