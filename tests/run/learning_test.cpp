// Trains for real, and compares what comes out with the distribution that went in.
#include <numbers>

#include "model/generate.hpp"
#include "runs.hpp"

namespace scorch {
namespace {

const std::vector<double> kModeShares{0.5, 0.3, 0.2};
const std::vector<std::vector<double>> kModeMeans{{-4, 0}, {4, 1}, {0, 6}};
const std::vector<double> kModeDeviations{0.5, 0.3, 0.7};

fs::path write_mixture_config(const Scratch& scratch) {
  save_npy(scratch / "points.npy",
           GaussianMixture(kModeShares, kModeMeans, kModeDeviations).draw(1, 0, 20000));
  return scratch.write("points.json", R"({"data": {"path": "points.npy"}})");
}

/// In the data's units.
at::Tensor draws_of(const Model& model, const std::string& sampler, const Generation& request) {
  const Samples samples =
      generate(model, model.sampler(read_config<SamplerConfig>({{"type", sampler}})), request);
  return model.format().sample.from_model(samples.x);
}

/// Each mode's share, mean and deviation; `slack` widens the bounds.
void expect_mixture(const at::Tensor& points, double slack) {
  std::vector<at::Tensor> offsets;
  offsets.reserve(kModeMeans.size());
  for (const auto& mean : kModeMeans) offsets.push_back(points - at::tensor(mean, at::kDouble));
  const at::Tensor nearest = at::stack(offsets).square().sum(2).argmin(0);
  for (int64_t k = 0; k < 3; ++k) {
    const at::Tensor own = offsets[k].index({nearest.eq(k)});
    EXPECT_NEAR(static_cast<double>(own.size(0)) / points.size(0), kModeShares[k], 0.04 * slack)
        << "mode " << k;
    EXPECT_LT(own.mean(0).norm().item<double>(), 0.12 * slack) << "mode " << k;
    // In two dimensions, half of a normal distribution lies within sqrt(ln 4) deviations.
    const double deviation = own.norm(2, 1).median().item<double>() / std::sqrt(std::log(4));
    EXPECT_NEAR(deviation / kModeDeviations[k], 1, 0.12 * slack) << "mode " << k;
  }
}

TEST(Learning, DefaultsGiveAMixtureBackOnVpAndVe) {
  const Scratch scratch;
  const fs::path config = write_mixture_config(scratch);
  for (const std::string process : {"vp", "ve"}) {
    train_by(config, scratch / process, {"process.type=" + process});
    for (const std::string sampler : {"euler-maruyama", "ddpm", "ddim", "pf-ode"}) {
      SCOPED_TRACE(fmt::format("{} {}", process, sampler));
      expect_mixture(draws_of(load_model(scratch / process), sampler, {.count = 4000}), 1);
    }
  }
}

TEST(Learning, EveryProcessAndPredictionTrainsAndSamples) {
  const Scratch scratch;
  const fs::path config = write_mixture_config(scratch);
  const std::vector<std::pair<std::string, std::string>> recipes{
      {R"({"type": "vp", "schedule": "cosine"})", "v"},
      {R"({"type": "sub-vp"})", "score"},
      {R"({"type": "edm"})", "edm"},
      {R"({"type": "flow"})", "flow"},
      {R"({"type": "discrete"})", "noise"},
      {R"({"type": "linear", "F": -5, "u": 3, "g": 3})", "data"}};
  for (const auto& [process, prediction] : recipes) {
    SCOPED_TRACE(process);
    train_by(config, scratch / prediction,
             {"process=" + process, "prediction=" + prediction, "network.widths=[48,48,48]",
              "train.steps=2000", "train.optimizer.rate=0.01"});
    expect_mixture(draws_of(load_model(scratch / prediction), "ddpm", {.count = 1000}), 2.5);
  }
}

TEST(Learning, GuidanceMovesSamplesAwayFromTheOtherClass) {
  // Two classes that overlap: N(-1, 1) and N(1, 1).
  const Scratch scratch;
  const at::Tensor noise = ops::normal({2}, 0, {8000, 1});
  std::string table = "x,side\n";
  for (int i = 0; i < 8000; ++i) {
    table += fmt::format("{},{}\n", noise.data_ptr<float>()[i] + (i % 2 == 0 ? -1 : 1),
                         i % 2 == 0 ? "left" : "right");
  }
  scratch.write("sides.csv", table);
  train_by(scratch.write("sides.json", R"({"data": {"path": "sides.csv", "class_column": "side"},
                                           "network": {"widths": [48, 48]}, "train": {"steps": 800}})"),
           scratch / "run");
  const Model model = load_model(scratch / "run");
  const auto draws = [&](double guidance) {
    const at::Tensor right = at::full({2000}, model.format().label_of("right"), at::kLong);
    return draws_of(model, "heun", {.count = 2000, .conditioning = {right}, .guidance = guidance});
  };
  EXPECT_NEAR(draws(0).mean().item<double>(), 0, 0.15);
  EXPECT_NEAR(draws(0).std().item<double>(), std::numbers::sqrt2, 0.15);
  EXPECT_NEAR(draws(1).mean().item<double>(), 1, 0.15);
  EXPECT_NEAR(draws(1).lt(0).to(at::kDouble).mean().item<double>(), 0.159, 0.04);
  EXPECT_LT(draws(3).lt(0).to(at::kDouble).mean().item<double>(), 0.02);
}

}  // namespace
}  // namespace scorch
