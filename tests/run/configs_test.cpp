#include "runs.hpp"

namespace scorch {
namespace {

TEST(Configs, ThoseThatTrainAreValid) {
  int checked = 0;
  for (const auto& entry : fs::recursive_directory_iterator("configs")) {
    if (entry.path().extension() != ".json") continue;
    const Json config = read_json(entry.path());
    if (!config.contains("data") || !config.contains("train")) continue;
    EXPECT_EQ(refusal([&] { read_config<RunConfig>(config); }), "<accepted>") << entry.path();
    ++checked;
  }
  EXPECT_GE(checked, 7);
}

TEST(Configs, TheQuickstartFindsItsData) {
  const Scratch scratch;
  EXPECT_EQ(train_by("configs/quickstart.json", scratch / "run",
                     {"train.steps=1", "train.batch=2", "sampler.steps=1"})
                .step,
            1);
  EXPECT_EQ(load_model(scratch / "run").format().classes.size(), 10);
}

}  // namespace
}  // namespace scorch
