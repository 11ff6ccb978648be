#pragma once

#include <string>
#include <vector>

#include "base/files.hpp"

namespace scorch {

/// Writes a table cell by cell, with tabs if its name ends in .tsv. Nothing appears until `finish`. Text
/// that a spreadsheet would run as a formula gets an apostrophe before it, which Scorch's reader removes.
class CsvWriter {
 public:
  CsvWriter(const fs::path& path, const std::vector<std::string>& header);

  /// The next cell; a row ends by itself when it is full. Numbers take the fewest digits that read back.
  CsvWriter& add(double number);
  CsvWriter& add(std::string_view text);
  void finish();

 private:
  CsvWriter& end_cell();

  AtomicFile file_;
  std::string pending_;
  char separator_;
  size_t columns_;
  size_t column_ = 0;
};

}  // namespace scorch
