#include "base/progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/log.hpp"
#include "base/text.hpp"

namespace scorch {

ProgressBar::ProgressBar(std::string title, int64_t total, int64_t done)
    : title_(std::move(title)), total_(total), first_(done), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_ && drawn_at_ > 0) std::fputs("\033[K", stderr);
}

void ProgressBar::update(int64_t done, std::string_view note) {
  const double now = clock_.seconds();
  if (done <= first_ || now - drawn_at_ < (on_terminal_ ? 0.1 : 10)) return;
  if (logger().sinks().empty() || !logger().should_log(spdlog::level::info)) return;
  drawn_at_ = now;
  constexpr int64_t kWidth = 20;
  const std::string filled(std::min(kWidth, kWidth * done / std::max<int64_t>(total_, 1)), '#');
  const double left = now / static_cast<double>(done - first_) * static_cast<double>(total_ - done);
  const std::string line = fmt::format("{} [{:.<{}}] {}/{}, {} left{}{}", title_, filled, kWidth, done,
                                       total_, duration_text(left), note.empty() ? "" : ", ", note);
  // The cursor goes back to the line's start, so that a log message replaces the bar.
  if (on_terminal_) {
    fmt::print(stderr, "\033[K{:.79}\r", line);
  } else {
    logger().info(line);
  }
}

}  // namespace scorch
