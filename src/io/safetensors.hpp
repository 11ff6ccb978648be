#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "base/files.hpp"

namespace scorch {

/// The contents of a safetensors file.
struct Safetensors {
  std::map<std::string, at::Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

/// Writes atomically, one tensor at a time, from any device and layout. A digest of the header and the
/// data is stored under the metadata key "scorch.digest".
void save_safetensors(const fs::path& path, const Safetensors& contents);

/// Contiguous CPU tensors that own their memory, in the stored types. Verifies the digest if there is one,
/// and leaves it out of the metadata. The file is read straight into the tensors, so the peak is their size.
Safetensors load_safetensors(const fs::path& path);

/// Reads and checks the header alone. The tensors are on the meta device: shapes and types, no values.
Safetensors peek_safetensors(const fs::path& path);

}  // namespace scorch
