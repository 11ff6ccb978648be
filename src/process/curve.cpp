#include "process/curve.hpp"

#include <cmath>

namespace scorch {

Names<CurveType> names(CurveType) {
  using enum CurveType;
  return {
      {kConstant, "constant"}, {kPolynomial, "polynomial"}, {kExponential, "exponential"}, {kTable, "table"}};
}

void Curve::describe(Fields& fields) {
  fields.add("type", type, "The kind of function.").required();
  fields.add("value", value, "The value at all times.").only_for({"constant"}).required();
  fields.add("coefficients", coefficients, "[c0, c1, ...] for c0 + c1 t + ...")
      .only_for({"polynomial"})
      .required();
  fields.add("scale", scale, "The function is scale exp(rate t).").only_for({"exponential"});
  fields.add("rate", rate, "See `scale`.").only_for({"exponential"});
  fields.add("times", times, "Rising times. Values are joined by straight lines, and held beyond the ends.")
      .only_for({"table"})
      .required();
  fields.add("values", values, "One value for each time.").only_for({"table"}).required();
}

void Curve::validate(const Place& place) const {
  require(coefficients.size() <= 64, "{}: give at most 64 coefficients", (place / "coefficients").key);
  if (type != CurveType::kTable) return;
  require(!times.empty() && times.size() == values.size(),
          "{}: there are {} times and {} values; give one value for each time", place.key, times.size(),
          values.size());
  require(std::ranges::adjacent_find(times, std::greater_equal()) == times.end(),
          "{}: each time must be greater than the one before", (place / "times").key);
}

double Curve::operator()(double t) const {
  if (type == CurveType::kConstant) return value;
  if (type == CurveType::kExponential) return scale * std::exp(rate * t);
  if (type == CurveType::kPolynomial) {
    double sum = 0;
    for (size_t i = coefficients.size(); i-- > 0;) sum = sum * t + coefficients[i];
    return sum;
  }
  const size_t i = std::ranges::upper_bound(times, t) - times.begin();
  if (i == 0) return values.front();
  if (i == times.size()) return values.back();
  return std::lerp(values[i - 1], values[i], (t - times[i - 1]) / (times[i] - times[i - 1]));
}

}  // namespace scorch
