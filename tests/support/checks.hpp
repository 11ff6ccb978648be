#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "base/error.hpp"
#include "base/files.hpp"

namespace scorch {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// The message with which `work` refuses its input; a text that no test expects if it does not.
template <class Work>
std::string refusal(Work&& work) {
  try {
    work();
  } catch (const InputError& error) {
    return error.what();
  }
  return "<accepted>";
}

/// A fresh folder that is deleted with this object.
class Scratch {
 public:
  Scratch() {
    std::string pattern = fs::temp_directory_path() / "scorch-test-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

  fs::path write(const fs::path& name, std::string_view bytes) const {
    write_file(path_ / name, bytes);
    return path_ / name;
  }

 private:
  fs::path path_;
};

inline std::string contents(const fs::path& path) { return std::string(MappedFile(path).bytes()); }

/// A public file under $SCORCH_TEST_DATA; empty if that is unset, and the test then skips itself.
inline fs::path public_data(const fs::path& name) {
  const char* folder = std::getenv("SCORCH_TEST_DATA");
  return folder == nullptr ? fs::path() : folder / name;
}

}  // namespace scorch
