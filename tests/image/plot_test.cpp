#include "image/plot.hpp"

#include <cmath>

#include "image/axis.hpp"
#include "image/vips.hpp"
#include "support/checks.hpp"

namespace scorch {
namespace {

std::vector<std::string> tick_labels(Interval range, bool logarithmic) {
  std::vector<std::string> labels;
  for (const Axis::Tick& tick : Axis({}, range, logarithmic, {0, 100}).ticks()) labels.push_back(tick.label);
  return labels;
}

TEST(Axis, TicksAreRoundAndDistinct) {
  using ::testing::ElementsAre;
  EXPECT_THAT(tick_labels({-0.45, 0.45}, false), ElementsAre("-0.4", "-0.2", "0", "0.2", "0.4"));
  EXPECT_THAT(tick_labels({1e7, 1e7 + 2}, false), ::testing::Contains("10000000.5"));
  EXPECT_THAT(tick_labels({0.05, 200}, true), ElementsAre("0.1", "1", "10", "100"));
}

TEST(Plot, DrawsPointsAndDensityWhereTheyBelong) {
  const Scratch scratch;
  const Plot plot{.series = {{.x = {0.75}, .y = {0.25}, .mark = Mark::kPoints, .colour = 1, .size = 10}},
                  .density = Density{.values = {0, 0, 1, 0}, .columns = 2}};
  save_plot(scratch / "a.png", {plot});
  const auto image = vips::VImage::new_from_file((scratch / "a.png").c_str());
  const auto at = [&](double x, double y) {
    return image.getpoint(static_cast<int>(1.5 * std::lerp(72, 542, x)),
                          static_cast<int>(1.5 * std::lerp(372, 34, y)));
  };
  EXPECT_EQ(at(0.75, 0.25), (std::vector<double>{0xD5, 0x5E, 0}));
  EXPECT_EQ(at(0.1, 0.9), (std::vector<double>{20, 70, 130}));
  EXPECT_EQ(at(0.1, 0.1), (std::vector<double>{255, 255, 255}));
}

TEST(Plot, TextStaysTextAndOddValuesAreLeftOut) {
  const Plot plot{.title = "<b>&\x01\xFF",
                  .series = {{.label = "\"q\"", .x = {1, NAN, 2, 3}, .y = {1, 1, -1, INFINITY}}, {}},
                  .log_y = true};
  const std::string svg = plot_svg({plot, {}});
  EXPECT_THAT(svg, AllOf(HasSubstr("&lt;b&gt;&amp;"), Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
  EXPECT_THAT(plot_png({plot, {}}), ::testing::StartsWith("\x89PNG"));
}

}  // namespace
}  // namespace scorch
