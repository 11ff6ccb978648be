#include "run/checkpoint.hpp"

#include "io/safetensors.hpp"

namespace scorch {
namespace {

constexpr const char* kRunKey = "scorch.run";

RunRecord parse_record(const Json& run) {
  require(run.at("version") <= kRunFormatVersion,
          "this run has format version {}, and this release reads up to {}; use a newer Scorch",
          run.at("version").dump(), kRunFormatVersion);
  return {run.at("given"),
          run.at("settled"),
          run.at("data_digest"),
          run.at("origin_path"),
          run.at("origin_digest"),
          read_config<StepCounts>(run.at("counts"), {"counts"}),
          read_config<MetricSums>(run.at("sums"), {"sums"}),
          run.at("seconds")};
}

Checkpoint checkpoint_in(Safetensors file, const fs::path& path) {
  const auto run = file.metadata.extract(kRunKey);
  require(!run.empty(), "{}: this is not the checkpoint of a Scorch run; choose another --out", path);
  try {
    return {blaming(path, [&] { return parse_record(parse_json(run.mapped())); }), std::move(file.metadata),
            std::move(file.tensors)};
  } catch (const Json::exception& error) {
    refuse("{}: its record of the run is damaged ({}); restore a copy, or choose another --out", path,
           error.what());
  }
}

}  // namespace

void save_checkpoint(const fs::path& path, const Checkpoint& checkpoint) {
  const RunRecord& record = checkpoint.record;
  const Json run{{"version", kRunFormatVersion},
                 {"given", record.given},
                 {"settled", record.settled},
                 {"data_digest", record.data_digest},
                 {"origin_path", record.origin_path},
                 {"origin_digest", record.origin_digest},
                 {"counts", write_config(record.counts)},
                 {"sums", write_config(record.sums)},
                 {"seconds", record.seconds}};
  Safetensors file{checkpoint.state, checkpoint.model};
  file.metadata[kRunKey] = run.dump(-1, ' ', false, Json::error_handler_t::replace);
  save_safetensors(path, file);
}

Checkpoint load_checkpoint(const fs::path& path) { return checkpoint_in(load_safetensors(path), path); }

RunRecord peek_record(const fs::path& path) { return checkpoint_in(peek_safetensors(path), path).record; }

}  // namespace scorch
