#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace scorch {

/// A running 128-bit XXH3 hash. It notices damage and change, and is no defence against forgery.
class Digest {
 public:
  Digest();

  Digest& add(std::string_view bytes);
  std::string hex() const;

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
};

}  // namespace scorch
