#pragma once

#include <memory>

#include "image/plot.hpp"
#include "io/data_format.hpp"

namespace scorch {

/// Writes samples as they are made, in constant memory, in the format that the name picks:
///
///   F.png          images: one grid; vectors: a scatter plot of the first 20,000
///   F.npy          float32: images on [-1, 1] and unrounded, vectors in their own units
///   F.csv, F.tsv   vectors, with the training file's columns and units
///   no extension   images: a folder of numbered PNGs
///
/// Open it before the work starts, since that checks the path. Nothing appears or changes until `finish`.
class SampleWriter {
 public:
  static std::unique_ptr<SampleWriter> open(const fs::path& path, const DataFormat& format, int64_t count);
  virtual ~SampleWriter() = default;

  /// The next samples, on any device. Fails on NaN or infinity. Labels and conditions, where given, become
  /// the table's class and condition columns.
  virtual void write(const Batch& batch) = 0;
  /// Call once all `count` samples are written.
  virtual void finish() = 0;
};

/// Opens, writes and finishes.
void write_samples(const fs::path& path, const DataFormat& format, const Batch& batch);

/// A scatter plot of vectors' first two columns, in their own units, over `data` (which may be undefined).
/// Both are in model scale. A single column is drawn as a histogram.
Plot scatter_plot(const DataFormat& format, const at::Tensor& samples, const at::Tensor& data);
void write_scatter(const fs::path& path, const DataFormat& format, const at::Tensor& samples,
                   const at::Tensor& data);

/// Refuses an output path that would replace one of `inputs`, or an image in one. Empty inputs are passed
/// over.
void protect_inputs(const fs::path& output, std::initializer_list<fs::path> inputs);

}  // namespace scorch
