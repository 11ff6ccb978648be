// Runs the built program, as a user would. For the tests in tests/cli.
#pragma once

#include <sys/wait.h>

#include "support/checks.hpp"

namespace scorch {

struct Outcome {
  int status = 0;  ///< the exit status, or 128 plus the signal that ended the program
  std::string out;
  std::string err;

  friend std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
    return stream << "status " << outcome.status << "\n" << outcome.out << outcome.err;
  }
};

/// The scorch program of the build that this test belongs to.
inline fs::path program_path() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "scorch";
}

/// Runs `scorch ARGUMENTS` through the shell, in `folder`. `prefix` is shell text that goes before the
/// program, such as "ulimit -v 2000000;" or "timeout -s TERM 1".
inline Outcome run_scorch(const Scratch& folder, const std::string& arguments,
                          const std::string& prefix = "") {
  const Scratch streams;
  const std::string line = fmt::format("cd '{}' && {} '{}' {} </dev/null >'{}' 2>'{}'", folder.path(), prefix,
                                       program_path(), arguments, streams / "out", streams / "err");
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), contents(streams / "out"),
          contents(streams / "err")};
}

/// EXPECT_THAT(run_scorch(...), succeeds())
inline auto succeeds() { return ::testing::Field("status", &Outcome::status, 0); }

/// Exit status 2, with `text` in the message.
inline auto is_refused(const std::string& text) {
  return AllOf(::testing::Field("status", &Outcome::status, 2),
               ::testing::Field("stderr", &Outcome::err, HasSubstr(text)));
}

}  // namespace scorch
