#include "io/safetensors.hpp"

#include <ATen/ATen.h>

#include "io/tensor_bytes.hpp"
#include "support/checks.hpp"

namespace scorch {
namespace {

std::string safetensors_file(std::string_view header, std::string_view data) {
  const uint64_t length = header.size();
  return fmt::format("{}{}{}", std::string_view(reinterpret_cast<const char*>(&length), 8), header, data);
}

TEST(Safetensors, KeepsEveryTypeShapeAndLayout) {
  const Scratch scratch;
  Safetensors saved{{{"scalar", at::full({}, 2.5)}, {"empty", at::zeros({0, 3})}}, {{"note", "a \"b\"\n"}}};
  for (const at::ScalarType type : kScalarTypes)
    saved.tensors[c10::toString(type)] = at::arange(15).view({3, 5}).to(type).t();
  save_safetensors(scratch / "a", saved);
  const Safetensors loaded = load_safetensors(scratch / "a");
  const Safetensors peeked = peek_safetensors(scratch / "a");
  EXPECT_EQ(loaded.metadata, saved.metadata);
  EXPECT_EQ(peeked.metadata, saved.metadata);
  ASSERT_EQ(loaded.tensors.size(), saved.tensors.size());
  for (const auto& [name, tensor] : saved.tensors) {
    EXPECT_EQ(loaded.tensors.at(name).scalar_type(), tensor.scalar_type());
    EXPECT_TRUE(loaded.tensors.at(name).to(at::kDouble).equal(tensor.to(at::kDouble))) << name;
    EXPECT_EQ(peeked.tensors.at(name).sizes(), tensor.sizes());
  }
}

TEST(Safetensors, ReadsUnalignedFilesWithoutADigest) {
  const Scratch scratch;
  const std::string file = safetensors_file(
      R"({"b":{"dtype":"BF16","shape":[1],"data_offsets":[1,3]},"a":{"dtype":"I8","shape":[],"data_offsets":[0,1]}})",
      "\xFF\xC0\x3F");
  const Safetensors loaded = load_safetensors(scratch.write("a", file));
  EXPECT_EQ(loaded.tensors.at("a").item<int>(), -1);
  EXPECT_EQ(loaded.tensors.at("b").item<float>(), 1.5);
}

TEST(Safetensors, NoChangedByteOrCutGoesUnnoticed) {
  const Scratch scratch;
  const Safetensors saved{{{"weight", at::arange(6, at::kFloat).view({2, 3})}}, {{"step", "12"}}};
  save_safetensors(scratch / "a", saved);
  const std::string whole = contents(scratch / "a");
  const size_t key = whole.find("scorch.digest");
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1;
    // Damage to the digest's own key leaves a file without one, whose contents are intact.
    if (i < key || i >= key + 13) {
      EXPECT_NE(refusal([&] { load_safetensors(scratch.write("b", changed)); }), "<accepted>") << i;
    }
    EXPECT_NE(refusal([&] { load_safetensors(scratch.write("b", whole.substr(0, i))); }), "<accepted>") << i;
  }
}

TEST(Safetensors, RefusesRangesThatDoNotTileTheData) {
  const Scratch scratch;
  const auto entry = [](std::string_view name, std::string_view shape, std::string_view range) {
    return fmt::format(R"("{}":{{"dtype":"U8","shape":[{}],"data_offsets":[{}]}})", name, shape, range);
  };
  for (const auto& [entries, cause] : std::vector<std::pair<std::string, std::string>>{
           {entry("a", "3", "0,3") + "," + entry("b", "2", "2,4"), "overlap"},
           {entry("a", "3", "1,4"), "gap"},
           {entry("a", "3", "0,3"), "need 3 bytes"},
           {entry("a", "5", "0,4"), "does not fit"},
           {entry("a", "4611686018427387905,4", "0,4"), "over the limit"},
           {entry("a", "-4", "0,4"), "valid dtype, shape"},
           {entry("a", "4", "0,4") + "," + entry("a", "4", "0,4"), "twice"},
           {"\"a\":" + std::string(1000, '['), "nested deeper"}}) {
    const fs::path path = scratch.write("a", safetensors_file("{" + entries + "}", "abcd"));
    EXPECT_THAT(refusal([&] { load_safetensors(path); }), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace scorch
