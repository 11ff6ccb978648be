#include "eval/features.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>

#include "io/safetensors.hpp"
#include "support/checks.hpp"

namespace scorch {
namespace {

const fs::path kFixtures = "tests/eval/fixtures";

/// As in make_references.py, but in model scale.
at::Tensor pattern_images(int64_t channels, int64_t size) {
  const at::Tensor wave = at::arange(2 * channels * size * size, at::kDouble).mul(0.37).sin();
  return ((127.5 + 120 * wave).round() / 127.5 - 1).to(at::kFloat).view({2, channels, size, size});
}

at::Tensor features_of(const FeatureConfig& config, const at::Tensor& x) {
  return load_features(config, {.shape = x.sizes().slice(1).vec()}, at::kCPU)->extract(x);
}

double error_against(const std::string& reference, const at::Tensor& features) {
  const at::Tensor expected =
      load_safetensors(kFixtures / "dinov2-features.safetensors").tensors.at(reference);
  return ((features - expected).abs().max() / expected.abs().max()).item<double>();
}

TEST(Dinov2, GivesTransformersFeaturesAtAnySize) {
  const fs::path tiny = kFixtures / "tiny-dinov2";
  EXPECT_LT(error_against("tiny_colour", features_of({tiny, 20}, pattern_images(3, 20))), 1e-4);
  EXPECT_LT(error_against("tiny_grey_enlarged", features_of({tiny, 32}, pattern_images(1, 6))), 1e-4);
  EXPECT_LT(
      error_against("tiny_shrunk", features_of({tiny / "model.safetensors", 12}, pattern_images(3, 30))),
      1e-4);
}

TEST(Dinov2, GivesTransformersFeaturesWithThePublishedWeights) {
  const char* folder = std::getenv("SCORCH_TEST_DINOV2");
  if (folder == nullptr) GTEST_SKIP() << "SCORCH_TEST_DINOV2 does not name a copy of facebook/dinov2-small";
  const double error = error_against("small", features_of({folder}, pattern_images(3, 28)));
  RecordProperty("error", fmt::format("{:.2g}", error));
  EXPECT_LT(error, 1e-4);
}

TEST(Dinov2, RefusesWhatItWouldMisread) {
  const Scratch folder;
  const at::Tensor images = pattern_images(3, 8);
  const auto refused = [&](const FeatureConfig& config) {
    return refusal([&] { features_of(config, images); });
  };
  Safetensors weights = load_safetensors(kFixtures / "tiny-dinov2/model.safetensors");
  save_safetensors(folder / "model.safetensors", weights);
  EXPECT_THAT(refused({folder.path(), 8}), HasSubstr("config.json: no such file"));
  folder.write("config.json", R"({"num_attention_heads": 3})");
  EXPECT_THAT(refused({folder.path(), 8}), HasSubstr("3 does not divide"));
  EXPECT_THAT(refused({folder.path(), 10}), HasSubstr("do not tile 10"));
  weights.tensors["embeddings.register_tokens"] = images;
  save_safetensors(folder / "model.safetensors", weights);
  EXPECT_THAT(refused({folder.path(), 8}), HasSubstr("'embeddings.register_tokens' has no place"));
  EXPECT_THAT(refused({"tests/model/fixtures/version1-images.safetensors"}), HasSubstr("is missing"));
  EXPECT_THAT(refusal([&] { features_of({folder.path()}, images.flatten(1)); }),
              HasSubstr("grey or colour images"));
}

TEST(TorchScript, IsFedAsAskedAndToldToReturnFeatures) {
  const at::Tensor grey = pattern_images(1, 6);
  const at::Tensor means = grey.mean({2, 3});
  const fs::path file = kFixtures / "channel-means.pt";
  const at::Tensor levels = features_of({file}, grey);
  ASSERT_EQ(levels.sizes(), at::IntArrayRef({2, 3}));
  EXPECT_TRUE(levels.allclose((means + 1).expand({2, 3}) * 127.5));
  EXPECT_TRUE(features_of({file, {}, FeatureInput::kOwn}, grey).allclose(means));
  EXPECT_TRUE(features_of({kFixtures / "bytes-only.pt", {}, FeatureInput::kBytes}, grey)
                  .equal(((grey + 1) * 127.5).round().flatten(1).slice(1, 0, 5)));
}

TEST(TorchScript, NamesTheCauseOfAFailure) {
  const at::Tensor grey = pattern_images(1, 6);
  EXPECT_THAT(refusal([&] { features_of({kFixtures / "bytes-only.pt"}, grey); }),
              AllOf(HasSubstr("bytes, please"), HasSubstr("feature input")));
  EXPECT_THAT(refusal([&] { features_of({kFixtures / "tiny-dinov2/config.json"}, grey); }),
              HasSubstr("not a TorchScript module"));
}

}  // namespace
}  // namespace scorch
