#include "ops/cuda/layers.hpp"

#include <ATen/ATen.h>

#include "ops/autograd.hpp"
#include "ops/cuda/checks.hpp"
#include "ops/cuda/driver.hpp"
#include "ops/reference.hpp"

namespace scorch::ops::cuda {
namespace {

at::Tensor dense_as(const at::Tensor& x, at::ScalarType type) {
  return x.defined() ? x.to(type).contiguous() : x;
}

/// For `channels` at every position of `like`, [N, ..., any]. Packs are wide if they suit all of `arrays`.
Tiling tiling_of(const at::Tensor& like, int64_t channels, const Tensors& arrays) {
  const bool wide = std::ranges::all_of(arrays, [](const at::Tensor& x) {
    return !x.defined() ||
           (x.size(-1) % kWideLanes == 0 && reinterpret_cast<uintptr_t>(x.data_ptr()) % 16 == 0);
  });
  return {like.size(0), like.numel() / like.size(0) / like.size(-1), static_cast<int>(channels),
          wide ? kWideLanes : 1, like.scalar_type() == at::kBFloat16};
}

PerSample rows_of(const at::Tensor& x, const Tiling& tiling, at::Device device) {
  if (!x.defined()) return {};
  const int64_t rows = x.numel() / tiling.channels;
  TORCH_CHECK(x.size(-1) == tiling.channels && (rows == 1 || rows == tiling.samples), "cannot add ",
              x.sizes(), " to ", tiling.samples, " samples of ", tiling.channels, " channels");
  return {address<float>(x, device), rows == 1 ? 0 : tiling.channels};
}

Joined side_by_side(const at::Tensor& first, const at::Tensor& second) {
  const auto split = static_cast<int>(first.size(-1));
  return {address(first, first.device(), first.scalar_type()),
          address(second, first.device(), first.scalar_type()), split,
          split + static_cast<int>(second.defined() ? second.size(-1) : 0)};
}

/// A norm's settings. It holds no tensors, so that a backward pass can capture it.
class NormPass {
 public:
  /// Positions in the lists of tensors and gradients. Those before kKeep are the inputs.
  enum Place { kFirst, kSecond, kGain, kNormBias, kPendingBias, kPendingShift, kKeep, kTable };

  explicit NormPass(const Norm& norm)
      : groups_(norm.groups), epsilon_(norm.epsilon), silu_(norm.silu), keep_chance_(norm.keep_chance) {}

  void forward(const Tensors& given, const at::Tensor& y) const {
    at::Tensor partial_sums;
    const NormJob job = job_of(given, y, partial_sums);
    driver()->launch(y.device(), Tiled<NormSums>{{job}});
    driver()->launch(y.device(), NormCoefficients{job});
    driver()->launch(y.device(), Tiled<NormOutput>{{job}});
  }

  Tensors operator()(const BackwardCall& call) const {
    const auto& [dy, given, wanted] = call;
    const at::Tensor planes = at::empty({kGradientPlanes, dy.size(0), dy.size(3)}, given[kTable].options());
    Tensors gradients(kKeep);
    for (const Place half : {kFirst, kSecond}) {
      if (given[half].defined()) gradients[half] = at::empty(given[half].sizes(), dy.options());
    }
    at::Tensor partial_sums;
    NormJob job = job_of(given, dy, partial_sums);
    job.gradients = {address<float>(planes, dy.device()), dy.size(0), dy.size(3)};
    job.dx = side_by_side(gradients[kFirst], gradients[kSecond]);
    driver()->launch(dy.device(), Tiled<NormGradientSums>{{job}});
    driver()->launch(dy.device(), NormGradientCoefficients{job});
    driver()->launch(dy.device(), Tiled<NormInputGradient>{{job}});

    const at::Tensor totals = planes.narrow(0, 0, kSlope).sum(1);
    for (const auto& [place, plane] : {std::pair<Place, int64_t>{kGain, kByGain},
                                       {kNormBias, kByBias},
                                       {kPendingBias, kByOffsets},
                                       {kPendingShift, kByOffsets}}) {
      if (!wanted[place]) continue;
      gradients[place] =
          (given[place].numel() == dy.size(3) ? totals : planes)[plane].view(given[place].sizes());
    }
    return gradients;
  }

