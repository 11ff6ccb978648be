#include "ops/noise.hpp"

#include <numbers>

#include "support/gradients.hpp"

namespace scorch::ops {
namespace {

TEST(Noise, PhiloxGivesItsPublishedAnswers) {
  EXPECT_EQ(philox({0, 0, 0, 0}, 0), (PhiloxBlock{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0x299f31d0a4093822),
            (PhiloxBlock{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Noise, IsBoxMullerOnTheSamplesOwnBlocks) {
  const NoiseKey key{uint64_t{5} << 40, Stream::kProbe, 3};
  const at::Tensor z = normal(key, 10, {300, 7});
  for (const int row : {0, 31, 32, 299}) {
    const PhiloxBlock bits = random_block(key, 10 + row, 1);
    const auto u = [&](int word) { return ((bits[word] >> 9) + 0.5) * 0x1p-23; };
    EXPECT_NEAR(z[row][5].item<double>(),
                std::sqrt(-2 * std::log(u(0))) * std::sin(2 * std::numbers::pi * u(1)), 1e-5);
  }
}

TEST(Noise, OfASampleDoesNotDependOnItsBatch) {
  for (const int64_t length : {1, 2, 9, 784}) {
    EXPECT_TRUE(normal({}, 0, {64, length}).slice(0, 5, 8).equal(normal({}, 5, {3, length})));
    EXPECT_TRUE(bernoulli({}, 0, {64, length}, 0.5).slice(0, 63).equal(bernoulli({}, 63, {1, length}, 0.5)));
  }
  EXPECT_FALSE(normal({.seed = 1}, 0, {1, 4}).equal(normal({.seed = 1 + (uint64_t{1} << 32)}, 0, {1, 4})));
}

TEST(Noise, HasTheRightDistribution) {
  const at::Tensor z = normal({}, 0, {1000, 1000}, at::kDouble);
  EXPECT_NEAR(z.mean().item<double>(), 0, 4e-3);
  EXPECT_NEAR(z.square().mean().item<double>(), 1, 6e-3);
  EXPECT_NEAR(z.pow(4).mean().item<double>(), 3, 4e-2);
  EXPECT_NEAR((z * z.roll(1, 0)).mean().item<double>(), 0, 4e-3);
  EXPECT_NEAR((z * z.roll(1, 1)).mean().item<double>(), 0, 4e-3);
  EXPECT_NEAR(uniform({}, 0, {1000, 1000}).var().item<double>(), 1.0 / 12, 3e-4);
  EXPECT_NEAR(bernoulli({}, 0, {1000, 1000}, 0.9).to(at::kDouble).mean().item<double>(), 0.9, 1.2e-3);
}

}  // namespace
}  // namespace scorch::ops
