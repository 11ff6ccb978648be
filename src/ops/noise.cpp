#include "ops/noise.hpp"

#include <ATen/ATen.h>

#include <cmath>
#include <numbers>

namespace scorch::ops {
namespace {

float unit(uint32_t bits) { return (static_cast<float>(bits >> 9) + 0.5F) * 0x1p-23F; }

template <class T, int PerBlock, class Convert>
at::Tensor fill_rows(const NoiseKey& key, int64_t first, at::IntArrayRef shape, Convert convert) {
  at::Tensor out = at::empty(shape, at::CppTypeToScalarType<T>::value);
  const int64_t length = c10::multiply_integers(shape.slice(1));
  T* data = out.data_ptr<T>();
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t i = 0; i < length; i += PerBlock) {
      const std::array<T, PerBlock> values = convert(random_block(key, first + row, i / PerBlock));
      std::copy_n(values.begin(), std::min<int64_t>(PerBlock, length - i), data + row * length + i);
    }
  }
  return out;
}

}  // namespace

at::Tensor normal(const NoiseKey& key, int64_t first, at::IntArrayRef shape, at::TensorOptions options) {
  return fill_rows<float, 4>(key, first, shape,
                             [](const PhiloxBlock& bits) {
                               std::array<float, 4> z{};
                               for (int i = 0; i < 4; i += 2) {
                                 const float radius = std::sqrt(-2 * std::log(unit(bits[i])));
                                 const float angle = 2 * std::numbers::pi_v<float> * unit(bits[i + 1]);
                                 z[i] = radius * std::cos(angle);
                                 z[i + 1] = radius * std::sin(angle);
                               }
                               return z;
                             })
      .to(options);
}

at::Tensor uniform(const NoiseKey& key, int64_t first, at::IntArrayRef shape, at::TensorOptions options) {
  return fill_rows<float, 4>(key, first, shape,
                             [](const PhiloxBlock& bits) {
                               return std::array{unit(bits[0]), unit(bits[1]), unit(bits[2]), unit(bits[3])};
                             })
      .to(options);
}

at::Tensor bernoulli(const NoiseKey& key, int64_t first, at::IntArrayRef shape, double chance,
                     at::Device device) {
  const auto threshold = static_cast<uint32_t>(std::lround(chance * 65536));
  return fill_rows<bool, 8>(key, first, shape,
                            [&](const PhiloxBlock& bits) {
                              std::array<bool, 8> kept{};
                              for (int i = 0; i < 8; ++i)
                                kept[i] = (bits[i / 2] >> (i % 2 * 16) & 0xFFFF) < threshold;
                              return kept;
                            })
      .to(device);
}

}  // namespace scorch::ops
