#pragma once

#include <csignal>
#include <utility>
#include <vector>

namespace scorch {

/// While this lives, the signals by which people and queues end a job are noted instead: SIGINT, SIGTERM,
/// SIGUSR1 and, unless nohup has set it aside, SIGHUP.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// The last signal that arrived, or 0.
  static int received();

 private:
  std::vector<std::pair<int, struct sigaction>> earlier_;
};

}  // namespace scorch
