#include "ops/cuda/replay.hpp"

#include <ATen/ATen.h>
#include <ATen/core/grad_mode.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "base/error.hpp"
#include "ops/cuda/driver.hpp"
#include "ops/cuda/options.hpp"

namespace scorch::ops::cuda {
namespace {

// Two runs of cuDNN's backward pass differ by rounding, which Adam and Muon magnify where a gradient is about
// 0. A broken graph is wrong by the whole of a result, or of a step.
constexpr double kOutputTolerance = 0.02;
constexpr double kStepTolerance = 0.3;

/// The Euclidean distance between two lists; with no `others`, from zero.
double distance(at::Device device, const Tensors& tensors, const Tensors& others = {}) {
  at::Tensor sum = at::zeros({}, at::device(device).dtype(at::kDouble));
  for (size_t i = 0; i < tensors.size(); ++i) {
    const at::Tensor own = tensors[i].detach().to(device);
    sum += (others.empty() ? own : own - others[i].to(device)).square().sum();
  }
  return std::sqrt(sum.item<double>());
}

}  // namespace

Tensors moved_to(at::Device device, Tensors tensors) {
  for (at::Tensor& tensor : tensors) {
    if (tensor.defined()) tensor = tensor.to(device);
  }
  return tensors;
}

Replay::Replay(std::string name, at::Device device, Tensors state)
    : name_(std::move(name)), device_(device), state_(std::move(state)) {}

std::vector<int64_t> Replay::signature(const Tensors& inputs) const {
  // Only one stream may use the graph's buffers, and tensors made in inference mode can be written only
  // there.
  std::vector<int64_t> all{c10::impl::VirtualGuardImpl(device_.type()).getStream(device_).id(),
                           c10::InferenceMode::is_enabled(), static_cast<int64_t>(compute_type(device_))};
  for (const at::Tensor& input : inputs) {
    all.push_back(input.defined() ? input.dim() : -1);
    if (!input.defined()) continue;
    all.push_back(static_cast<int64_t>(input.scalar_type()));
    all.insert(all.end(), input.sizes().begin(), input.sizes().end());
  }
  return all;
}

Tensors Replay::operator()(const Tensors& inputs, const Work& work) {
  if (!has_graphs(device_)) return work(moved_to(device_, inputs));
  const std::scoped_lock lock(mutex_);
  std::vector<int64_t> current = signature(inputs);
  streak_ = current == latest_ ? streak_ + 1 : 1;
  latest_ = std::move(current);
  if (latest_ == captured_) return replay(inputs);
  return streak_ > kPlainCalls ? capture(inputs, work) : work(moved_to(device_, inputs));
}

Tensors Replay::replay(const Tensors& inputs) const {
  const at::NoGradGuard no_grad;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) inputs_[i].copy_(inputs[i]);
  }
  graph_();
  Tensors results;
  for (const at::Tensor& output : outputs_) results.push_back(output.clone());
  return results;
}

void Replay::restore(const Tensors& state) const {
  const at::NoGradGuard no_grad;
  for (size_t i = 0; i < state.size(); ++i) state_[i].copy_(state[i]);
}

Tensors Replay::capture(const Tensors& inputs, const Work& work) {
  captured_.clear();
  graph_ = nullptr;
  outputs_.clear();
  inputs_.clear();

  // The plain run comes first and the copies go to the host, so that the check takes no more device memory.
  const Tensors before = moved_to(at::kCPU, state_);
  Tensors expected = work(moved_to(device_, inputs));
  const double size = distance(device_, expected);
  if (!std::isfinite(size)) return expected;  // nothing can be compared with this, so the next call tries
  const double step = distance(device_, state_, before);
  const Tensors after = moved_to(at::kCPU, state_);
  restore(before);

  // The capture sees zeros, so a value that it wrongly freezes shows in the check.
  for (const at::Tensor& input : inputs)
    inputs_.push_back(input.defined() ? at::zeros(input.sizes(), input.options().device(device_)) : input);
  graph_ = driver()->capture(device_, [&] { outputs_ = work(inputs_); });
  Tensors results = replay(inputs);

  const double output_error = distance(device_, results, expected);
  const double step_error = distance(device_, state_, after);
  if (output_error <= kOutputTolerance * size && step_error <= kStepTolerance * step) {
    captured_ = latest_;
    return results;
  }
  restore(before);
  fail(
      "the CUDA graph of {} does not repeat its plain execution (results differ by {:.2g} of {:.2g}, changes "
      "by "
      "{:.2g} of {:.2g}); run with --cuda kernels, and please report this with the GPU's name",
      name_, output_error, size, step_error, step);
}

}  // namespace scorch::ops::cuda
