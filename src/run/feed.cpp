#include "run/feed.hpp"

#include <ATen/ATen.h>

#include "data/stream.hpp"
#include "ops/cuda/driver.hpp"

namespace scorch {
namespace {

constexpr std::array kTrainedParts{&Batch::x, &Batch::labels, &Batch::condition};

}  // namespace

Feed::Feed(Dataset data, uint64_t seed, bool flip, at::Device device, int64_t count, int64_t stride)
    : data_(std::move(data)), seed_(seed), flip_(flip), device_(device), count_(count), stride_(stride) {
  if (device.is_cuda() && count > 0) move_data_to_device();
}

void Feed::move_data_to_device() {
  const Batch example = data_.rows(0, 1);
  int64_t bytes = 0;
  for (const auto part : kTrainedParts) bytes += (example.*part).defined() ? (example.*part).nbytes() : 0;
  const ops::cuda::Driver* driver = ops::cuda::driver();
  if (driver == nullptr || bytes * data_.size() > driver->free_bytes(device_) / 8) return;

  const int64_t slice = std::max<int64_t>(1, (32 << 20) / bytes);
  for (int64_t first = 0; first < data_.size(); first += slice) {
    const Batch rows = data_.rows(first, std::min(slice, data_.size() - first));
    for (const auto part : kTrainedParts) {
      const at::Tensor& values = rows.*part;
      if (!values.defined()) continue;
      std::vector<int64_t> shape = values.sizes().vec();
      shape[0] = data_.size();
      if (first == 0) on_device_.*part = at::empty(shape, values.options().device(device_));
      (on_device_.*part).narrow(0, first, values.size(0)).copy_(values);
    }
  }
}

Batch Feed::gathered(int64_t first) const {
  // The examples, then whether each is flipped, in one copy.
  std::vector<int64_t> choices = streamed_examples(seed_, first, count_, data_.size());
  for (int64_t i = 0; flip_ && i < count_; ++i) choices.push_back(is_flipped(seed_, first + i) ? 1 : 0);
  const at::Tensor chosen = at::tensor(choices, at::device(device_).dtype(at::kLong)).view({-1, count_});
  Batch batch;
  for (const auto part : kTrainedParts) {
    if (!(on_device_.*part).defined()) continue;
    const at::Tensor rows = (on_device_.*part).index_select(0, chosen[0]);
    batch.*part =
        flip_ && rows.dim() == 4 ? at::where(chosen[1].view({-1, 1, 1, 1}) != 0, rows.flip(3), rows) : rows;
  }
  return batch;
}

Batch Feed::batch(int64_t first) {
  if (count_ == 0) return {};
  if (on_device_.x.defined()) return gathered(first);
  Batch batch =
      coming_.valid() && coming_first_ == first ? coming_.get() : data_.training_batch(seed_, first, count_);
  if (device_.is_cpu()) return batch;  // no core is idle during a step
  coming_first_ = first + stride_;
  coming_ = std::async(std::launch::async, &Dataset::training_batch, data_, seed_, coming_first_, count_);
  return batch;
}

}  // namespace scorch
