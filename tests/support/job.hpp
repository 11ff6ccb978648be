#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/progress.hpp"
#include "support/checks.hpp"

namespace scorch {

/// A program that runs in `folder` while the test goes on, with its output in job.log there.
class Job {
 public:
  Job(const Scratch& folder, const std::string& command) {
    const std::string line =
        fmt::format("cd '{}' && exec {} </dev/null >job.log 2>&1", folder.path(), command);
    id_ = fork();
    if (id_ == 0) _exit(execl("/bin/sh", "sh", "-c", line.c_str(), nullptr));
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { end(SIGTERM); }

  pid_t id() const { return id_; }

  /// Sends `signal` (0: none) and waits. Gives the exit status, or 128 plus the signal that ended the
  /// program.
  int end(int signal) {
    if (id_ > 0) {
      kill(id_, signal);
      waitpid(std::exchange(id_, 0), &status_, 0);
    }
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : 128 + WTERMSIG(status_);
  }

 private:
  pid_t id_;
  int status_ = 0;
};

/// Whether `condition` comes true within a minute.
template <class Condition>
bool eventually(Condition condition) {
  for (const Stopwatch clock; clock.seconds() < 60;
       std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    if (condition()) return true;
  }
  return false;
}

/// The size of a file; 0 while it is missing.
inline uintmax_t size_now(const fs::path& file) { return fs::exists(file) ? fs::file_size(file) : 0; }

}  // namespace scorch
