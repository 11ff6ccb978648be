#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace scorch {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A progress bar with the time left, on stderr: redrawn in place on a terminal, and a line every ten
/// seconds in a log file. It shows nothing where the logger would show no information.
class ProgressBar {
 public:
  /// `done` is the part of `total` that was finished earlier, as in a resumed run.
  ProgressBar(std::string title, int64_t total, int64_t done = 0);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(int64_t done, std::string_view note = {});

 private:
  std::string title_;
  int64_t total_;
  int64_t first_;
  Stopwatch clock_;
  double drawn_at_ = 0;
  bool on_terminal_;
};

}  // namespace scorch
