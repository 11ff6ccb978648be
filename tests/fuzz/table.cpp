#include "io/table.hpp"

#include <cmath>

#include "fuzz.hpp"

// The bits of the first byte choose the options.
void scorch::fuzz(std::string_view bytes) {
  if (bytes.empty()) return;
  const auto bit = [&](int place) { return (bytes[0] >> place & 1) != 0; };
  TableOptions options;
  if (bit(0)) options.header_row = bit(1) ? 2 : 0;
  if (bit(2)) options.decimal = bit(1) ? ',' : '.';
  if (bit(7)) options.known_names = {"1", "2"};
  const Table table(bytes.substr(1), options);
  Selection selection{.skip_bad = bit(3)};
  for (size_t i = 0; i < table.names().size(); ++i)
    (i == 0 && bit(4) ? selection.texts : selection.numbers).push_back(i);
  if (bit(5)) selection.may_be_blank = selection.numbers.size();
  const Cells cells = table.read(selection);
  expect(cells.numbers.size() == cells.rows * selection.numbers.size());
  expect(cells.texts.size() == cells.rows * selection.texts.size());
  for (const double number : cells.numbers) expect(std::isfinite(number) || (bit(5) && std::isnan(number)));
}
