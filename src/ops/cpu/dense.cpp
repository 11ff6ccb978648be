#include "ops/cpu/dense.hpp"

#include <algorithm>

#include "ops/cpu/memory.hpp"
#include "ops/cpu/rows.hpp"
#include "ops/cpu/threads.hpp"

namespace scorch::ops::cpu {
namespace {

int64_t width_of(const Table& x) { return x.parts[0].width + x.parts[1].width; }

Table rows_of(Table x, Range rows) {
  x.rows = rows.size();
  for (ChannelPart& part : x.parts) part.data += rows.begin * part.width;
  return x;
}

/// Some columns of one layer's output, for the rows of x, which start at `row` of the whole.
void apply_layer(const Table& x, int64_t row, const DenseLayer& layer, Range columns, Output y) {
  y = y.from(0, columns.begin);
  for (const ChannelPart& part : x.parts) {
    if (part.width == 0) continue;
    multiply({.rows = x.rows,
              .columns = columns.size(),
              .depth = part.width,
              .a = {part.data, part.width},
              .b = layer.weight.from(part.first, columns.begin),
              .c = y,
              .bias = part.first == 0 && layer.bias ? layer.bias + columns.begin : nullptr,
              .addend = part.first == 0 ? layer.residual.from(row, columns.begin) : Input(y)});
  }
  if (layer.silu) silu_rows(y, x.rows, columns.size(), y, layer.slope.from(row, columns.begin));
  if (layer.factor.data) scale_rows(y, x.rows, columns.size(), layer.factor.from(row, columns.begin));
}

}  // namespace

void dense(const Table& x, std::span<const DenseLayer> chain) {
  int64_t weights = 0;
  int64_t widest = 0;
  for (int64_t in = width_of(x); const DenseLayer& layer : chain) {
    weights += std::exchange(in, layer.out) * layer.out;
    widest = std::max(widest, layer.out);
  }
  const int64_t threads = threads_for((x.rows + 8) * weights);

  if (chain.size() == 1 && x.rows < 24 * threads) {
    parallel(threads, threads, [&](int64_t part) {
      const Range columns = piece(chain[0].out, part, threads, kMaxLanes);
      if (columns.size() > 0) apply_layer(x, 0, chain[0], columns, chain[0].y);
    });
    return;
  }

  // Weights that overflow the cache are worth more rows for each reading of them.
  const int64_t block_rows = weights > 100'000 ? 192 : 96;
  const int64_t blocks = std::min(x.rows, round_up(divide_up(x.rows, block_rows), threads));
  parallel(blocks, threads, [&](int64_t block) {
    const Range rows = piece(x.rows, block, blocks);
    const int64_t half = round_up(rows.size() * widest, kMaxLanes);
    float* scratch = thread_scratch(chain.size() > 1 ? 2 * half : 0);
    Table in = rows_of(x, rows);
    for (size_t i = 0; i < chain.size(); ++i) {
      const DenseLayer& layer = chain[i];
      const Output y = layer.y.data ? layer.y.from(rows.begin, 0) : Output{scratch + i % 2 * half, layer.out};
      apply_layer(in, rows.begin, layer, {0, layer.out}, y);
      in.parts = {ChannelPart{y.data, layer.out}};
    }
  });
}

void dense_gradients(const Table& x, const float* dy, int64_t out, float* weight, float* bias) {
  const int64_t in = width_of(x);
  const int64_t threads = threads_for(x.rows * in * out);
  // With many rows each thread sums its own and the sums are added; with few it takes columns.
  const int64_t row_parts = x.rows >= 2 * std::min(in, out) * threads ? threads : 1;
  const int64_t column_parts = threads / row_parts;
  const int64_t size = (in + 1) * out;
  const Buffer spare((row_parts - 1) * size);
  parallel(threads, threads, [&](int64_t task) {
    const int64_t part = task % row_parts;
    const Range own = piece(x.rows, part, row_parts);
    const Range columns = piece(out, task / row_parts, column_parts, kMaxLanes);
    const Output sums =
        Output{part == 0 ? weight : spare.data() + (part - 1) * size, out}.from(0, columns.begin);
    float* totals = part == 0 ? bias + columns.begin : sums.from(in, 0).data;
    std::fill_n(totals, columns.size(), 0.F);
    constexpr int64_t kBlockRows = 128;
    for (int64_t row = own.begin; row < own.end; row += kBlockRows) {
      const Table block = rows_of(x, {row, std::min(row + kBlockRows, own.end)});
      const Input gradient = Input{dy, out}.from(row, columns.begin);
      add_rows(gradient, block.rows, columns.size(), totals);
      for (const ChannelPart& channels : block.parts) {
        if (channels.width == 0) continue;
        const Output c = sums.from(channels.first, 0);
        multiply({.rows = channels.width,
                  .columns = columns.size(),
                  .depth = block.rows,
                  .a = {channels.data, channels.width},
                  .b = gradient,
                  .c = c,
                  .transpose_a = true,
                  .addend = row == own.begin ? Input() : c});
      }
    }
  });
  if (row_parts == 1) return;
  add_rows({spare.data(), size}, row_parts - 1, in * out, weight);
  add_rows({spare.data() + in * out, size}, row_parts - 1, out, bias);
}

}  // namespace scorch::ops::cpu
