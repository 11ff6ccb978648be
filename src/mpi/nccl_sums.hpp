#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <mpi.h>
#include <nccl.h>

#include "base/error.hpp"

namespace scorch {

/// Sums between GPUs. They run on a stream of their own, beside the backward pass, and the host never waits.
class NcclSums {
 public:
  /// Collective over `ranks`, each of which has a device of its own.
  NcclSums(MPI_Comm ranks, c10::Device device)
      : stream_(c10::cuda::getStreamFromPool(/*isHighPriority=*/true, device.index())) {
    int index = 0;
    int count = 0;
    MPI_Comm_rank(ranks, &index);
    MPI_Comm_size(ranks, &count);
    ncclUniqueId id{};
    if (index == 0) check(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, ranks);
    const c10::cuda::CUDAGuard on_device(device);
    check(ncclCommInitRank(&communicator_, count, id, index));
  }
  NcclSums(const NcclSums&) = delete;
  NcclSums& operator=(const NcclSums&) = delete;
  ~NcclSums() { ncclCommDestroy(communicator_); }

  void begin(const at::Tensor& values) {
    const c10::cuda::CUDAGuard on_device(values.device());
    follow(current_stream(), stream_);
    check(ncclAllReduce(values.data_ptr(), values.data_ptr(), values.numel(), ncclFloat, ncclSum,
                        communicator_, stream_.stream()));
  }

  /// Work that is queued from now on sees the sums.
  void finish() { follow(stream_, current_stream()); }

 private:
  static void check(ncclResult_t result) {
    if (result == ncclSuccess) return;
    fail("NCCL: {}; give each rank a GPU of its own, and set NCCL_DEBUG=WARN for details",
         ncclGetErrorString(result));
  }

  static void follow(const c10::cuda::CUDAStream& leader, const c10::cuda::CUDAStream& follower) {
    at::cuda::CUDAEvent event;
    event.record(leader);
    event.block(follower);
  }

  c10::cuda::CUDAStream current_stream() const {
    return c10::cuda::getCurrentCUDAStream(stream_.device_index());
  }

  c10::cuda::CUDAStream stream_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace scorch
