#pragma once

#include "ops/cuda/driver.hpp"

namespace scorch::ops::cuda {

/// While it lives, it stands before the driver, counts its calls, and drops the kernels of one kind.
class WatchedDriver final : public Driver {
 public:
  explicit WatchedDriver(size_t dropped = std::variant_npos) : dropped_(dropped) {}
  WatchedDriver(const WatchedDriver&) = delete;
  WatchedDriver& operator=(const WatchedDriver&) = delete;
  ~WatchedDriver() override { driver() = real_; }

  void launch(at::Device device, const AnyKernel& kernel) const override {
    ++launches;
    if (kernel.index() != dropped_) real_->launch(device, kernel);
  }

  /// The graph must not be replayed once this driver is gone.
  std::function<void()> capture(at::Device device, const std::function<void()>& work) const override {
    return [this, graph = real_->capture(device, work)] {
      ++replays;
      graph();
    };
  }

  bool has_bf16(at::Device device) const override { return real_->has_bf16(device); }
  int64_t free_bytes(at::Device device) const override { return room.value_or(real_->free_bytes(device)); }
  int64_t peak_bytes(at::Device device) const override { return real_->peak_bytes(device); }
  void reset_peak(at::Device device) const override { real_->reset_peak(device); }

  mutable int64_t launches = 0;
  mutable int64_t replays = 0;
  std::optional<int64_t> room;  ///< stands in for the free memory

 private:
  size_t dropped_;
  const Driver* real_ = std::exchange(driver(), this);
};

}  // namespace scorch::ops::cuda
