#include "nn/network.hpp"

#include "nn/mlp.hpp"
#include "nn/unet.hpp"

namespace scorch {

std::unique_ptr<Network> make_network(const NetworkConfig& config, const NetworkShape& shape,
                                      at::Device device) {
  if (config.type == NetworkType::kUnet) return std::make_unique<UNet>(config, shape, device);
  require(config.type == NetworkType::kMlp,
          "network.type: a gaussian-mixture has no weights to train; sample from its config directly, or "
          "choose unet or mlp");
  return std::make_unique<Mlp>(config, shape, device);
}

}  // namespace scorch
