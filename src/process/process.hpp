#pragma once

#include <memory>

#include "process/config.hpp"
#include "process/level.hpp"

namespace scorch {

/// A forward SDE with a scalar linear drift, known by its perturbation kernel. Data lies at small t.
class Process {
 public:
  virtual ~Process() = default;

  Level at(double t) const;

  /// The level whose sigma / alpha is `noise`, or the nearer end of the range if there is none.
  virtual Level at_noise(double noise) const = 0;

  /// Networks are trained and evaluated on [t_min, t_max], where sigma > 0.
  double t_min() const { return t_min_; }
  double t_max() const { return t_max_; }

  /// sigma / alpha at t_max; 1000 deviations of the data if no signal is left there.
  double greatest_finite_noise() const;

  /// The data's deviation, d.
  double deviation() const { return deviation_; }

  /// The deviation of the normal distribution that stands in for p_t where sampling starts.
  virtual double prior_deviation(const Level& level) const;

  /// The length N of a table of betas, whose index i lies at t = (i + 1) / N; 0 for a continuous process.
  virtual int64_t table_size() const { return 0; }

 protected:
  Process(double t_min, double t_max, double deviation)
      : t_min_(t_min), t_max_(t_max), deviation_(deviation) {}

  /// All of a level but its time and label.
  virtual Level kernel(double t) const = 0;

  /// 500 + 50 ln(noise / d), within [1, 1000], so that every octave of noise gets as many labels. Stored
  /// models depend on this.
  virtual double label(const Level& level) const;

 private:
  double t_min_;
  double t_max_;
  double deviation_;
};

using ProcessPtr = std::shared_ptr<const Process>;

/// Settles `config` for `data` if it is not settled yet. Refuses a matrix F.
ProcessPtr make_process(const ProcessConfig& config, const DataScale& data);

}  // namespace scorch
