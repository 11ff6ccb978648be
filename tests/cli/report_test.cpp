#include "support/job.hpp"
#include "support/program.hpp"
#include "support/training_data.hpp"

namespace scorch {
namespace {

TEST(RunReport, ReloadsItselfOnlyDuringTrainingAndNeedsNoOtherFile) {
  const Scratch folder;
  write_tiny_image_config(folder);
  const fs::path report = folder / "run/report.html";
  const auto reloads = HasSubstr(R"(http-equiv="refresh")");
  Job job(folder, fmt::format("'{}' train tiny.json --out run --steps 1000000", program_path()));
  ASSERT_TRUE(eventually([&] { return fs::exists(report); }));
  EXPECT_THAT(contents(report), AllOf(HasSubstr("training, at step"), reloads));
  job.end(SIGTERM);
  EXPECT_THAT(contents(report), AllOf(HasSubstr("stopped at step"), ::testing::Not(reloads)));

  ASSERT_THAT(run_scorch(folder, "train tiny.json --out whole --set train.sample_every=5"), succeeds());
  const std::string page = contents(folder / "whole/report.html");
  EXPECT_THAT(page,
              AllOf(HasSubstr("finished, after 20 steps"), HasSubstr(">step 5<"), HasSubstr(">step 20<"),
                    HasSubstr("held out, averaged weights"), HasSubstr("Denoising trajectory"),
                    ::testing::Not(reloads), ::testing::Not(HasSubstr("<script"))));
  for (const std::string attribute : {"src=\"", "href=\""}) {
    for (size_t at = page.find(attribute); at != std::string::npos; at = page.find(attribute, at + 1))
      EXPECT_EQ(page.substr(at + attribute.size(), 5), "data:");
  }
}

}  // namespace
}  // namespace scorch
