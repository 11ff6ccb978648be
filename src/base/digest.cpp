#include "base/digest.hpp"

#include <xxhash.h>

#include "base/error.hpp"

namespace scorch {
namespace {

XXH3_state_t* hash_state(void* state) { return static_cast<XXH3_state_t*>(state); }

}  // namespace

Digest::Digest() : state_(XXH3_createState(), [](void* state) { XXH3_freeState(hash_state(state)); }) {
  XXH3_128bits_reset(hash_state(state_.get()));
}

Digest& Digest::add(std::string_view bytes) {
  XXH3_128bits_update(hash_state(state_.get()), bytes.data(), bytes.size());
  return *this;
}

std::string Digest::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(hash_state(state_.get()));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace scorch
