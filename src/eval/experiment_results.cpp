#include "eval/experiment_results.hpp"

#include "io/csv_writer.hpp"
#include "io/safetensors.hpp"
#include "report/figures.hpp"

namespace scorch {
namespace {

constexpr const char* kResultKey = "scorch.result";

using CellName = std::function<std::string(const ExperimentCell&)>;

std::string budget_name(const ExperimentCell& cell) {
  return cell.trial->budget ? fmt::format("{} calls", *cell.trial->budget) : "own steps";
}

/// That many digits, or all that stand before the point.
std::string figure_text(double value, int digits = 3) {
  const bool whole = std::abs(value) >= std::pow(10, digits - 1) - 0.05 && std::abs(value) < 1e6;
  return whole ? fmt::format("{:.0f}", value) : fmt::format("{:#.{}g}", value, digits);
}

std::string cell_text(const ExperimentCell& cell, Metric metric) {
  const auto [mean, deviation] = cell.spread(metric);
  return fmt::format("{}{}{}", figure_text(mean), deviation ? " ± " + figure_text(*deviation, 2) : "",
                     cell.trial->budget ? "" : fmt::format(" ({} calls)", cell.network_calls()));
}

/// The position of `name`, which is added at the end if it is new.
size_t place_of(std::vector<std::string>& names, const std::string& name) {
  const size_t place = std::ranges::find(names, name) - names.begin();
  if (place == names.size()) names.push_back(name);
  return place;
}

/// The best mean of each column is stressed.
TextTable pivot(const std::vector<const ExperimentCell*>& cells, Metric metric, const std::string& corner,
                const CellName& row_name, const CellName& column_name) {
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  TextTable table{.header = {corner}};
  std::map<size_t, std::pair<double, size_t>> best;  // by column: the badness and the row
  for (const ExperimentCell* cell : cells) {
    const size_t row = place_of(rows, row_name(*cell));
    const size_t column = 1 + place_of(columns, column_name(*cell));
    if (row == table.rows.size()) table.rows.push_back({rows.back()});
    table.rows[row].resize(std::max(table.rows[row].size(), column + 1));
    table.rows[row][column] = cell_text(*cell, metric);
    const std::pair entry(cell->spread(metric).mean * (info_of(metric).higher_is_better ? -1 : 1), row);
    best[column] = best.contains(column) ? std::min(best[column], entry) : entry;
  }
  table.header.insert(table.header.end(), columns.begin(), columns.end());
  for (auto& row : table.rows) row.resize(table.header.size());
  for (const auto& [column, entry] : best) {
    if (rows.size() > 1) table.stressed.emplace(entry.second, column);
  }
  return table;
}

/// Each value that the variants have for one key of `measuring`.
std::string measured_with(const std::vector<VariantPlan>& variants, const char* key) {
  std::vector<std::string> values;
  for (const VariantPlan& variant : variants) place_of(values, variant.measuring[key].dump());
  return fmt::format("{}", fmt::join(values, " or "));
}

std::string features_name(const VariantPlan& variant) {
  const Json& features = variant.measuring["features"];
  return features.is_null() ? "none" : features["name"].get<std::string>();
}

/// The first columns of both CSV files.
std::vector<std::string> header_with(std::initializer_list<std::string> more) {
  std::vector<std::string> header{"variant", "sampler", "budget", "samples", "references", "features"};
  header.insert(header.end(), more);
  return header;
}

CsvWriter& begin_row(CsvWriter& csv, const ExperimentCell& cell) {
  const Json& measuring = cell.variant->measuring;
  csv.add(cell.variant->name).add(cell.trial->name);
  cell.trial->budget ? csv.add(*cell.trial->budget) : csv.add("");
  return csv.add(measuring["samples"].get<double>())
      .add(measuring["references"].get<double>())
      .add(features_name(*cell.variant));
}

}  // namespace

void TrialResult::save(const fs::path& path) const {
  const Json record{{"weights", weights},
                    {"network_calls", network_calls},
                    {"seconds", seconds},
                    {"scores", scores_json(scores)},
                    {"real_scores", scores_json(real_scores)},
                    {"format", write_config(format)}};
  save_safetensors(path,
                   {{{"samples", samples}, {"references", references}}, {{kResultKey, listed_json(record)}}});
}

TrialResult TrialResult::load(const fs::path& path) {
  Safetensors file = load_safetensors(path);
  require(file.metadata.contains(kResultKey), "{}: not the result of an experiment; delete it", path);
  const Json record = parse_json(file.metadata[kResultKey]);
  return {record.at("weights"),
          record.at("network_calls"),
          record.at("seconds"),
          scores_from(record.at("scores")),
          scores_from(record.at("real_scores")),
          read_config<DataFormat>(record.at("format")),
          file.tensors.at("samples"),
          file.tensors.at("references")};
}

Spread ExperimentCell::spread(Metric metric) const {
  const auto count = static_cast<double>(results.size());
  double mean = 0;
  for (const TrialResult& result : results) mean += result.scores.at(metric) / count;
  double squares = 0;
  for (const TrialResult& result : results) squares += std::pow(result.scores.at(metric) - mean, 2);
  return {mean, count > 1 ? std::optional(std::sqrt(squares / (count - 1))) : std::nullopt};
}

int64_t ExperimentCell::network_calls() const {
  return std::ranges::max_element(results, {}, &TrialResult::network_calls)->network_calls;
}

std::string ExperimentCell::label() const {
  return fmt::format("{}, {}, {} calls", variant->name, trial->name, network_calls());
}

std::vector<std::string> ExperimentResults::misses() const {
  std::vector<std::string> lines;
  for (const Expectation& expected : config.expect) {
    for (const ExperimentCell& cell : cells) {
      if (!expected.applies_to(cell.variant->name, cell.trial->name, cell.trial->budget)) continue;
      const double mean = cell.spread(expected.metric).mean;
      const bool too_low = expected.at_least && !(mean >= *expected.at_least);
      if (!too_low && (!expected.at_most || mean <= *expected.at_most)) continue;
      lines.push_back(fmt::format("{}: {} is {:.4g}, and should be at {} {}", cell.label(),
                                  name_of(expected.metric), mean, too_low ? "least" : "most",
                                  too_low ? *expected.at_least : *expected.at_most));
    }
  }
  return lines;
}

Facts ExperimentResults::provenance() const {
  return {
      {"Compared", fmt::format("{} samples with {} real examples", measured_with(variants, "samples"),
                               measured_with(variants, "references"))},
      {"Seeds", fmt::format("{}{}", fmt::join(config.seeds, ", "),
                            config.seeds.size() > 1 ? " (the tables give mean ± standard deviation)" : "")},
      {"Features", features_name(variants.front())}};
}

std::vector<std::pair<std::string, TextTable>> ExperimentResults::tables(Metric metric) const {
  const CellName variant = [](const ExperimentCell& cell) { return cell.variant->name; };
  const CellName sampler = [](const ExperimentCell& cell) { return cell.trial->name; };
  const bool split = variants.size() > 1 && config.samplers.size() > 1;
  std::vector<std::string> captions;
  std::map<size_t, std::vector<const ExperimentCell*>> groups;
  for (const ExperimentCell& cell : cells)
    groups[place_of(captions, split ? budget_name(cell) : "")].push_back(&cell);

  std::vector<std::pair<std::string, TextTable>> all;
  all.reserve(groups.size());
  for (const auto& [place, group] : groups) {
    all.emplace_back(captions[place],
                     variants.size() > 1
                         ? pivot(group, metric, "Variant", variant, split ? sampler : budget_name)
                         : pivot(group, metric, "Sampler", sampler, budget_name));
  }
  return all;
}

std::string ExperimentResults::baseline(Metric metric) const {
  std::vector<std::string> values;
  for (const ExperimentCell& cell : cells) {
    const Scores& real = cell.results.front().real_scores;
    if (real.contains(metric)) place_of(values, figure_text(real.at(metric)));
  }
  return values.empty() ? "" : fmt::format("Other real examples score {}.", fmt::join(values, " or "));
}

std::string ExperimentResults::markdown() const {
  std::string text = fmt::format("# {}\n\n", escape_markdown(config.title));
  for (const auto& [title, value] : provenance())
    text += fmt::format("- {}: {}\n", title, escape_markdown(value));
  for (const Metric metric : config.metrics) {
    text += fmt::format("\n## {}\n", info_of(metric).title);
    if (const std::string real = baseline(metric); !real.empty()) text += "\n" + real + "\n";
    for (const auto& [caption, table] : tables(metric))
      text += fmt::format("{}\n{}", caption.empty() ? "" : "\nWith " + caption + ":\n", table.markdown());
  }
  return text;
}

void ExperimentResults::write_summary_csv(const fs::path& path) const {
  CsvWriter csv(path, header_with({"network_calls", "seeds", "metric", "mean", "deviation"}));
  for (const ExperimentCell& cell : cells) {
    for (const Metric metric : config.metrics) {
      const auto [mean, deviation] = cell.spread(metric);
      begin_row(csv, cell).add(cell.network_calls()).add(cell.results.size()).add(name_of(metric)).add(mean);
      deviation ? csv.add(*deviation) : csv.add("");
    }
  }
  csv.finish();
}

void ExperimentResults::write_seeds_csv(const fs::path& path) const {
  std::vector<std::string> header = header_with({"network_calls", "seed", "weights"});
  for (const Metric metric : config.metrics) header.push_back(name_of(metric));
  CsvWriter csv(path, header);
  for (const ExperimentCell& cell : cells) {
    for (size_t i = 0; const TrialResult& result : cell.results) {
      begin_row(csv, cell)
          .add(result.network_calls)
          .add(std::to_string(config.seeds[i++]))
          .add(result.weights);
      for (const Metric metric : config.metrics) csv.add(result.scores.at(metric));
    }
  }
  csv.finish();
}

}  // namespace scorch