 private:
  /// Also makes the `partial_sums`, which must last until the kernels are queued.
  NormJob job_of(const Tensors& given, const at::Tensor& y, at::Tensor& partial_sums) const {
    const at::Device device = y.device();
    const Tiling tiling =
        tiling_of(given[kFirst], y.size(3), {given[kFirst], given[kSecond], given[kKeep], y});
    partial_sums = at::empty({tiling.samples, tiling.chunks, 2, tiling.channels}, given[kTable].options());
    const auto rows = [&](Place place) { return rows_of(given[place], tiling, device); };
    return {.tiling = tiling,
            .x = side_by_side(given[kFirst], given[kSecond]),
            .offsets = {rows(kPendingBias), rows(kPendingShift)},
            .gain = rows(kGain),
            .bias = rows(kNormBias),
            .group_width = static_cast<int>(tiling.channels / groups_),
            .epsilon = static_cast<float>(epsilon_),
            .silu = silu_,
            .keep = static_cast<const uint8_t*>(address(given[kKeep], device, at::kBool)),
            .keep_scale = static_cast<float>(1 / keep_chance_),
            .partial_sums = address<float>(partial_sums, device),
            .table = {address<float>(given[kTable], device), tiling.samples, tiling.channels},
            .y = address(y, device, given[kFirst].scalar_type())};
  }

