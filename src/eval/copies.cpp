#include "eval/copies.hpp"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>

#include <set>

#include "base/progress.hpp"
#include "eval/distances.hpp"
#include "eval/sketch.hpp"

namespace scorch {
namespace {

struct Neighbours {
  at::Tensor distances;  // [N, k], rising; root mean square
  at::Tensor positions;  // [N, k]
};

/// In one pass over the training data, which need not fit in memory.
Neighbours nearest_examples(const at::Tensor& queries, const Dataset& training, int64_t k) {
  constexpr int64_t kQueriesAtOnce = 1024;
  const Signal& signal = training.format().sample;
  const at::Tensor best = at::full({queries.size(0), k}, INFINITY, queries.options());
  const at::Tensor positions = at::zeros(best.sizes(), at::kLong);
  ProgressBar bar("Looking for copies", training.size());
  for (int64_t first = 0; first < training.size(); first += reading_batch(signal)) {
    const int64_t count = std::min(reading_batch(signal), training.size() - first);
    const at::Tensor examples = compact(training.rows(first, count).x, signal);
    const at::Tensor mirrored = signal.is_image() ? examples.flip(3).flatten(1) : at::Tensor();
    for (int64_t row = 0; row < queries.size(0); row += kQueriesAtOnce) {
      const auto part = [&](const at::Tensor& all) { return all.slice(0, row, row + kQueriesAtOnce); };
      at::Tensor squares = squared_distances(part(queries).flatten(1), examples.flatten(1));
      if (mirrored.defined())
        squares = squares.minimum(squared_distances(part(queries).flatten(1), mirrored));
      const auto [near, where] = squares.topk(std::min(k, count), 1, /*largest=*/false);
      const auto [least, which] = at::cat({part(best), near}, 1).topk(k, 1, /*largest=*/false);
      part(positions).copy_(at::cat({part(positions), where + first}, 1).gather(1, which));
      part(best).copy_(least);
    }
    bar.update(first + count);
  }
  return {(best / queries[0].numel()).sqrt(), positions};
}

/// Of the first distance in each row to the last.
at::Tensor ratios_of(const at::Tensor& distances) {
  const at::Tensor last = distances.select(1, -1);
  return at::where(last > 0, distances.select(1, 0) / last, 1.0).to(at::kDouble);
}

double suspect_count(const at::Tensor& ratios) { return ratios.lt(kSuspectRatio).sum().item<double>(); }

}  // namespace

double CopyCheck::share() const { return suspect_count(ratios) / ratios.numel(); }

double CopyCheck::real_share() const {
  return suspect_count(real_ratios) / std::max<int64_t>(real_ratios.numel(), 1);
}

bool CopyCheck::fires() const {
  // One suspect and one other are added to each set, so that a share of 0 or 1 still has an error.
  const auto variance = [](const at::Tensor& set) {
    const double count = set.numel() + 2;
    const double share = (suspect_count(set) + 1) / count;
    return share * (1 - share) / count;
  };
  const double chance_variance = real_ratios.numel() > 0 ? variance(real_ratios) : 0;
  return share() - real_share() > 3 * std::sqrt(variance(ratios) + chance_variance);
}

std::string CopyCheck::verdict() const {
  return fmt::format(
      "{}: {:.1f}% of {} samples lie close to a training example, against {:.1f}% of real ones.",
      fires() ? "The model copies its training data" : "No sign of copying", 100 * share(), ratios.numel(),
      100 * real_share());
}

CopyCheck check_copies(const at::Tensor& samples, const Dataset& training) {
  constexpr size_t kMostPairs = 12;
  const Signal& signal = training.format().sample;
  const Subset probes(training, 0, 1000);
  std::vector<at::Tensor> queries{samples};
  for (const at::Tensor& positions : probes.positions().split(reading_batch(signal)))
    queries.push_back(compact(training.rows(positions).x, signal));

  // Images often come in several versions, which must not hide a copy. In few dimensions, a larger k would
  // make nearly everything a suspect.
  const int64_t k = signal.is_image() ? std::clamp<int64_t>(training.size() / 2, 2, 10) : 2;
  const Neighbours near = nearest_examples(at::cat(queries), training, k + 1);
  const int64_t count = samples.size(0);
  at::Tensor real = near.distances.slice(0, count).slice(1, 1);  // the first is the example itself
  if (signal.is_image()) {
    constexpr double kSameImage = 0.005;  // under one of 256 levels
    real = real.index_select(0, real.select(1, 0).gt(kSameImage).nonzero().flatten());
  }
  CopyCheck check{k, ratios_of(near.distances.slice(0, 0, count).slice(1, 0, k)), ratios_of(real)};

  const at::Tensor order = check.ratios.argsort(/*stable=*/true, 0);
  std::set<int64_t> shown;
  for (int64_t place = 0; place < count && shown.size() < kMostPairs; ++place) {
    const int64_t sample = order.const_data_ptr<int64_t>()[place];
    const int64_t position = near.positions.accessor<int64_t, 2>()[sample][0];
    if (!shown.insert(position).second) continue;
    check.pairs.push_back({sample, training.name(position), near.distances[sample][0].item<double>(),
                           check.ratios[sample].item<double>(),
                           at::stack({samples[sample], compact(training.rows(position, 1).x, signal)[0]})});
  }
  return check;
}

}  // namespace scorch
