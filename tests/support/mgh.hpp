#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <type_traits>
#include <vector>

#include "support/mgh_residuals.hpp"
#include "support/stationary.hpp"

/// The 35 Moré-Garbow-Hillstrom problems as one functor type, so that each solver is compiled once for them all.
namespace support::mgh {

struct Problem {
  int number;
  std::string name;
  int residual_count;
  std::vector<double> standard_start;
  std::vector<double> minima;  ///< sums of squares: the least, then local minima and limits at infinity

  template <class Parameters>
  auto operator()(const Parameters& p) const {
    using T = std::remove_cvref_t<decltype(p[0])>;
    const Eigen::VectorX<T>& point = p;
    const Formulas<T> formulas(point);
    Eigen::VectorX<T> residuals(residual_count);
    for (int i = 0; i < residual_count; ++i) residuals[i] = formulas.residual(number, i + 1, residual_count);
    return residuals;
  }

  /// The standard start times `factor`. As in the paper, a start of zero moves to `factor` in every component.
  [[nodiscard]] Eigen::VectorXd start(double factor) const {
    const auto standard = Eigen::VectorXd::Map(standard_start.data(), std::ssize(standard_start));
    if (factor != 1 && standard.isZero(0)) return Eigen::VectorXd::Constant(standard.size(), factor);
    return factor * standard;
  }

  /// Whether the sum of squares at `p` is one of the known minima, which are published to six digits.
  [[nodiscard]] bool is_minimum(const Eigen::VectorXd& p) const {
    const auto chi_square = static_cast<double>((*this)(PreciseVector(p.cast<long double>())).squaredNorm());
    return std::any_of(minima.begin(), minima.end(),
                       [&](double minimum) { return std::abs(chi_square - minimum) <= 1e-5 * minimum + 1e-14; });
  }

  /// Whether a solver may claim convergence at `p`.
  [[nodiscard]] bool is_stationary(const Eigen::VectorXd& p) const {
    return is_minimum(p) || support::is_stationary(*this, p);
  }
};

inline constexpr std::array start_factors{1.0, 10.0, 100.0};

/// Where the paper leaves a size open, it is the one in common use. The local minimum of the trigonometric function
/// is not in the paper; it is the one that cminpack reaches from the standard start.
inline std::vector<Problem> problems() {
  const auto tabulate = [](int size, double (*entry)(double)) {
    std::vector<double> start;
    for (int j = 1; j <= size; ++j) start.push_back(entry(j));
    return start;
  };
  const auto ten = [](double value) { return std::vector<double>(10, value); };
  const auto parabola = tabulate(10, [](double j) { return j / 11 * (j / 11 - 1); });
  return {
      {1, "Rosenbrock", 2, {-1.2, 1}, {0}},
      {2, "Freudenstein and Roth", 2, {0.5, -2}, {0, 48.9842}},
      {3, "Powell badly scaled", 2, {0, 1}, {0}},
      {4, "Brown badly scaled", 3, {1, 1}, {0}},
      {5, "Beale", 3, {1, 1}, {0}},
      {6, "Jennrich and Sampson", 10, {0.3, 0.4}, {124.362}},
      {7, "Helical valley", 3, {-1, 0, 0}, {0}},
      {8, "Bard", 15, {1, 1, 1}, {8.21487e-3, 17.4286}},
      {9, "Gaussian", 15, {0.4, 1, 0}, {1.12793e-8}},
      {10, "Meyer", 16, {0.02, 4000, 250}, {87.9458}},
      {11, "Gulf research and development", 99, {5, 2.5, 0.15}, {0}},
      {12, "Box three-dimensional", 10, {0, 10, 20}, {0}},
      {13, "Powell singular", 4, {3, -1, 0, 1}, {0}},
      {14, "Wood", 6, {-3, -1, -3, -1}, {0}},
      {15, "Kowalik and Osborne", 11, {0.25, 0.39, 0.415, 0.39}, {3.07505e-4, 1.02734e-3}},
      {16, "Brown and Dennis", 20, {25, 5, -5, -1}, {85822.2}},
      {17, "Osborne 1", 33, {0.5, 1.5, -1, 0.01, 0.02}, {5.46489e-5}},
      {18, "Biggs EXP6", 13, {1, 2, 1, 1, 1, 1}, {0, 5.65565e-3}},
      {19, "Osborne 2", 65, {1.3, 0.65, 0.65, 0.7, 0.6, 3, 5, 7, 2, 4.5, 5.5}, {4.01377e-2}},
      {20, "Watson", 31, std::vector<double>(9, 0.0), {1.39976e-6}},
      {21, "Extended Rosenbrock", 10, {-1.2, 1, -1.2, 1, -1.2, 1, -1.2, 1, -1.2, 1}, {0}},
      {22, "Extended Powell singular", 12, {3, -1, 0, 1, 3, -1, 0, 1, 3, -1, 0, 1}, {0}},
      {23, "Penalty I", 11, tabulate(10, [](double j) { return j; }), {7.08765e-5}},
      {24, "Penalty II", 20, ten(0.5), {2.93660e-4}},
      {25, "Variably dimensioned", 12, tabulate(10, [](double j) { return 1 - j / 10; }), {0}},
      {26, "Trigonometric", 10, ten(0.1), {0, 2.79506e-5}},
      {27, "Brown almost-linear", 10, ten(0.5), {0, 1}},
      {28, "Discrete boundary value", 10, parabola, {0}},
      {29, "Discrete integral equation", 10, parabola, {0}},
      {30, "Broyden tridiagonal", 10, ten(-1), {0}},
      {31, "Broyden banded", 10, ten(-1), {0}},
      {32, "Linear, full rank", 20, ten(1), {10}},
      {33, "Linear, rank 1", 20, ten(1), {20.0 * 19 / (2 * 41)}},
      {34, "Linear, rank 1 with zero rows and columns", 20, ten(1), {(400.0 + 60 - 6) / (2 * 37)}},
      {35, "Chebyquad", 8, tabulate(8, [](double j) { return j / 9; }), {3.51687e-3}},
  };
}

}  // namespace support::mgh
