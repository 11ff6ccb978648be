#include <ATen/Parallel.h>
#include <c10/core/DeviceGuard.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <thread>

#include "cli/command.hpp"
#include "cli/parser.hpp"
#include "model/device.hpp"
#include "run/world.hpp"
#include "scorch/cuda.hpp"

namespace scorch {

Names<Precision> names(Precision) { return {{Precision::kBf16, "bf16"}, {Precision::kFp32, "fp32"}}; }

Names<CudaMode> names(CudaMode) {
  return {{CudaMode::kGraphs, "graphs"}, {CudaMode::kKernels, "kernels"}, {CudaMode::kPlain, "plain"}};
}

namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

struct CommonArguments {
  std::string device = "auto";
  CudaOptions cuda;
  std::optional<int64_t> threads;
  std::vector<std::string> assignments;
  bool quiet = false;

  void describe(Fields& fields) {
    fields.add("--device", device, "auto, cpu, cuda or cuda:N.");
    fields.add("--precision", cuda.precision, "What a U-Net computes in on a GPU. The CPU always uses fp32.");
    fields.add("--cuda", cuda.mode,
               "On a GPU: Scorch's kernels in CUDA graphs, without graphs, or LibTorch alone.");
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
  set_cuda_options(common.cuda);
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
  constexpr std::string_view kNoGpuMemory =
      "out of GPU memory; lower --batch, or in training set train.micro_batch, which keeps the result; or "
      "stop "
      "other programs on the GPU, or use --device cpu";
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
  } catch (const c10::Error& error) {
    // The allocators, CUDA itself, cuBLAS and cuDNN each have their own words for it.
    const std::string_view message = error.what_without_backtrace();
    const auto says = [&](std::string_view words) { return message.find(words) != std::string_view::npos; };
    if (says("DefaultCPUAllocator")) return report(kFailure, kNoMemory);
    const bool full = says("CUDA out of memory") || says("CUDA error: out of memory") ||
                      says("ALLOC_FAILED") || says("ALLOCATION_FAILED");
    return report(kFailure, full ? kNoGpuMemory : message);
  } catch (const std::exception& error) {
    return report(kFailure, error.what());
  }
}

}  // namespace
}  // namespace scorch

int main(int argc, char** argv) { return scorch::exit_status(argc, argv); }
