#include "run/metrics.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace scorch {

void MetricSums::describe(Fields& fields) {
  fields.add("updates", updates, "Steps that were not skipped.").at_least(0);
  fields.add("skipped", skipped, "Steps that were skipped.").at_least(0);
  fields.add("loss", loss, "The sum of the updates' losses.");
  fields.add("gradient_norm", gradient_norm, "The sum of the norms of their gradients.");
}

void MetricSums::add(const StepReport& report) {
  ++(report.skipped ? skipped : updates);
  if (report.skipped) return;
  loss += report.loss;
  gradient_norm += report.gradient_norm;
}

Json MetricSums::means() const {
  const auto mean = [&](double sum) {
    return updates > 0 ? Json(sum / static_cast<double>(updates)) : Json();
  };
  return {{"loss", mean(loss)}, {"gradient_norm", mean(gradient_norm)}, {"skipped", skipped}};
}

MetricsFile::MetricsFile(fs::path path, int64_t step) : path_(std::move(path)) {
  std::ifstream earlier(path_);
  for (std::string text; std::getline(earlier, text) && !earlier.eof(); size_ += std::ssize(text) + 1) {
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!line.contains("step") || line["step"] > step) break;
  }
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor_ < 0 || ftruncate(descriptor_, size_) != 0) {
    fail("{}: cannot write ({}); check the disk and the permissions", path_, std::strerror(errno));
  }
}

MetricsFile::~MetricsFile() { close(descriptor_); }

void MetricsFile::append(const Json& line) {
  const std::string text = line.dump() + "\n";
  errno = ENOSPC;  // a short write sets none
  if (write(descriptor_, text.data(), text.size()) != std::ssize(text)) {
    const std::string cause = std::strerror(errno);
    std::ignore = ftruncate(descriptor_, size_);
    fail("{}: cannot write ({}); free some space, then run the same command to resume", path_, cause);
  }
  size_ += std::ssize(text);
}

void MetricsFile::flush() const { fdatasync(descriptor_); }

}  // namespace scorch
