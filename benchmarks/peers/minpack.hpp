#pragma once

#include <cminpack.h>

#include <Eigen/Core>

namespace bench {

/// cminpack's Levenberg-Marquardt with its workspace, scaled by column norms with the recommended first radius.
class Minpack {
 public:
  Minpack(int residuals, int parameters)
      : m_(residuals), n_(parameters), jacobian_(m_, n_), long_(m_, 2), short_(n_, 5), pivots_(n_) {}

  double cost_tolerance = 1e-14;
  double step_tolerance = 1e-14;
  int max_evaluations = 10000;
  int evaluations = 0;  ///< of the residuals, in the last solve

  /// Both return MINPACK's `info`, of which 1 to 4 claim convergence.
  int solve(cminpack_funcder_mn function, void* context, Eigen::VectorXd& p) {
    int jacobians = 0;
    return lmder(function, context, m_, n_, p.data(), &long_(0, 0), jacobian_.data(), m_, cost_tolerance,
                 step_tolerance, 0, max_evaluations, &short_(0, 0), 1, 100, 0, &evaluations, &jacobians, pivots_.data(),
                 &short_(0, 1), &short_(0, 2), &short_(0, 3), &short_(0, 4), &long_(0, 1));
  }

  int solve_by_differences(cminpack_func_mn function, void* context, Eigen::VectorXd& p) {
    return lmdif(function, context, m_, n_, p.data(), &long_(0, 0), cost_tolerance, step_tolerance, 0, max_evaluations,
                 0, &short_(0, 0), 1, 100, 0, &evaluations, jacobian_.data(), m_, pivots_.data(), &short_(0, 1),
                 &short_(0, 2), &short_(0, 3), &short_(0, 4), &long_(0, 1));
  }

 private:
  int m_;
  int n_;
  Eigen::MatrixXd jacobian_;
  Eigen::MatrixXd long_;
  Eigen::MatrixXd short_;
  Eigen::VectorXi pivots_;
};

}  // namespace bench
