#include "io/csv_writer.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/records.hpp"

namespace scorch {

CsvWriter::CsvWriter(const fs::path& path, const std::vector<std::string>& header)
    : file_(path),
      separator_(lower_case(path.extension().string()) == ".tsv" ? '\t' : ','),
      columns_(header.size()) {
  for (const std::string& name : header) add(name);
}

CsvWriter& CsvWriter::add(double number) {
  fmt::format_to(std::back_inserter(pending_), "{}", number);
  return end_cell();
}

CsvWriter& CsvWriter::add(std::string_view text) {
  // Any separator that a reader might assume is quoted, so that no formula can start after one.
  const bool quoted = text.find_first_of(",;|\t\"\r\n#") != std::string_view::npos;
  if (quoted) pending_ += '"';
  if (looks_like_formula(text) && !parse_number(text, '.')) pending_ += '\'';
  for (const char letter : text) pending_.append(letter == '"' ? 2 : 1, letter);
  if (quoted) pending_ += '"';
  return end_cell();
}

CsvWriter& CsvWriter::end_cell() {
  column_ = (column_ + 1) % columns_;
  pending_ += column_ == 0 ? '\n' : separator_;
  if (pending_.size() > 1 << 16) {
    file_.write(pending_);
    pending_.clear();
  }
  return *this;
}

void CsvWriter::finish() {
  file_.write(pending_);
  file_.commit();
}

}  // namespace scorch
