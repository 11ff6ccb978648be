#include "train/loss.hpp"

#include "fixtures.hpp"

namespace scorch {
namespace {

TEST(Loss, EqualsTheTextbookFormulaAndItsAutogradGradient) {
  const at::Tensor x0 = examples(0, {3, 2, 2, 2}).x;
  const at::Tensor eps = examples(1, {3, 2, 2, 2}).x;
  const ProcessPtr process = process_named("vp");
  const std::vector<Level> levels{process->at(0.1), process->at(0.5), process->at(0.9)};
  const auto column = [&](auto value) {
    return at::tensor({value(levels[0]), value(levels[1]), value(levels[2])}, at::kFloat).view({3, 1, 1, 1});
  };
  const at::Tensor alpha = column([](const Level& level) { return level.alpha; });
  const at::Tensor sigma = column([](const Level& level) { return level.sigma; });

  // Song et al.'s likelihood weighting of a score model: g^2 |s + eps / sigma|^2.
  const Objective objective{process, Prediction::kScore, Convention::kPlain, {WeightType::kLikelihood}};
  const std::vector<LevelTerms> terms{{objective, levels[0]}, {objective, levels[1]}, {objective, levels[2]}};
  const NoisedBatch noised(terms, x0, eps, 1.0 / 3);
  EXPECT_TRUE(at::allclose(noised.input(), alpha * x0 + sigma * eps, 1e-5, 1e-6));
  EXPECT_TRUE(at::allclose(noised.time(), at::tensor({0.1F, 0.5F, 0.9F})));
  const at::Tensor score = examples(2, x0.sizes()).x.requires_grad_();
  const at::Tensor beta = column([](const Level& level) { return 0.1 + 19.9 * level.t; });
  const at::Tensor expected = (beta * (score + eps / sigma).square()).mean();
  expected.backward();
  const NoisedBatch::Loss loss = noised.loss(score);
  EXPECT_TRUE(at::allclose(loss.value, expected.detach(), 1e-4));
  EXPECT_TRUE(at::allclose(loss.slope, score.grad(), 1e-4, 1e-6));
}

TEST(Loss, LeavesALearnedVarianceAloneAndRefusesOtherShapes) {
  const ProcessPtr process = process_named("vp");
  const std::vector<LevelTerms> levels(4, {{process, Prediction::kNoise}, process->at(0.5)});
  const at::Tensor eps = examples(1, {4, 3}).x;
  const NoisedBatch noised(levels, examples(0, {4, 3}).x, eps, 0.25);
  const NoisedBatch::Loss loss = noised.loss(at::cat({eps + 2, at::ones({4, 3})}, 1));
  EXPECT_NEAR(loss.value.item<double>(), 4, 1e-5);
  EXPECT_EQ(loss.slope.narrow(1, 3, 3).abs().sum().item<double>(), 0);
  EXPECT_THAT(refusal([&] { noised.loss(at::ones({4, 1})); }), HasSubstr("[4, 3]"));
}

}  // namespace
}  // namespace scorch
