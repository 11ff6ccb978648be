#pragma once

#include "train/trainer.hpp"

namespace scorch {

/// Sums over the steps since the last line of metrics.jsonl.
struct MetricSums {
  int64_t updates = 0;
  int64_t skipped = 0;
  double loss = 0;
  double gradient_norm = 0;

  void describe(Fields& fields);

  void add(const StepReport& report);
  /// The means, as keys of a line; null if every step was skipped.
  Json means() const;
};

/// metrics.jsonl: one JSON object on each line, with rising steps.
class MetricsFile {
 public:
  /// Drops the lines after `step`, which a killed process wrote past its last checkpoint.
  MetricsFile(fs::path path, int64_t step);
  MetricsFile(const MetricsFile&) = delete;
  MetricsFile& operator=(const MetricsFile&) = delete;
  ~MetricsFile();

  /// Adds all of the line or, if it fails, none of it.
  void append(const Json& line);
  /// Waits until the lines are on the disk.
  void flush() const;

 private:
  fs::path path_;
  int64_t size_ = 0;
  int descriptor_;
};

}  // namespace scorch
