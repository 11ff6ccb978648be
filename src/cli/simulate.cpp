#include "cli/command.hpp"
#include "cli/simulation_plots.hpp"
#include "io/csv_writer.hpp"
#include "model/storage.hpp"

namespace scorch {
namespace {

void write_distances(const fs::path& path, const Simulation& simulation,
                     const std::vector<Comparison>& comparisons) {
  std::vector<std::string> header{"t"};
  for (const Comparison& comparison : comparisons) header.push_back(comparison.name);
  CsvWriter writer(path, header);
  for (size_t i = 0; i < simulation.checkpoints.size(); ++i) {
    writer.add(simulation.times[simulation.checkpoints[i]]);
    for (const Comparison& comparison : comparisons) writer.add(comparison.distances[i]);
  }
  writer.finish();
}

void write_kernel(const fs::path& path, const Simulation& simulation) {
  const size_t n = simulation.kernels[0].offset.size();
  std::vector<std::string> header{"t"};
  for (size_t i = 0; i < n; ++i) header.push_back(n == 1 ? "offset" : fmt::format("offset_{}", i));
  for (const std::string name : {"gain", "covariance"}) {
    for (size_t i = 0; i < n * n; ++i)
      header.push_back(n == 1 ? name : fmt::format("{}_{}_{}", name, i / n, i % n));
  }
  CsvWriter writer(path, header);
  for (size_t i = 0; i < simulation.times.size(); ++i) {
    const LinearSde::Moments& kernel = simulation.kernels[i];
    writer.add(simulation.times[i]);
    for (const auto* part : {&kernel.offset, &kernel.gain, &kernel.covariance}) {
      for (const double value : *part) writer.add(value);
    }
  }
  writer.finish();
}

struct SimulateCommand {
  fs::path config;
  fs::path out;
  SimulationOptions options;
  std::optional<uint64_t> seed;
  int64_t coordinate = 0;

  void describe(Fields& fields) {
    fields.add("CONFIG", config, "A config with a process, and a gaussian-mixture as its network.")
        .required();
    fields.add("--out", out, "The folder for paths.png, distances.csv and kernel.csv.").required();
    fields.add("--paths", options.paths, "How many paths are simulated.").between(100, 1e6);
    fields.add("--steps", options.steps, "Steps along each path.").between(2, 1e5);
    fields.add("--drawn", options.kept, "How many of the paths are drawn.").between(1, 200);
    fields.add("--coordinate", coordinate, "Which coordinate is drawn, from 0.").at_least(0);
    fields.add("--seed", seed, "Unset: the config's.");
  }

  Simulation simulation_of(const Json& json, const ModelConfig& model) const {
    const NetworkConfig& network = model.network;
    const ProcessConfig& process = model.process;
    require(
        network.type == NetworkType::kGaussianMixture,
        R"(network: simulation needs an exact score; give one such as {{"type": "gaussian-mixture", "means": [[-2], [2]], "stds": [0.5, 0.5]}})");
    const GaussianMixture mixture(network.weights, network.means, network.stds);
    require(coordinate < mixture.dimension(),
            "--coordinate: the mixture has coordinates 0 to {}; choose one of those",
            mixture.dimension() - 1);
    const double numbers = 1.0 * mixture.dimension() *
                           std::max(options.paths * std::ssize(network.means), options.steps * options.kept);
    require(
        numbers <= 1e8,
        "the simulation would hold {:.3g} numbers at once, and the limit is 1e8; lower --paths or --steps",
        numbers);

    SimulationOptions seeded = options;
    seeded.seed = seed.value_or(read_config<uint64_t>(json.value("seed", Json(0)), {"seed"}));
    if (!process.has_matrix_drift()) return simulate(mixture, make_process(process, mixture.scale()), seeded);
    const double t_max = process.t_max.value_or(1);
    return simulate(mixture, LinearSde(process, t_max), t_max, seeded);
  }

  void run(const Context& context) const {
    require(!fs::exists(out) || fs::is_directory(out), "--out: {} is a file; name a folder", out);
    const Json json = context.with_assignments(read_json(config));
    const ModelConfig model = blaming(config, [&] { return model_config(json); });
    const Simulation simulation = blaming(config, [&] { return simulation_of(json, model); });
    const std::vector<Comparison> comparisons = compare_tracks(simulation);
    save_plot(out / "paths.png", simulation_plots(simulation, model.network, coordinate), 3);
    write_distances(out / "distances.csv", simulation, comparisons);
    write_kernel(out / "kernel.csv", simulation);
    for (const Comparison& comparison : comparisons) {
      logger().info("{:<20} at most {:.3f} deviations", comparison.name,
                    std::ranges::max(comparison.distances));
    }
    logger().info("The picture is {}", out / "paths.png");
  }
};

const Registered<SimulateCommand> kSimulateCommand(
    "simulate", "Draw the forward SDE, the reverse SDE and the probability-flow ODE side by side.");

}  // namespace
}  // namespace scorch
