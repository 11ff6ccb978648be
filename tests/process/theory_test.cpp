#include <ranges>

#include "support/checks.hpp"

namespace scorch {
namespace {

TEST(TheoryPage, LinksToNamesThatExist) {
  constexpr std::string_view kMiddle = "`](../";  // of [`Class::function`](../file)
  const std::string page = contents("docs/theory.md");
  int links = 0;
  for (size_t at = page.find(kMiddle); at != std::string::npos; at = page.find(kMiddle, at + 1), ++links) {
    const size_t name = page.rfind('`', at - 1) + 1;
    const size_t file = at + kMiddle.size();
    const std::string code = contents(page.substr(file, page.find(')', file) - file));
    for (const auto part : std::views::split(page.substr(name, at - name), ':')) {
      const std::string word(part.begin(), part.end());
      EXPECT_NE(code.find(word), std::string::npos) << word;
    }
  }
  EXPECT_GT(links, 40);
}

}  // namespace
}  // namespace scorch
