#pragma once

#include "base/config.hpp"

namespace scorch {

enum class CurveType { kConstant, kPolynomial, kExponential, kTable };
Names<CurveType> names(CurveType);

/// A function of time, as a user writes it in a config.
struct Curve {
  CurveType type = CurveType::kConstant;
  double value = 0;
  std::vector<double> coefficients;
  double scale = 1;
  double rate = 1;
  std::vector<double> times;
  std::vector<double> values;

  void describe(Fields& fields);
  void validate(const Place& place) const;

  double operator()(double t) const;
};

/// A bare number stands for a constant curve.
using Coefficient = std::variant<double, Curve>;
using CoefficientMatrix = std::vector<std::vector<Coefficient>>;

}  // namespace scorch
