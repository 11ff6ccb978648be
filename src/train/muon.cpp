#include "train/muon.hpp"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>

#include "ops/cpu/product.hpp"
#include "ops/cpu/threads.hpp"
#include "ops/cuda/update.hpp"

namespace scorch {
namespace {

constexpr int kNewtonSchulzRounds = 5;

/// a b, for stacks of float32 matrices. On the CPU, bmm takes several times as long on matrices this small.
at::Tensor stack_product(const at::Tensor& a, const at::Tensor& b) {
  if (!a.is_cpu()) return a.bmm(b);
  const bool transposed = !a.is_contiguous();
  const at::Tensor left = transposed ? a.mT().contiguous() : a;
  const at::Tensor right = b.contiguous();
  const int64_t count = a.size(0);
  const int64_t rows = a.size(1);
  const int64_t depth = a.size(2);
  const int64_t columns = b.size(2);
  at::Tensor result = at::empty({count, rows, columns}, a.options());
  const int64_t threads = ops::cpu::threads_for(result.numel() * depth);
  const int64_t bands = std::min(rows, (threads + count - 1) / count);
  ops::cpu::parallel(count * bands, threads, [&](int64_t task) {
    const int64_t i = task / bands;
    const ops::cpu::Range band = ops::cpu::piece(rows, task % bands, bands);
    const ops::cpu::Input whole{left.const_data_ptr<float>() + i * rows * depth, transposed ? rows : depth};
    ops::cpu::multiply({.rows = band.size(),
                        .columns = columns,
                        .depth = depth,
                        .a = transposed ? whole.from(0, band.begin) : whole.from(band.begin, 0),
                        .b = {right.const_data_ptr<float>() + i * depth * columns, columns},
                        .c = {result.data_ptr<float>() + (i * rows + band.begin) * columns, columns},
                        .transpose_a = transposed});
  });
  return result;
}

/// One round is X <- X p(X^T X), with this quadratic p.
at::Tensor newton_schulz_factor(const at::Tensor& gram) {
  at::Tensor factor = stack_product(gram, gram).mul_(2.0315).sub_(gram, 4.7750);
  factor.diagonal(0, 1, 2).add_(3.4445);
  return factor;
}

}  // namespace

at::Tensor orthogonalised(const at::Tensor& matrices) {
  if (matrices.size(1) < matrices.size(2)) return orthogonalised(matrices.mT().contiguous()).mT();
  at::Tensor x = matrices / at::linalg_vector_norm(matrices, 2, {1, 2}, true).clamp_min_(1e-20);
  if (x.size(1) < 2 * x.size(2)) {
    for (int round = 0; round < kNewtonSchulzRounds; ++round) {
      x = stack_product(x, newton_schulz_factor(stack_product(x.mT(), x)));
    }
    return x;
  }
  // A convolution's matrix is nine times as tall as wide. The factors commute with X^T X, so the rounds can
  // run on that small matrix, and X is touched only twice.
  at::Tensor gram = stack_product(x.mT(), x);
  at::Tensor factor = newton_schulz_factor(gram);
  at::Tensor product = factor;
  for (int round = 1; round < kNewtonSchulzRounds; ++round) {
    gram = stack_product(stack_product(factor, gram), factor);
    factor = newton_schulz_factor(gram);
    product = stack_product(product, factor);
  }
  return stack_product(x, product);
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
