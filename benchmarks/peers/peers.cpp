#include "peers/peers.hpp"

#include <array>
#include <utility>

#include "support/timing.hpp"

namespace bench {
namespace {

constexpr std::array tolerances{1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10, 1e-13};

struct Attempt {
  Timing timing;
  std::size_t rung = 0;
  int variant = 0;

  /// Accurate attempts come first, by time; the others by how close they came.
  [[nodiscard]] auto order() const {
    return std::pair(!timing.accurate(), timing.accurate() ? timing.seconds : timing.excess);
  }
};

/// Tightens the tolerance from `attempt.rung` until the fit is accurate, and times that fit.
Attempt climb(const Peer& peer, const Target& target, Attempt attempt, double budget) {
  Eigen::VectorXd parameters;
  const auto solve = [&] {
    parameters = peer.solve(target.task, {tolerances.at(attempt.rung), target.minimum, attempt.variant});
    return parameters.data();
  };
  for (;; ++attempt.rung) {
    attempt.timing.seconds = mean_seconds(solve);
    attempt.timing.excess = target.task.chi_square(parameters) / target.minimum - 1;
    if (attempt.timing.accurate() || attempt.rung + 1 == tolerances.size()) break;
  }
  if (attempt.timing.seconds < 5 * budget) {
    attempt.timing.seconds = std::min(attempt.timing.seconds, best_seconds(solve, budget));
  }
  return attempt;
}

}  // namespace

std::vector<Peer> plain_peers() {
  std::vector<Peer> peers;
#ifdef RESIDUA_BENCHMARK_CERES
  peers.push_back({"TinySolver", solve_with_tiny_solver, 3});
  peers.push_back({"Ceres", solve_with_ceres, 3});
#endif
#ifdef RESIDUA_BENCHMARK_CMINPACK
  peers.push_back({"cminpack", solve_with_cminpack});
#endif
#ifdef RESIDUA_BENCHMARK_GSL
  peers.push_back({"GSL", solve_with_gsl, 2});
#endif
  peers.push_back({"Eigen", solve_with_eigen});
  return peers;
}

std::vector<Peer> option_peers() {
#ifdef RESIDUA_BENCHMARK_CERES
  return {{"Ceres, one block", solve_with_ceres, 6}, {"Ceres, a block per point", solve_with_ceres_losses, 2}};
#else
  return {};
#endif
}

double least_chi_square(const Peer& peer, const Task& task) {
  return task.chi_square(peer.solve(task, {1e-12, task.chi_square(task.curve->truth), 0}));
}

Timing time_at_best(const Peer& peer, const Target& target, const Target& rehearsal) {
  Attempt best;
  for (int variant = 0; variant < peer.variants; ++variant) {
    const Attempt attempt = climb(peer, rehearsal, {{}, 0, variant}, 0.005);
    if (variant == 0 || attempt.order() < best.order()) best = attempt;
  }
  // More points may allow a looser tolerance than the rehearsal did.
  if (best.rung > 0) --best.rung;
  return climb(peer, target, best, 0.05).timing;
}

}  // namespace bench
