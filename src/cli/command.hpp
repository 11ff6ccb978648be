// A command is a config section (see base/config.hpp) whose keys are its arguments, in a file of its own:
//
//   struct EncodeCommand {
//     fs::path model, out;
//     std::optional<int64_t> steps;
//     void describe(Fields& fields) {
//       fields.add("MODEL", model, "...").required();      // no dashes: given by position
//       fields.add("--steps", steps, "...").at_least(1);   // a bool is a flag; a list may be repeated
//     }
//     void run(const Context& context) const;
//   };
//   const Registered<EncodeCommand> kEncodeCommand("encode", "Turn data into noise.");
//
// `run` reports failure by throwing: InputError gives exit status 2, anything else 1. A command that divides
// its work among ranks (see run/shared_work.hpp) says so with `static constexpr bool kSharesWork = true`.
#pragma once

#include <c10/core/Device.h>

#include "base/config.hpp"
#include "base/log.hpp"

namespace scorch {

/// What every command takes. --threads and --quiet have taken effect before it runs.
struct Context {
  c10::Device device = c10::kCPU;
  std::vector<std::string> assignments;  ///< each --set, as "key.path=value"

  /// `config` with every --set applied.
  Json with_assignments(Json config) const;
};

struct Command {
  std::string name;
  std::string help;
  bool shares_work;  ///< under a launcher: whether every rank runs it, or only the first
  Json (*schema)();
  void (*run)(const Json& arguments, const Context& context);
};

std::vector<Command>& commands();

template <Section T>
struct Registered {
  Registered(std::string name, std::string help) {
    commands().push_back(
        {std::move(name), std::move(help), requires { T::kSharesWork; }, &Codec<T>::schema,
         [](const Json& arguments, const Context& context) { read_config<T>(arguments).run(context); }});
  }
};

}  // namespace scorch
