#pragma once

#include <array>
#include <string>
#include <vector>

#include "curves/task.hpp"

/// The other libraries. A timed call is a whole fit, but no peer computes a covariance, and TinySolver keeps its
/// workspace from one fit to the next.
namespace bench {

inline constexpr int peer_iteration_limit = 200;

/// From the loosest, which stops a peer after its first step.
inline constexpr std::array tolerances{1e9, 1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-13};

struct Settings {
  double tolerance;  ///< stop when chi-square changes by less than this share of itself
  double minimum;    ///< the least chi-square, for a peer whose tolerance is absolute
  int variant;       ///< which of the peer's configurations to use
};

struct Peer {
  std::string name;
  Eigen::VectorXd (*solve)(const Task&, const Settings&);
  int variants = 1;  ///< how many configurations may be the fastest, depending on the problem
};

Eigen::VectorXd solve_with_tiny_solver(const Task& task, const Settings& settings);
Eigen::VectorXd solve_with_ceres(const Task& task, const Settings& settings);
Eigen::VectorXd solve_with_ceres_losses(const Task& task, const Settings& settings);
Eigen::VectorXd solve_with_cminpack(const Task& task, const Settings& settings);
Eigen::VectorXd solve_with_gsl(const Task& task, const Settings& settings);
Eigen::VectorXd solve_with_eigen(const Task& task, const Settings& settings);

/// The installed peers for plain fits, the usually fastest first. Never empty, since one comes with Eigen.
std::vector<Peer> plain_peers();

/// The installed peers that take bounds and losses.
std::vector<Peer> option_peers();

struct Timing {
  double seconds = 0;
  double excess = 0;  ///< chi-square over the least known, minus one

  [[nodiscard]] bool accurate() const { return excess <= 1e-8; }
};

/// The least chi-square that `peer` reaches when it is told not to stop.
double least_chi_square(const Peer& peer, const Task& task);

/// A task, and the least chi-square known for it.
struct Target {
  Task task;
  double minimum;
};

/// Times the peer in its fastest configuration, at the loosest tolerance that is accurate. The search begins on
/// `rehearsal`, which is the same fit, with fewer points if there are many. It is repeated in full on the target unless
/// the peer is far slower than `rival`, the least time of the peers so far.
Timing time_at_best(const Peer& peer, const Target& target, const Target& rehearsal, double rival);

}  // namespace bench