  int64_t groups_;
  double epsilon_;
  bool silu_;
  double keep_chance_;
};

/// x + bias + shift + residual, any of which but x may be undefined.
at::Tensor with_terms(const at::Tensor& x, const Pending& offsets, const at::Tensor& residual) {
  if (!offsets.bias.defined() && !offsets.shift.defined() && !residual.defined()) return x;
  TORCH_CHECK(!residual.defined() || residual.sizes() == x.sizes(), "cannot add a residual of another shape");
  const at::ScalarType type = x.scalar_type();
  const at::Device device = x.device();
  const Tensors inputs{x.contiguous(), dense_as(offsets.bias, at::kFloat),
                       dense_as(offsets.shift, at::kFloat), dense_as(residual, type)};
  at::Tensor y = at::empty(x.sizes(), x.options());
  const Tiling tiling = tiling_of(y, y.size(-1), {inputs[0], inputs[3], y});
  const Offsets rows{rows_of(inputs[1], tiling, device), rows_of(inputs[2], tiling, device)};
  driver()->launch(device, Tiled<AddTerms>{{tiling, address(inputs[0], device, type), rows,
                                            address(inputs[3], device, type), address(y, device, type)}});

  return differentiable(
      std::move(y), inputs, {}, [shared = rows.shift.stride == 0](const BackwardCall& call) {
        const at::Tensor& dy = call.dy;
        Tensors gradients{dy, {}, {}, dy};
        if (!call.wanted[1] && !call.wanted[2]) return gradients;
        const at::Tensor per_sample = dy.view({dy.size(0), -1, dy.size(-1)}).sum(1, false, at::kFloat);
        gradients[1] = per_sample.sum(0);
        gradients[2] = shared ? gradients[1].unsqueeze(0) : per_sample;
        return gradients;
      });
}

/// Contiguous `x` as a matrix of `rows` rows, transposed, in a tensor of this shape and type.
at::Tensor transposed(const at::Tensor& x, int64_t rows, at::IntArrayRef shape, at::ScalarType type) {
  at::Tensor y = at::empty(shape, x.options().dtype(type));
  driver()->launch(x.device(), Transpose{rows, x.numel() / rows, address(x, x.device(), x.scalar_type()),
                                         x.scalar_type() == at::kBFloat16, address(y, x.device(), type),
                                         type == at::kBFloat16});
  return y;
}

/// The same [3, 3, in, out] values in `type`, lying in memory as cuDNN wants them: [out, 3, 3, in].
at::Tensor filters_for_cudnn(const at::Tensor& given, at::ScalarType type) {
  const at::Tensor weight = dense_as(given, at::kFloat);
  const int64_t in = weight.size(2);
  const int64_t out = weight.size(3);
  const auto backward = [in, out](const BackwardCall& call) {
    return Tensors{transposed(call.dy, out, {3, 3, in, out}, at::kFloat)};
  };
  return differentiable(transposed(weight, 9 * in, {out, 3, 3, in}, type), {weight}, {}, backward)
      .permute({1, 2, 3, 0});
}

void check_layers_once(at::Device device, at::ScalarType type) {
  if (type == at::kFloat) forbid_tf32();
  check_once(type == at::kFloat ? Family::kFp32Layers : Family::kBf16Layers, device);
}

}  // namespace

at::Tensor group_norm(const Channels& x, const Norm& norm, const Pending& pending) {
  const at::ScalarType type = x.first.scalar_type();
  check_layers_once(x.first.device(), type);
  const Tensors inputs{x.first.contiguous(),
                       dense_as(x.second, type),
                       dense_as(norm.gain, at::kFloat),
                       dense_as(norm.bias, at::kFloat),
                       dense_as(pending.bias, at::kFloat),
                       dense_as(pending.shift, at::kFloat)};
  const int64_t width = x.first.size(3) + (x.second.defined() ? x.second.size(3) : 0);
  Tensors given = inputs;
  given.push_back(dense_as(norm.keep, at::kBool));
  given.push_back(at::empty({kNormPlanes, x.first.size(0), width}, x.first.options().dtype(at::kFloat)));
  at::Tensor y = at::empty({x.first.size(0), x.first.size(1), x.first.size(2), width}, x.first.options());
  const NormPass pass(norm);
  pass.forward(given, y);
  return differentiable(std::move(y), inputs, std::move(given), pass);
}

at::Tensor conv3x3(const Channels& x, const Affine& layer, const Fusion& fusion, const Pending& pending) {
  TORCH_CHECK(fusion.norm || !(pending.bias.defined() || pending.shift.defined()),
              "pending terms need a norm");
  const at::ScalarType type = compute_type(x.first.device());
  check_layers_once(x.first.device(), type);
  Channels input{dense_as(x.first, type), dense_as(x.second, type)};
  if (fusion.norm) input = {cuda::group_norm(input, *fusion.norm, pending)};
  const at::Tensor y =
      reference::conv3x3(input, {filters_for_cudnn(layer.weight, type)}, {.resample = fusion.resample});
  return with_terms(y, {layer.bias, fusion.shift}, fusion.residual);
}

at::Tensor linear(const Channels& x, const Affine& layer, const at::Tensor& residual) {
  const at::ScalarType type = x.first.scalar_type();
  const auto as_rows = [&](const at::Tensor& part) { return part.to(type).reshape({-1, part.size(-1)}); };
  Tensors weights{layer.weight.to(type)};
  if (x.second.defined()) weights = weights[0].split_with_sizes({x.first.size(-1), x.second.size(-1)});
  // cuBLAS adds the bias as it writes, unless a pass for the residual follows anyway.
  at::Tensor y = residual.defined() ? as_rows(x.first).mm(weights[0])
                                    : at::addmm(layer.bias.to(type), as_rows(x.first), weights[0]);
  if (x.second.defined()) y.addmm_(as_rows(x.second), weights[1]);
  at::DimVector shape(x.first.sizes());
  shape.back() = layer.weight.size(1);
  y = y.view(shape);
  if (!residual.defined()) return y;
  check_layers_once(y.device(), type);
  return with_terms(y, {layer.bias}, residual);
}

}  // namespace scorch::ops::cuda
