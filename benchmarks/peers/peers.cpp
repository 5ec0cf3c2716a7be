#include "peers/peers.hpp"

#include <algorithm>
#include <utility>

#include "support/timing.hpp"

namespace bench {
namespace {

struct Attempt {
  Timing timing;
  std::size_t rung = 0;
  int variant = 0;

  /// Accurate attempts come first, by time; the others by how close they came.
  [[nodiscard]] auto order() const {
    return std::pair(!timing.accurate(), timing.accurate() ? timing.seconds : timing.excess);
  }
};

Eigen::VectorXd solve(const Peer& peer, const Target& target, const Attempt& attempt) {
  return peer.solve(target.task, {tolerances.at(attempt.rung), target.minimum, attempt.variant});
}

Attempt try_once(const Peer& peer, const Target& target, std::size_t rung, int variant) {
  Attempt attempt{{}, rung, variant};
  Eigen::VectorXd parameters;
  attempt.timing.seconds = mean_seconds([&] { return (parameters = solve(peer, target, attempt)).data(); });
  attempt.timing.excess = target.task.chi_square(parameters) / target.minimum - 1;
  return attempt;
}

/// Finds the loosest tolerance that is accurate, beginning at `rung`. It looks below that only for a fit that takes
/// less than `contending` seconds.
Attempt search(const Peer& peer, const Target& target, std::size_t rung, int variant, double contending) {
  Attempt attempt = try_once(peer, target, rung, variant);
  while (attempt.timing.accurate() && attempt.rung > 0 && attempt.timing.seconds < contending) {
    const Attempt looser = try_once(peer, target, attempt.rung - 1, variant);
    if (!looser.timing.accurate()) break;
    attempt = looser;
  }
  while (!attempt.timing.accurate() && attempt.rung + 1 < tolerances.size()) {
    attempt = try_once(peer, target, attempt.rung + 1, variant);
  }
  constexpr double brief = 0.004;
  if (attempt.timing.seconds < brief) {
    attempt.timing.seconds = best_seconds([&] { return solve(peer, target, attempt); }, brief);
  }
  return attempt;
}

}  // namespace

std::vector<Peer> plain_peers() {
  std::vector<Peer> peers;
#ifdef RESIDUA_BENCHMARK_CERES
  peers.push_back({"TinySolver", solve_with_tiny_solver, 4});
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

Timing time_at_best(const Peer& peer, const Target& target, const Target& rehearsal, double rival) {
  const double contending = 1.5 * rival;
  std::vector<Attempt> attempts(static_cast<std::size_t>(peer.variants));
  int variant = 0;
  for (Attempt& attempt : attempts) attempt = search(peer, rehearsal, 0, variant++, contending);
  std::ranges::sort(attempts, {}, &Attempt::order);

  Attempt best = attempts.front();
  for (std::size_t k = 0; k < attempts.size() && rehearsal.task.points() != target.task.points(); ++k) {
    // More points may allow a looser tolerance than the rehearsal did.
    const std::size_t rung = std::max<std::size_t>(attempts[k].rung, 1) - 1;
    const Attempt attempt = search(peer, target, rung, attempts[k].variant, contending);
    if (k == 0 || attempt.order() < best.order()) best = attempt;
    if (best.timing.accurate() && best.timing.seconds > contending) break;
  }
  if (best.timing.seconds < contending) {
    best.timing.seconds = std::min(best.timing.seconds, careful_seconds([&] { return solve(peer, target, best); }));
  }
  return best.timing;
}

}  // namespace bench
