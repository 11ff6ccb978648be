#pragma once

#include <set>
#include <string>
#include <vector>

namespace scorch {

/// A table for people to read. Its cells are plain text.
struct TextTable {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  size_t labels = 1;                             ///< how many columns hold words; numbers follow
  std::set<std::pair<size_t, size_t>> stressed;  ///< the row and column of each bold cell

  std::string markdown() const;
};

/// `text` as it may stand within one line of Markdown.
std::string escape_markdown(std::string_view text);

}  // namespace scorch
