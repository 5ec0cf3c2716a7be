#pragma once

// Random linear systems, and a plain solver in long double to judge fits by.

#include <Eigen/Core>
#include <random>

#include "support/catch.hpp"

namespace systems {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();

/// Entries are uniform on [-1, 1).
inline MatrixXd uniform(Index rows, Index columns, unsigned seed) {
  std::mt19937_64 generator(seed);
  MatrixXd result(rows, columns);
  for (double& entry : result.reshaped()) entry = static_cast<double>(generator() >> 11) * 0x1p-52 - 1;
  return result;
}

/// A'B, summed in long double.
inline MatrixXd cross(const MatrixXd& a, const MatrixXd& b) {
  MatrixXd result(a.cols(), b.cols());
  for (Index j = 0; j < b.cols(); ++j) {
    for (Index i = 0; i < a.cols(); ++i) {
      long double sum = 0;
      for (Index k = 0; k < a.rows(); ++k) sum += static_cast<long double>(a(k, i)) * b(k, j);
      result(i, j) = static_cast<double>(sum);
    }
  }
  return result;
}

inline MatrixXd times(const MatrixXd& a, const MatrixXd& b) { return cross(a.transpose(), b); }

/// Of a positive definite matrix, by Gauss-Jordan elimination.
inline MatrixXd inverse(MatrixXd a) {
  for (Index k = 0; k < a.rows(); ++k) {
    const double pivot = std::exchange(a(k, k), 1);
    a.row(k) /= pivot;
    for (Index i = 0; i < a.rows(); ++i) {
      if (i != k) a.row(i) -= std::exchange(a(i, k), 0) * a.row(k);
    }
  }
  return a;
}

/// The normal equations, for a well-conditioned A.
inline VectorXd solution(const MatrixXd& a, const VectorXd& b) { return times(inverse(cross(a, a)), cross(a, b)); }

inline VectorXd vector(std::initializer_list<double> list) { return VectorXd::Map(list.begin(), std::ssize(list)); }

/// |actual - expected| / |expected|, in the largest entries. Infinite for the wrong shape or a NaN.
inline double distance(const MatrixXd& actual, const MatrixXd& expected) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols() || actual.hasNaN()) return inf;
  return (actual - expected).cwiseAbs().maxCoeff() / expected.cwiseAbs().maxCoeff();
}

/// b = A x + noise.
struct System {
  System(Index rows, Index columns, double noise = 0.1, unsigned seed = 1)
      : a(uniform(rows, columns, seed)),
        b(times(a, uniform(columns, 1, seed + 1000)) + noise * uniform(rows, 1, seed + 2000)) {}

  [[nodiscard]] VectorXd residuals(const VectorXd& x) const { return times(a, x) - b; }

  MatrixXd a;
  VectorXd b;
};

template <class Outcome>
void check_refused(const Outcome& fit, const std::string& words, Index index = -1) {
  CHECK_THAT(fit.message(), StartsWith("invalid input") && ContainsSubstring(words));
  CHECK(fit.bad_index() == index);
  CHECK(fit.parameters.array().isNaN().all());
}

}  // namespace systems
