#include "run/world.hpp"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/thread_pool.h>
#include <dlfcn.h>

#include <cstdlib>

#include "base/error.hpp"

namespace scorch {
namespace {

/// How many processes the launcher says it started: MPICH's, Open MPI's or Slurm's.
int64_t launched_processes() {
  if (const char* choice = std::getenv("SCORCH_MPI"); choice != nullptr && std::string_view(choice) == "0")
    return 1;
  for (const char* name : {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return std::strtol(value, nullptr, 10);
  }
  return 1;
}

World*& joined_world() {
  static World alone;
  static World* joined = &alone;
  return joined;
}

}  // namespace

World& world() { return *joined_world(); }

void join_world() {
  const int64_t launched = launched_processes();
  if (launched <= 1) return;
  // The module lies beside libscorch, so the program's run path leads to it.
  void* module = dlopen("libscorch_mpi.so", RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) {
    refuse("{} processes were started, but this build has no MPI ({}); build with MPI, or start one process",
           launched, dlerror());
  }
  joined_world() = reinterpret_cast<World* (*)()>(dlsym(module, "scorch_join_world"))();
  require(
      world().count() == launched,
      "{} processes were started, but MPI sees {}; use the launcher of the MPI that Scorch was built with "
      "(scripts/mpirun, or srun --mpi=pmi2), or set SCORCH_MPI=0 for independent processes",
      launched, world().count());
}

void take_share_of_cores() {
  if (world().count() == 1 || std::getenv("OMP_NUM_THREADS") != nullptr) return;
  // The share counts hardware threads, and a second thread on a core does not help.
  const int cores = static_cast<int>(c10::TaskThreadPoolBase::defaultNumThreads());
  at::set_num_threads(std::clamp(cores / world().local_count(), 1, world().core_share()));
}

c10::Device own_device(c10::Device any) {
  if (world().count() == 1 || !any.is_cuda()) return any;
  // Where the launcher shows each rank only its own GPU, that is number 0.
  return {c10::kCUDA, static_cast<c10::DeviceIndex>(world().local_index() % at::getNumGPUs())};
}

}  // namespace scorch
