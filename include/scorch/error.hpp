#pragma once

#include <stdexcept>

namespace scorch {

/// The base of Scorch's exceptions. Thrown as it is for failures that are not the caller's doing, such
/// as a full disk or a diverged run.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bad argument, config or file. The message names it, the cause and the remedy.
class InputError : public Error {
 public:
  using Error::Error;
};

/// The work was abandoned because its stop token asked for that.
class Stopped : public Error {
 public:
  using Error::Error;
};

}  // namespace scorch
