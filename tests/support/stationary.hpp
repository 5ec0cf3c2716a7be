#pragma once

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <functional>

/// Judges a claim of convergence with none of Residua's code: in long double, from central differences.
namespace support {

using PreciseVector = Eigen::VectorX<long double>;
using PreciseMatrix = Eigen::MatrixX<long double>;
using PreciseResiduals = std::function<PreciseVector(const PreciseVector&)>;

inline PreciseMatrix central_differences(const PreciseResiduals& residuals, const PreciseVector& p) {
  const PreciseVector centre = residuals(p);
  PreciseMatrix jacobian(centre.size(), p.size());
  for (Eigen::Index j = 0; j < p.size(); ++j) {
    PreciseVector step = PreciseVector::Zero(p.size());
    step[j] = 1e-7L * (p[j] == 0 ? 1 : std::abs(p[j]));
    PreciseVector change = residuals(p + step) - residuals(p - step);
    // Beside a parameter that is nearly zero, a relative step is lost in rounding.
    while (step[j] < 1e-7L && change.norm() < 1e-11L * centre.norm()) {
      step[j] *= 100;
      change = residuals(p + step) - residuals(p - step);
    }
    jacobian.col(j) = change / (2 * step[j]);
  }
  return jacobian;
}

/// The largest share of chi-square that a Marquardt step from `point` really removes, over a wide range of damping.
/// Unlike the size of the gradient this has no units, and it holds where the Jacobian is singular at the minimum.
/// A decrease that a change in the tenth digit of the parameters could explain counts as none.
inline double attainable_decrease(const PreciseResiduals& residuals, const Eigen::VectorXd& point) {
  const PreciseVector p = point.cast<long double>();
  const PreciseVector r = residuals(p);
  PreciseMatrix jacobian = central_differences(residuals, p);
  if (!r.allFinite() || !jacobian.allFinite()) return 1;
  const long double floor = (1e-10L * jacobian.cwiseAbs().lazyProduct(p.cwiseAbs())).squaredNorm();
  const PreciseVector scale = jacobian.colwise().norm().unaryExpr([](long double n) { return n > 0 ? 1 / n : 0; });
  jacobian = jacobian * scale.asDiagonal();
  const PreciseVector gradient = jacobian.transpose().lazyProduct(r);

  long double decrease = 0;
  for (int exponent = -16; exponent <= 12; ++exponent) {
    PreciseMatrix damped = jacobian.transpose().lazyProduct(jacobian);
    damped.diagonal().array() += std::pow(10.0L, exponent);
    const PreciseVector step = damped.ldlt().solve(gradient).cwiseProduct(scale);
    decrease = std::fmax(decrease, r.squaredNorm() - residuals(p - step).squaredNorm());
  }
  return decrease > floor ? static_cast<double>(decrease / r.squaredNorm()) : 0;
}

inline bool is_stationary(const PreciseResiduals& residuals, const Eigen::VectorXd& point) {
  return attainable_decrease(residuals, point) <= 1e-6;
}

}  // namespace support
