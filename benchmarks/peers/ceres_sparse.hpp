#pragma once

#include <string>
#include <vector>

#include "readers/bal.hpp"
#include "readers/g2o.hpp"

namespace bench {

struct SparseRun {
  double seconds = 0;
  double cost = 0;
  int iterations = 0;
};

/// Settings as `solver/strategy/first radius`, such as `DENSE_SCHUR/LEVENBERG_MARQUARDT/1e4`. The solver LAPACK_SCHUR
/// is DENSE_SCHUR on LAPACK. Each run has hand-written Jacobians and one thread, and takes Ceres's own total time.
SparseRun run_ceres(readers::Scene scene, const std::string& settings);
SparseRun run_ceres(const readers::SpatialGraph& graph, const std::string& settings);

}  // namespace bench
