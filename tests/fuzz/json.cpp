#include "base/json.hpp"

#include "fuzz.hpp"

// A config, then a line for --set.
void scorch::fuzz(std::string_view bytes) {
  const size_t end = bytes.rfind('\n');
  Json value = parse_json(bytes.substr(0, end));
  expect(Json::parse(value.dump()) == value);
  if (end != std::string_view::npos) assign(value, bytes.substr(end + 1));
}
