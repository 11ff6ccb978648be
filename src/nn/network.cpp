#include "nn/network.hpp"

#include "nn/mlp.hpp"
#include "nn/replayed.hpp"
#include "nn/unet.hpp"

namespace scorch {
namespace {

template <class Plain>
std::unique_ptr<Network> network_on(at::Device device, const NetworkConfig& config,
                                    const NetworkShape& shape) {
  if (device.is_cuda()) return std::make_unique<Replayed<Plain>>(config, shape, device);
  return std::make_unique<Plain>(config, shape, device);
}

}  // namespace

std::unique_ptr<Network> make_network(const NetworkConfig& config, const NetworkShape& shape,
                                      at::Device device) {
  if (config.type == NetworkType::kUnet) return network_on<UNet>(device, config, shape);
  require(config.type == NetworkType::kMlp,
          "network.type: a gaussian-mixture has no weights to train; sample from its config directly, or "
          "choose unet or mlp");
  return network_on<Mlp>(device, config, shape);
}

}  // namespace scorch
