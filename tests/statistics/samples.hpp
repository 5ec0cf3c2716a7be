#pragma once

// The few model types and the seeded data that the tests of statistics and procedures share.

#include <Eigen/Core>
#include <limits>
#include <random>

#include "reference/agreement.hpp"
#include "residua/fit/evaluate.hpp"

namespace samples {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();

inline VectorXd list(std::initializer_list<double> numbers) { return reference::Values(numbers).vector(); }

inline constexpr auto decay = [](auto x, const auto& p) { return p[0] * exp(-p[1] * x) + p[2]; };

inline constexpr auto polynomial = [](auto x, const auto& p) {
  decltype(x) sum = 0;
  for (Index j = p.size() - 1; j >= 0; --j) sum = sum * x + p[j];
  return sum;
};

/// Only p[0] exp(p[1]) and p[2] are determined.
inline constexpr auto redundant = [](auto x, const auto& p) { return p[0] * exp(p[1] - p[2] * x); };

class Random {
 public:
  explicit Random(unsigned seed) : bits_(seed) {}

  VectorXd normal(Index count) {
    return VectorXd::NullaryExpr(count, [&] { return std::normal_distribution<>()(bits_); });
  }
  VectorXd counts(const VectorXd& means) {
    return means.unaryExpr([&](double mean) { return static_cast<double>(std::poisson_distribution<>(mean)(bits_)); });
  }
  /// Normal, except for a fraction of outliers that are spread twenty times as widely.
  VectorXd contaminated(Index count, double share) {
    const VectorXd clean = normal(count);
    return clean.unaryExpr([&](double e) { return std::bernoulli_distribution(share)(bits_) ? 20 * e : e; });
  }

 private:
  std::mt19937_64 bits_;
};

/// Noisy points of 5 exp(-0.7 x) + 1.
struct Decay {
  explicit Decay(Index count, double noise = 0.05, unsigned seed = 1)
      : x(VectorXd::LinSpaced(count, 0, 6)),
        exact(residua::evaluate(decay, x, truth)),
        y(exact + noise * Random(seed).normal(count)) {}

  VectorXd truth = list({5, 0.7, 1});
  VectorXd x;
  VectorXd exact;
  VectorXd y;
};

/// The line 3.5 + 1.4 x, with chi-square 4.2 on 2 degrees of freedom. The mean of x is 2.5, and its scatter is 5.
struct Line {
  VectorXd x = list({1, 2, 3, 4});
  VectorXd y = list({6, 5, 7, 10});
  VectorXd start = list({1, 1});

  /// The variance of the fitted line at `at`, for noise of unit variance.
  static double leverage(double at) { return 1 / 4.0 + (at - 2.5) * (at - 2.5) / 5; }
  [[nodiscard]] MatrixXd design() const { return (MatrixXd(4, 2) << VectorXd::Ones(4), x).finished(); }
};

/// The published 97.5% points of the normal distribution, and of Student's t with 2 degrees of freedom.
inline constexpr double normal_95 = 1.959963984540054;
inline constexpr double student_95_of_2 = 4.302652729749464;

inline void check_same_fit(const residua::Fit<double>& fit, const residua::Fit<double>& expected) {
  reference::check_converged(fit);
  reference::check_converged(expected);
  reference::check_relative(fit.parameters, expected.parameters, 1e-6);
  for (Index j = 0; j < fit.parameters.size(); ++j) {
    if (std::isnan(expected.standard_error(j))) CHECK(std::isnan(fit.standard_error(j)));
    else CHECK_THAT(fit.standard_error(j), WithinRel(expected.standard_error(j), 1e-5));
  }
  CHECK_THAT(fit.chi_square, WithinRel(expected.chi_square, 1e-6));
  CHECK(fit.degrees_of_freedom == expected.degrees_of_freedom);
}

}  // namespace samples
