#include <random>

#include "model/storage.hpp"
#include "support/job.hpp"
#include "support/program.hpp"
#include "support/training_data.hpp"

namespace scorch {
namespace {

TEST(TrainCommand, TrainsOnBareDataAndSaysWhereThePictureIs) {
  const Scratch scratch;
  save_npy(scratch / "cloud.npy", ops::normal({1}, 0, {200, 2}));
  const Outcome outcome = run_scorch(scratch, "train cloud.npy --steps 3");
  ASSERT_THAT(outcome, succeeds());
  EXPECT_THAT(outcome.err, ::testing::EndsWith("runs/cloud/samples/final.png\n"));
  EXPECT_TRUE(fs::exists(scratch / "runs/cloud/samples/final.png"));
  EXPECT_THAT(run_scorch(scratch, "train runs/cloud --steps 5"), succeeds());
  EXPECT_EQ(metrics_of(scratch / "runs/cloud").back()["step"], 5);
}

TEST(TrainCommand, StartsPathsAtTheConfigOrTheWorkingDirectory) {
  const Scratch scratch;
  save_npy(scratch / "configs/near.npy", ops::normal({1}, 0, {20, 2}));
  scratch.write("configs/a.json", R"({"data": {"path": "near.npy"}, "train": {"steps": 1}})");
  EXPECT_THAT(run_scorch(scratch, "train configs/a.json"), succeeds());
  EXPECT_THAT(run_scorch(scratch, "train configs/a.json --set data.path=configs/near.npy"), succeeds());
  EXPECT_THAT(run_scorch(scratch, "train configs/a.json --set train.stesp=2"), is_refused("'steps'"));
}

TEST(TrainCommand, ASpreadsheetsTableTrainsToTheCleanOnesModel) {
  const Scratch scratch;
  scratch.write("clean.csv", "a,b\n1.5,2\n-0.25,3.75\n4,1\n");
  scratch.write("messy.csv", "\uFEFFRun 7;\r\n\r\n\"a\";\"b\"\r\n1,5;2\r\n;\r\n-0,25;\"3,75\"\r\n4;1\r\n");
  ASSERT_THAT(run_scorch(scratch, "train clean.csv --steps 3"), succeeds());
  ASSERT_THAT(run_scorch(scratch, "train messy.csv --steps 3"), succeeds());
  EXPECT_TRUE(contents(scratch / "runs/clean/model.safetensors") ==
              contents(scratch / "runs/messy/model.safetensors"));
}

TEST(TrainCommand, AFirstStepThatLacksMemoryDoesNotBindTheFolder) {
  const Scratch scratch;
  write_tiny_image_config(scratch);
  const std::string arguments = "train tiny.json --steps 1 --device cpu --threads 1";
  const Outcome large =
      run_scorch(scratch, arguments + " --set data.size=1024 --set train.batch=4096", "ulimit -v 4000000;");
  EXPECT_EQ(large.status, 1);
  EXPECT_THAT(large.err, AllOf(HasSubstr("run: "), HasSubstr("out of memory")));
  EXPECT_THAT(run_scorch(scratch, arguments), succeeds());
}

TEST(TrainCommand, KilledAtRandomMomentsEndsBitEqual) {
  const Scratch scratch;
  write_tiny_image_config(scratch);
  const std::string arguments = "train tiny.json --steps 200 --set train.sample_every=30 --out ";
  ASSERT_THAT(run_scorch(scratch, arguments + "calm"), succeeds());

  // Saving takes most of the time here, so most kills fall into a save.
  std::mt19937 random(5);  // NOLINT(bugprone-random-generator-seed)
  const fs::path metrics = scratch / "run/metrics.jsonl";
  for (const int signal : {SIGKILL, SIGKILL, SIGTERM, SIGKILL, SIGINT, SIGKILL}) {
    const uintmax_t before = size_now(metrics);
    Job job(scratch, fmt::format("'{}' {}run --set train.checkpoint_every={}", program_path(), arguments,
                                 signal == SIGKILL ? 2 : 1000));
    ASSERT_TRUE(eventually([&] { return size_now(metrics) > before + 100; }))
        << contents(scratch / "job.log");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 8000));
    ASSERT_EQ(job.end(signal), 128 + signal);
    load_model(scratch / "run");
    if (signal == SIGKILL) continue;
    EXPECT_THAT(contents(scratch / "job.log"), HasSubstr("stopped and saved"));
    EXPECT_GE(training_record(scratch / "run/model.safetensors")["step"],
              metrics_of(scratch / "run").back()["step"]);
  }
  ASSERT_THAT(run_scorch(scratch, arguments + "run"), succeeds());
  EXPECT_TRUE(contents(scratch / "run/model.safetensors") == contents(scratch / "calm/model.safetensors"));
  EXPECT_EQ(metrics_of(scratch / "run"), metrics_of(scratch / "calm"));
}

}  // namespace
}  // namespace scorch
