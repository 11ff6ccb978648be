// Counter-based random bits, with no tensors involved.
#pragma once

#include <array>
#include <cstdint>

namespace scorch {

/// What a random number is for. Stored runs depend on these values, so they never change.
enum class Stream : uint8_t {
  kPrior = 0,          ///< the noise that sampling starts from
  kSamplerStep = 1,    ///< noise added by a stochastic sampler
  kTrainNoise = 2,     ///< eps in the training loss
  kTrainTime = 3,      ///< the noise level of a training example
  kShuffle = 4,        ///< the order of an epoch
  kFlip = 5,           ///< mirroring of a training image
  kSplit = 6,          ///< which examples are held out
  kDropout = 7,        ///< dropout masks
  kDropCondition = 8,  ///< hiding the condition, for classifier-free guidance
  kWeights = 9,        ///< initial weights
  kProbe = 10,         ///< Hutchinson's probe
  kDequantise = 11,    ///< the fraction added to integer pixels
  kKnownNoise = 12,    ///< noise on given data, in inpainting and editing
  kSimulation = 13,    ///< forward simulation, and draws from a mixture
  kEvaluation = 14,    ///< projections, subsets and held-out noise
};

/// Names an endless table of random numbers, with a row for each sample. Numbers from different keys or
/// rows are independent, so no result depends on batch size, thread count or order.
struct NoiseKey {
  uint64_t seed = 0;
  Stream stream = Stream::kPrior;
  uint64_t draw = 0;  ///< counts uses of the stream, such as steps; 56 bits
};

using PhiloxBlock = std::array<uint32_t, 4>;

/// Philox4x32-10 (Salmon et al., 2011).
constexpr PhiloxBlock philox(PhiloxBlock c, uint64_t key) {
  auto k0 = static_cast<uint32_t>(key);
  auto k1 = static_cast<uint32_t>(key >> 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    const uint64_t p0 = uint64_t{0xD2511F53} * c[0];
    const uint64_t p1 = uint64_t{0xCD9E8D57} * c[2];
    c = {static_cast<uint32_t>(p1 >> 32) ^ c[1] ^ k0, static_cast<uint32_t>(p1),
         static_cast<uint32_t>(p0 >> 32) ^ c[3] ^ k1, static_cast<uint32_t>(p0)};
  }
  return c;
}

/// The 128 bits at `block` in the row of `sample`.
constexpr PhiloxBlock random_block(const NoiseKey& key, uint32_t sample, uint32_t block = 0) {
  const auto high = static_cast<uint32_t>(key.draw >> 32) << 8 | static_cast<uint32_t>(key.stream);
  return philox({block, sample, static_cast<uint32_t>(key.draw), high}, key.seed);
}

constexpr uint64_t random_bits(const NoiseKey& key, uint32_t sample) {
  const PhiloxBlock bits = random_block(key, sample);
  return uint64_t{bits[0]} << 32 | bits[1];
}

/// Uniform on the open interval (0, 1).
constexpr double random_fraction(const NoiseKey& key, uint32_t sample) {
  return (static_cast<double>(random_bits(key, sample) >> 12) + 0.5) * 0x1p-52;
}

}  // namespace scorch
