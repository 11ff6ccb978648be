#include "data/resize.hpp"

#include <ATen/ATen.h>

#include "image/decode.hpp"

namespace scorch {

std::optional<std::array<int64_t, 2>> chosen_size(const DataConfig& config) {
  if (!config.size) return std::nullopt;
  if (const auto* side = std::get_if<int64_t>(&*config.size)) return std::array{*side, *side};
  const auto& sides = std::get<std::vector<int64_t>>(*config.size);
  return std::array{sides.at(0), sides.at(1)};
}

void check_channels(int64_t have, int64_t want) {
  require(have == want || have == 1 || (have == 3 && want == 1), "it has {} channels where {} are needed",
          have, want);
}

at::Tensor fit_images(at::Tensor images, const std::vector<int64_t>& shape) {
  check_channels(images.size(1), shape[0]);
  if (images.size(1) > shape[0]) {
    // Rec. 601 luma, written so that equal channels give exactly their value.
    const at::Tensor green = images.narrow(1, 1, 1);
    images = green + 0.299 * (images.narrow(1, 0, 1) - green) + 0.114 * (images.narrow(1, 2, 1) - green);
  }
  const int64_t rows = cropped_length(images.size(2), images.size(3), shape[1], shape[2]);
  const int64_t columns = cropped_length(images.size(3), images.size(2), shape[2], shape[1]);
  images =
      images.narrow(2, (images.size(2) - rows) / 2, rows).narrow(3, (images.size(3) - columns) / 2, columns);
  if (rows != shape[1] || columns != shape[2]) {
    images = at::_upsample_bicubic2d_aa(images.contiguous(), {shape[1], shape[2]}, /*align_corners=*/false);
  }
  return images.expand({-1, shape[0], -1, -1});
}

at::Tensor pixels_to_model(const at::Tensor& pixels, double black, double white) {
  if (black == -1 && white == 1) return pixels.to(at::kFloat);
  const at::ScalarType exact =
      pixels.itemsize() > 2 && pixels.scalar_type() != at::kFloat ? at::kDouble : at::kFloat;
  return (pixels.to(exact) - (black + white) / 2).div_((white - black) / 2).to(at::kFloat);
}

at::Tensor model_to_pixels(const at::Tensor& x, int64_t bits) {
  const double half = bits == 8 ? 127.5 : 32767.5;
  return x.to(at::kFloat).clamp(-1, 1).add_(1).mul_(half).round_().to(bits == 8 ? at::kByte : at::kUInt16);
}

}  // namespace scorch
