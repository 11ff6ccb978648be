#pragma once

#include <future>

#include "data/dataset.hpp"

namespace scorch {

/// Gives the batches of Dataset::training_batch without making a GPU wait. Data that takes up to an eighth of
/// the GPU's free memory is kept there; of other data, a thread reads the next batch during the step.
class Feed {
 public:
  /// Batches have `count` examples, and usually start `stride` positions apart. `flip` is the data's setting.
  Feed(Dataset data, uint64_t seed, bool flip, at::Device device, int64_t count, int64_t stride);

  /// On the device if the data is kept there, else on the host.
  Batch batch(int64_t first);

 private:
  void move_data_to_device();
  Batch gathered(int64_t first) const;

  Dataset data_;
  uint64_t seed_;
  bool flip_;
  at::Device device_;
  int64_t count_;
  int64_t stride_;
  Batch on_device_;
  int64_t coming_first_ = 0;
  std::future<Batch> coming_;
};

}  // namespace scorch
