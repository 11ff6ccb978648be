// The only user of LibTorch's TorchScript headers.
#include <torch/csrc/jit/serialization/import.h>

#include "eval/features.hpp"

namespace scorch {
namespace {

/// LibTorch's message without its traceback: the interpreter puts the cause last, and all else first.
std::string cause_of(const std::exception& error) {
  const auto* own = dynamic_cast<const c10::Error*>(&error);
  std::string_view text = own != nullptr ? own->what_without_backtrace() : error.what();
  text = text.substr(0, text.find_last_not_of('\n') + 1);
  return std::string(own != nullptr ? text.substr(0, text.find('\n')) : text.substr(text.rfind('\n') + 1));
}

}  // namespace

TensorFunction load_torchscript(const fs::path& path, at::Device device) {
  torch::jit::Module module;
  torch::jit::Kwargs keywords;
  try {
    module = torch::jit::load(path.string(), device);
    module.eval();
    if (module.get_method("forward").function().getSchema().argumentIndexWithName("return_features"))
      keywords["return_features"] = true;
  } catch (const std::exception& error) {
    refuse("{}: not a TorchScript module ({:.200}); save one with torch.jit.save, or give DINOv2's folder",
           path, cause_of(error));
  }
  return [forward = module.get_method("forward"), keywords, path](const at::Tensor& x) {
    c10::IValue result;
    try {
      result = forward({x}, keywords);
    } catch (const std::exception& error) {
      refuse(
          "{}: it failed on {} of the shape {} ({:.300}); choose the feature input and size that it expects",
          path, c10::toString(x.scalar_type()), x.sizes().vec(), cause_of(error));
    }
    if (result.isTuple() && result.toTupleRef().size() > 0)
      result = c10::IValue(result.toTupleRef().elements()[0]);
    require(result.isTensor(), "{}: its forward gives a {}; it must give a tensor", path, result.tagKind());
    return result.toTensor();
  };
}

}  // namespace scorch
