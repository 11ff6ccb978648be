#include "base/json.hpp"
#include "support/program.hpp"

namespace scorch {
namespace {

TEST(Bench, DescribesWhatItTimed) {
  const Scratch folder;
  for (const char* job : {"sample", "train"}) {
    const Outcome outcome =
        run_scorch(folder, fmt::format("bench --workload small --job {} --batch 2 --seconds 0 --json", job));
    ASSERT_THAT(outcome, succeeds());
    const Json row = parse_json(outcome.out);
    EXPECT_EQ(row["job"], job);
    EXPECT_EQ(row["batch"], 2);
    EXPECT_EQ(row["parameters"], 1'062'497);  // as diffusers counts this network
    EXPECT_TRUE(row["ms"].is_number() && row["peak_mb"].is_number());
  }
  EXPECT_THAT(run_scorch(folder, "bench --workload smal"), is_refused("did you mean 'small'"));
  EXPECT_THAT(run_scorch(folder, "bench --set train.steps=3"), is_refused("only keys under network"));
}

}  // namespace
}  // namespace scorch
