#include "train/muon.hpp"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include "ops/cuda/update.hpp"

namespace scorch {
namespace {

constexpr int kNewtonSchulzRounds = 5;

/// One round is X <- X p(X^T X), with this quadratic p.
at::Tensor newton_schulz_factor(const at::Tensor& gram) {
  at::Tensor factor = at::baddbmm(gram, gram, gram, -4.7750, 2.0315);
  factor.diagonal(0, 1, 2).add_(3.4445);
  return factor;
}

}  // namespace

at::Tensor orthogonalised(const at::Tensor& matrices) {
  if (matrices.size(1) < matrices.size(2)) return orthogonalised(matrices.mT()).mT();
  at::Tensor x = matrices / at::linalg_vector_norm(matrices, 2, {1, 2}, true).clamp_min_(1e-20);
  if (x.size(1) < 2 * x.size(2)) {
    for (int round = 0; round < kNewtonSchulzRounds; ++round) x = x.bmm(newton_schulz_factor(x.mT().bmm(x)));
    return x;
  }
  // A convolution's matrix is nine times as tall as wide. The factors commute with X^T X, so the rounds can
  // run on that small matrix, and X is touched only twice.
  at::Tensor gram = x.mT().bmm(x);
  at::Tensor factor = newton_schulz_factor(gram);
  at::Tensor product = factor;
  for (int round = 1; round < kNewtonSchulzRounds; ++round) {
    gram = factor.bmm(gram).bmm(factor);
    factor = newton_schulz_factor(gram);
    product = product.bmm(factor);
  }
  return x.bmm(product);
}

MuonStack::MuonStack(std::vector<ops::AdamSlot*> slots, double momentum, double rate_share)
    : slots_(std::move(slots)), momentum_(momentum), rate_share_(rate_share) {
  const at::Tensor& first = slots_.front()->weight;
  means_ = at::zeros({std::ssize(slots_), first.numel() / first.size(-1), first.size(-1)}, first.options());
  for (size_t i = 0; i < slots_.size(); ++i) slots_[i]->mean = means_[i].view_as(slots_[i]->weight);
}

double MuonStack::stride() const {
  // With this factor an update's elements are about 0.2 rate, as AdamW's are.
  return rate_share_ * 0.2 * std::sqrt(std::max(means_.size(1), means_.size(2)));
}

void MuonStack::update(const ops::cuda::Update& on_device) const {
  on_device.muon(slots_, means_.sizes(), momentum_, stride(), orthogonalised);
}

void MuonStack::update(const ops::AdamStep& step) const {
  const at::NoGradGuard no_grad;
  std::vector<at::Tensor> gradients;
  gradients.reserve(slots_.size());
  for (const ops::AdamSlot* slot : slots_) gradients.push_back(slot->gradient.view(means_.sizes().slice(1)));
  const at::Tensor gradient = at::stack(gradients).mul_(step.gradient_scale);
  means_.lerp_(gradient, 1 - momentum_);
  const at::Tensor directions = orthogonalised(gradient.lerp_(means_, momentum_));  // Nesterov's look ahead

  for (size_t i = 0; i < slots_.size(); ++i) {
    const ops::AdamSlot& slot = *slots_[i];
    if (slot.decay > 0) slot.weight.mul_(1 - step.rate * slot.decay);
    slot.weight.sub_(directions[i].view(slot.weight.sizes()), step.rate * stride());
    slot.average.lerp_(slot.weight, step.average_rate);
  }
}

}  // namespace scorch
