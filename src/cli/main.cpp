#include <ATen/Parallel.h>
#include <c10/core/DeviceGuard.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <thread>

#include "cli/command.hpp"
#include "cli/parser.hpp"
#include "model/device.hpp"
#include "run/world.hpp"

namespace scorch {
namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

struct CommonArguments {
  std::string device = "auto";
  std::optional<int64_t> threads;
  std::vector<std::string> assignments;
  bool quiet = false;

  void describe(Fields& fields) {
    fields.add("--device", device, "auto, cpu, cuda or cuda:N.");
    fields.add("--threads", threads, "CPU threads. Default: one for each core.").between(1, 1024);
    fields.add("--set", assignments, "Sets a config key, as in sampler.steps=20. May be repeated.");
    fields.add("--quiet", quiet, "Prints only warnings and errors.");
  }
};

void dispatch(int argc, const char* const* argv) {
  std::ranges::sort(commands(), {}, &Command::name);
  std::vector<Syntax> syntaxes;
  for (const Command& command : commands())
    syntaxes.push_back({command.name, command.help, command.schema()});
  const auto invocation = parse_command_line(argc, argv, syntaxes, Codec<CommonArguments>::schema());
  if (!invocation) return;

  const auto common = read_config<CommonArguments>(invocation->common);
  if (common.quiet) logger().set_level(spdlog::level::warn);
  if (!world().leads()) logger().set_level(spdlog::level::off);
  common.threads ? at::set_num_threads(static_cast<int>(*common.threads)) : take_share_of_cores();
  const c10::Device device = blaming("--device", [&] { return find_device(common.device); });
  const Context context{common.device.find(':') == std::string::npos ? own_device(device) : device,
                        common.assignments};
  const c10::DeviceGuard on_device(context.device);  // or libraries would also set up the first GPU
  const Command& command = commands()[invocation->command];
  if (command.shares_work || world().leads()) command.run(invocation->arguments, context);
}

int report(int status, std::string_view message) {
  // Most errors strike every rank alike. The first rank then speaks, and ends the others while they wait.
  if (!world().leads()) std::this_thread::sleep_for(std::chrono::seconds(3));
  fmt::print(stderr, "scorch: error: {}{}\n",
             world().leads() ? "" : fmt::format("rank {}: ", world().index()), message);
  world().abort(status);
  return status;
}

int exit_status(int argc, const char* const* argv) {
  constexpr std::string_view kNoMemory =
      "out of memory; lower the batch size, the image size or the network's widths";
  try {
    logger().sinks().push_back(std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger().set_pattern("%v");
    join_world();
    dispatch(argc, argv);
    world().leave();
    return 0;
  } catch (const InputError& error) {
    return report(kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    return report(kFailure, kNoMemory);
  } catch (const c10::OutOfMemoryError&) {
    return report(kFailure, kNoMemory);
  } catch (const c10::Error& error) {
    // The CPU allocator throws a plain error.
    const std::string_view message = error.what_without_backtrace();
    return report(kFailure,
                  message.find("DefaultCPUAllocator") == std::string_view::npos ? message : kNoMemory);
  } catch (const std::exception& error) {
    return report(kFailure, error.what());
  }
}

}  // namespace
}  // namespace scorch

int main(int argc, char** argv) { return scorch::exit_status(argc, argv); }
