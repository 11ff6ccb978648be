#include "eval/distances.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <numbers>

#include "ops/noise.hpp"
#include "support/checks.hpp"

namespace scorch {
namespace {

at::Tensor gaussian_rows(uint64_t seed, int64_t count, int64_t dimension) {
  return ops::normal({seed}, 0, {count, dimension}, at::kDouble);
}

at::Tensor column_with(const std::vector<double>& values) {
  return at::tensor(values, at::kDouble).unsqueeze(1);
}

TEST(SlicedWasserstein, IsExactOnALineForUnequalCounts) {
  // A third moves from 0 to 1, a sixth from 0 to 2, a sixth from 6 to 2, and a third stays.
  EXPECT_NEAR(sliced_wasserstein(column_with({6, 0}), column_with({1, 6, 2})), 1 / 3.0 + 2 / 6.0 + 4 / 6.0,
              1e-12);
}

TEST(SlicedWasserstein, OfAShiftIsItsMeanProjection) {
  const at::Tensor a = gaussian_rows(1, 500, 2);
  EXPECT_EQ(sliced_wasserstein(a, a), 0);
  EXPECT_NEAR(sliced_wasserstein(a, a + column_with({3, 4}).t()), 5 * 2 / std::numbers::pi, 0.3);
}

TEST(KernelDistance, MatchesTheClosedFormForGaussians) {
  // With x - y normal around d, of variance 2: E exp(-g (x - y)^2) = exp(-g d^2 / (1 + 4 g)) / sqrt(1 + 4 g).
  double expected = 0;
  for (const double g : {0.5, 2.0, 8.0, 32.0})
    expected += (1 - std::exp(-g * 4 / (1 + 4 * g))) / std::sqrt(1 + 4 * g) / 2;
  EXPECT_NEAR(
      kernel_distance(gaussian_rows(1, 2500, 1) + 2, gaussian_rows(2, 1500, 1), KernelType::kGaussians),
      expected, 0.06 * expected);
}

TEST(KernelDistance, IsUnbiasedForSmallSets) {
  // By hand: the kernel is 27 within the first set, 1 within the second, and 1, 8, 1, 27 between them.
  EXPECT_NEAR(kernel_distance(column_with({1, 2}), column_with({0, 1}), KernelType::kCubic),
              27 + 1 - 2 * (1 + 8 + 1 + 27) / 4.0, 1e-12);
  double sum = 0;
  for (uint64_t seed = 0; seed < 200; ++seed)
    sum += kernel_distance(gaussian_rows(2 * seed, 20, 8), gaussian_rows(2 * seed + 1, 20, 8),
                           KernelType::kGaussians);
  EXPECT_NEAR(sum / 200, 0, 0.005);  // the biased estimate gives 0.09
}

TEST(FrechetDistance, MatchesTheClosedFormWhereCovariancesDoNotCommute) {
  const at::Tensor a = gaussian_rows(1, 50, 2).mm(gaussian_rows(2, 2, 2));
  const at::Tensor b = gaussian_rows(3, 70, 2).mm(gaussian_rows(4, 2, 2)) + 1;
  // For a 2 x 2 matrix, tr sqrt(M) = sqrt(tr M + 2 sqrt(det M)).
  const at::Tensor product = a.t().cov().mm(b.t().cov());
  const at::Tensor expected = (a.mean(0) - b.mean(0)).square().sum() + (a.t().cov() + b.t().cov()).trace() -
                              2 * (product.trace() + 2 * product.det().sqrt()).sqrt();
  EXPECT_NEAR(frechet_distance(a, b), expected.item<double>(), 1e-10);
}

TEST(FrechetDistance, IsRealNeverNegativeAndAboutZeroForASetAgainstItself) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    // Fewer rows than columns, in float32, and far from the origin.
    const at::Tensor a = (gaussian_rows(seed, 5 + 20 * seed, 96) * 3 + 100).to(at::kFloat);
    EXPECT_THAT(frechet_distance(a, a), AllOf(::testing::Ge(0), ::testing::Lt(1e-3)));
  }
  const at::Tensor constant = column_with({2, 2, 2});
  EXPECT_EQ(frechet_distance(constant, constant + 3), 9);
}

TEST(PrecisionAndRecall, TellALostModeFromAnInventedOne) {
  const at::Tensor one = gaussian_rows(1, 1200, 2);
  const at::Tensor two = at::cat({gaussian_rows(2, 600, 2), gaussian_rows(3, 600, 2) + 50});
  EXPECT_GT(share_within(one, two), 0.93);
  EXPECT_NEAR(share_within(two, one), 0.49, 0.02);
  // The third neighbour of 0 is 4, and that of 4 is 0.
  EXPECT_EQ(share_within(column_with({-4.5, -3.5, 7.5, 8.5}), column_with({0, 1, 2, 4})), 0.5);
}

}  // namespace
}  // namespace scorch
