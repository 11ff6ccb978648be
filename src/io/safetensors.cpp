#include "io/safetensors.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <fstream>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/json.hpp"
#include "io/tensor_bytes.hpp"

namespace scorch {
namespace {

constexpr const char* kDigestKey = "scorch.digest";

at::Tensor plain_copy(const at::Tensor& tensor) { return tensor.detach().cpu().contiguous(); }

std::string_view type_name(const at::Tensor& tensor) {
  const size_t element = std::ranges::find(kScalarTypes, tensor.scalar_type()) - kScalarTypes.begin();
  if (element == kElements.size()) fail("safetensors cannot hold {}", c10::toString(tensor.scalar_type()));
  return kElements[element].safetensors;
}

/// Stored files depend on this exact sequence. It ignores the order and spacing of the file, so it
/// survives another program's rewriting of the same contents.
std::string digest_of(const Safetensors& contents) {
  Digest digest;
  const auto add = [&](std::string_view text) { digest.add(fmt::format("{}:", text.size())).add(text); };
  for (const auto& [key, value] : contents.metadata) {
    if (key == kDigestKey) continue;
    add(key);
    add(value);
  }
  for (const auto& [name, tensor] : contents.tensors) {
    add(name);
    add(fmt::format("{} {}", type_name(tensor), fmt::join(tensor.sizes(), " ")));
    add(bytes_of(plain_copy(tensor)));
  }
  return digest.hex();
}

at::Tensor allocate(const ArrayHeader& array, at::Device device) {
  try {
    return at::empty(array.shape, at::device(device).dtype(kScalarTypes[array.element]));
  } catch (const c10::Error&) {
    refuse("a tensor of {} bytes does not fit in memory; raise the memory limit", array.bytes);
  }
}

/// One open file serves header and data, in case a new checkpoint takes the name meanwhile.
Safetensors read_safetensors(const fs::path& path, at::Device device) {
  std::error_code error;
  std::ignore = fs::file_size(path, error);
  require(!error, "cannot read ({}); check the path", error.message());
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  require(file.is_open(), "cannot read; check its permissions");
  const int64_t size = file.tellg();
  const auto read = [&](int64_t offset, void* to, int64_t bytes) {
    require(!file.seekg(offset).read(static_cast<char*>(to), bytes).fail(),
            "the file is cut off; copy or download it again");
  };

  uint64_t length = 0;
  read(0, &length, sizeof length);
  require(length <= kMaxJsonBytes,
          "not a safetensors file, or a damaged one: a header of {} bytes is over the limit of {} MiB",
          length, kMaxJsonBytes >> 20);
  std::string json(length, '\0');
  read(sizeof length, json.data(), std::ssize(json));
  const auto start = static_cast<int64_t>(sizeof length + length);
  SafetensorsHeader header = parse_safetensors_header(json, size - start);

  Safetensors contents{.metadata = std::move(header.metadata)};
  for (const auto& [name, array] : header.tensors) {
    const at::Tensor& tensor = contents.tensors[name] = allocate(array, device);
    if (device.is_cpu()) read(start + array.offset, tensor.data_ptr(), array.bytes);
  }
  const auto stored = contents.metadata.extract(kDigestKey);
  require(!stored || !device.is_cpu() || stored.mapped() == digest_of(contents),
          "the file is damaged: its contents do not match its digest; restore it from a copy");
  return contents;
}

}  // namespace

void save_safetensors(const fs::path& path, const Safetensors& contents) {
  // Widest elements first, so that every tensor is aligned for readers that map the file.
  std::vector<std::pair<std::string, at::Tensor>> order(contents.tensors.begin(), contents.tensors.end());
  std::ranges::stable_sort(order, std::greater(), [](const auto& entry) { return entry.second.itemsize(); });

  Json header{{"__metadata__", contents.metadata}};
  header["__metadata__"][kDigestKey] = digest_of(contents);
  size_t offset = 0;
  for (const auto& [name, tensor] : order) {
    const size_t end = offset + tensor.numel() * tensor.itemsize();
    header[name] = {
        {"dtype", type_name(tensor)}, {"shape", tensor.sizes().vec()}, {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string json = header.dump();
  json.append((8 - json.size() % 8) % 8, ' ');
  const uint64_t length = json.size();
  require(length <= kMaxJsonBytes,
          "{}: a header of {} bytes is over the limit of {} MiB; use fewer or shorter names", path, length,
          kMaxJsonBytes >> 20);

  AtomicFile file(path);
  file.write({reinterpret_cast<const char*>(&length), sizeof length});
  file.write(json);
  for (const auto& [name, tensor] : order) file.write(bytes_of(plain_copy(tensor)));
  file.commit();
}

Safetensors load_safetensors(const fs::path& path) {
  return blaming(path, [&] { return read_safetensors(path, at::kCPU); });
}

Safetensors peek_safetensors(const fs::path& path) {
  return blaming(path, [&] { return read_safetensors(path, at::kMeta); });
}

}  // namespace scorch
