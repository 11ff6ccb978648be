#include "on_gpu.hpp"
#include "ops/cuda/checks.hpp"
#include "ops/cuda/layers.hpp"
#include "ops/noise.hpp"
#include "watched_driver.hpp"

namespace scorch::ops::cuda {
namespace {

using Kernels = OnGpu;

LayerCase random_case(uint64_t number) {
  uint32_t throws = 0;
  const auto between = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random_bits({number}, throws++) % (most - least + 1));
  };
  const int64_t unit = number % 2 == 0 ? 1 : kWideLanes;
  const int64_t groups = between(1, 5);
  const int64_t packs = groups * between(2, 11);
  const int64_t second = between(0, 1) * between(1, packs - 1);
  return {between(1, 3),
          between(2, 15),
          between(2, 15),
          unit * (packs - second),
          unit * second,
          groups,
          unit * between(1, unit == 1 ? 45 : 5),
          static_cast<Resample>(between(0, 3)),
          between(0, 2) > 0,
          between(0, 1) > 0,
          between(0, 2) > 0};
}

TEST_F(Kernels, LayersEqualTheirReferencesAtRandomSizes) {
  for (int i = 0; i < 24; ++i) {
    SCOPED_TRACE(i);
    const LayerCase sizes = random_case(i);
    for (const auto& [type, tolerance] : {std::pair{at::kFloat, 5e-5}, {at::kBFloat16, 1.5e-2}}) {
      EXPECT_LT(norm_error(sizes, kGpu, type), tolerance) << type;
      EXPECT_LT(conv_error(sizes, kGpu, type), 2 * tolerance) << type;
      EXPECT_LT(linear_error(sizes, kGpu, type), 2 * tolerance) << type;
    }
  }
}

TEST_F(Kernels, NormAtExtremeSizes) {
  EXPECT_LT(norm_error({1, 1, 1, 8, 0, 2}, kGpu, at::kFloat), 5e-5);
  EXPECT_LT(norm_error({1, 131, 133, 2, 0, 1}, kGpu, at::kFloat), 5e-5);   // many chunks
  EXPECT_LT(norm_error({1, 65, 65, 32, 1, 3}, kGpu, at::kFloat), 5e-5);    // a second half of one channel
  EXPECT_LT(norm_error({1, 65, 65, 31, 0, 1}, kGpu, at::kFloat), 5e-5);    // the last chunk is empty
  EXPECT_LT(norm_error({2, 3, 2, 1024, 520, 1}, kGpu, at::kFloat), 5e-5);  // a group wider than a block
  EXPECT_LT(norm_error({1100, 2, 3, 8, 0, 2}, kGpu, at::kFloat), 5e-5);
  EXPECT_LT(norm_error({.count = 1, .height = 60, .width = 60, .first = 40, .groups = 4, .mean = 1000}, kGpu,
                       at::kFloat),
            1e-3);
}

TEST_F(Kernels, NormTakesImagesThatAreNotAlignedAndPassesOnNotANumber) {
  const at::Tensor ones = at::ones(8, kGpu);
  const at::Tensor x = ops::normal({}, 0, {1, 129}, kGpu).narrow(1, 1, 128).view({1, 4, 4, 8});
  EXPECT_TRUE(
      at::allclose(ops::group_norm({x}, {ones, ones}), ops::group_norm({x.clone()}, {ones, ones}), 0, 1e-5));
  x[0][1][1][1].fill_(NAN);
  EXPECT_TRUE(ops::group_norm({x.to(at::kBFloat16)}, {ones, ones}).isnan().all().item<bool>());
}

TEST_F(Kernels, RefuseATensorOnAnotherDevice) {
  EXPECT_THAT(failure([] { ops::group_norm({at::ones({1, 2, 2, 8}, kGpu)}, {at::ones(8), at::ones(8)}); }),
              HasSubstr("on cpu"));
  EXPECT_THAT(failure([] { at::ones(2, kGpu).add_(at::ones(2)); }), HasSubstr("same device"));
}

TEST(Bf16, RoundsAsLibTorchDoes) {
  for (uint32_t high = 0; high < 1 << 16; ++high) {
    for (const uint32_t low : {0, 0x7FFF, 0x8000, 0x8001, 0xFFFF}) {
      const auto value = std::bit_cast<float>(high << 16 | low);
      Bf16 own{};
      assign(own, value);
      ASSERT_TRUE(std::isnan(value) ? std::isnan(widened(own)) : own.bits == c10::BFloat16(value).x) << value;
    }
  }
}

TEST_F(Kernels, NoiseIsTheCpus) {
  for (const int64_t length : {1, 2, 7, 8, 12, 1029})
    EXPECT_LT(noise_error(67, length, kGpu), 1e-5) << length;
  EXPECT_TRUE(ops::uniform({3}, 9, {5, 3, 7}, kGpu).cpu().equal(ops::uniform({3}, 9, {5, 3, 7})));
  EXPECT_EQ(ops::normal({}, 0, {2, 3}, at::device(kGpu).dtype(at::kDouble)).scalar_type(), at::kDouble);
}

TEST_F(Kernels, UpdateEqualsTheCpus) {
  EXPECT_LT(update_error({1}, kGpu), 1e-5);
  EXPECT_LT(update_error({4095, 4096, 4097, 1, 300 * 4096 + 1, 77}, kGpu), 1e-5);
  EXPECT_LT(update_error(std::vector<int64_t>(2 * SlotList::kMost + 1, 19), kGpu), 1e-5);
}

TEST_F(Kernels, FirstUseChecksCatchAnyKernelThatDoesNothing) {
  const auto check_all = [] {
    for (const Family family : {Family::kNoise, Family::kUpdate, Family::kBf16Layers}) check(family, kGpu);
  };
  check_all();
  for (size_t kind = 0; kind < std::variant_size_v<AnyKernel>; ++kind) {
    // Memory that a real GPU reuses could hold the right answer from the run before.
    driver()->reset_peak(kGpu);
    const WatchedDriver broken(kind);
    EXPECT_THAT(failure(check_all),
                AllOf(HasSubstr("differ from their reference"), HasSubstr("--cuda plain")))
        << "kernel " << kind;
  }
}

}  // namespace
}  // namespace scorch::ops::cuda
