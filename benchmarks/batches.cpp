// Times curve_fit_batch on its defaults, standard errors included, against a loop over a peer at its best.
//
//   benchmark_batches [--models=decay,loop] [--sizes=16,32,64] [--curves=1024] [--peers=TinySolver]
//
// The curves share x and the start, and each has its own noise. Times are per curve. The peer runs in the one
// configuration and at the one tolerance that are fastest while 99% of the curves are accurate; Residua must
// be accurate on as many.
// A model is left out below two points a parameter, where no setting of the peer is that accurate.

#include <random>
#include <residua/batch/curve_fit_batch.hpp>

#include "curves/comparison.hpp"
#include "support/arguments.hpp"

namespace {

using namespace bench;

struct Batch {
  std::vector<Task> tasks;
  std::vector<double> minima;  ///< the least chi-square known for each
  Eigen::MatrixXd y;

  /// Whether 99% of the columns are accurate.
  [[nodiscard]] bool is_solved_by(const Eigen::MatrixXd& parameters) const {
    std::size_t misses = 0;
    for (std::size_t k = 0; k < tasks.size(); ++k) {
      const double excess = tasks[k].chi_square(parameters.col(static_cast<Eigen::Index>(k))) / minima[k] - 1;
      misses += Timing{0, excess}.accurate() ? 0 : 1;
    }
    return 100 * misses <= tasks.size();
  }
};

Batch make_batch(const Curve& curve, int points, int count, const Peer& referee) {
  Task task = make_task(curve, points);
  std::mt19937_64 random(4);
  std::normal_distribution noise(0.0, task.noise);
  Batch batch{{}, {}, Eigen::MatrixXd(points, count)};
  for (int k = 0; k < count; ++k) {
    for (int i = 0; i < points; ++i) task.y[i] = curve.value(task.x[i], curve.truth.data()) + noise(random);
    batch.y.col(k) = task.y;
    batch.tasks.push_back(task);
    batch.minima.push_back(least_chi_square(referee, task));
  }
  return batch;
}

/// Infinite if no setting is accurate.
double time_loop(const Peer& peer, const Batch& batch) {
  double best = std::numeric_limits<double>::infinity();
  Eigen::MatrixXd parameters(batch.tasks[0].size(), batch.y.cols());
  for (int variant = 0; variant < peer.variants; ++variant) {
    for (const double tolerance : tolerances) {
      const auto loop = [&] {
        for (std::size_t k = 0; k < batch.tasks.size(); ++k) {
          parameters.col(static_cast<Eigen::Index>(k)) =
              peer.solve(batch.tasks[k], {tolerance, batch.minima[k], variant});
        }
        return parameters.data();
      };
      loop();
      if (!batch.is_solved_by(parameters)) continue;
      best = std::min(best, careful_seconds(loop));
      break;
    }
  }
  return best;
}

/// Prints a row. False if Residua was not accurate.
template <class Model>
bool compare(Model model, int points, int count, const Peer& peer, Ratios& ratios) {
  Batch batch = make_batch(curve_named(Model::name), points, count, peer);
  const Task& task = batch.tasks[0];
  const Parameters<Model> start = task.start;
  const auto fit_all = [&] { return residua::curve_fit_batch(model, task.x, batch.y, start); };

  const auto fits = fit_all();
  for (int k = 0; k < count; ++k) {
    const auto place = static_cast<std::size_t>(k);
    batch.minima[place] = std::fmin(batch.minima[place], batch.tasks[place].chi_square(fits.parameters.col(k)));
  }
  const bool right = batch.is_solved_by(fits.parameters);
  const double ours = careful_seconds(fit_all) / count;
  const double theirs = time_loop(peer, batch) / count;
  const bool comparable = right && std::isfinite(theirs);
  if (comparable) ratios.add(theirs / ours, std::string(Model::name) + ", " + std::to_string(points) + " points");
  print_row({Model::name, std::to_string(task.size()), std::to_string(points),
             duration(ours) + (right ? "" : " (missed)"), rounded(fits.iterations.template cast<double>().mean(), 2),
             std::to_string(fits.refitted), std::isfinite(theirs) ? duration(theirs) : "missed",
             comparable ? rounded(theirs / ours) : "-"});
  return right;
}

}  // namespace

int main(int count, char** words) {
  const std::vector<Peer> peers = plain_peers();
  Arguments::Words names;
  for (const Peer& peer : peers) names.push_back(peer.name);
  const Arguments arguments(count, words,
                            {{"--models", {model_names<Models>()}},
                             {"--sizes", {{}, {"16", "32", "64"}}},
                             {"--curves", {{}, {"1024"}}},
                             {"--peers", {names, {names.front()}}}});
  retain_freed_memory();
  print_machine();
  bool right = true;
  for (const Peer& peer : peers) {
    if (!arguments.selects("--peers", peer.name)) continue;
    print_header({"Model", "Parameters", "Points", "Residua", "Steps", "Refitted", peer.name, "Ratio"});
    Ratios ratios;
    for (const int points : arguments.sizes("--sizes")) {
      for_each_model<Models>([&]<class Model>(Model model) {
        if (!arguments.selects("--models", Model::name) || points < 2 * parameter_count<Model>) return;
        for (const int curves : arguments.sizes("--curves")) right &= compare(model, points, curves, peer, ratios);
      });
    }
    ratios.print();
  }
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
