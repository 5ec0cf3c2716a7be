#pragma once

#include <math.h>
#include <stdlib.h>

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <initializer_list>
#include <numbers>
#include <utility>

/// The residuals of J. J. Moré, B. S. Garbow and K. E. Hillstrom, "Testing unconstrained optimization software",
/// ACM TOMS 7 (1981), by the paper's numbers. Each function gives residual i, counted from 1 as in the paper.
namespace support::mgh {

inline constexpr std::array bard_y{0.14, 0.18, 0.22, 0.25, 0.29, 0.32, 0.35, 0.39,
                                   0.37, 0.58, 0.73, 0.96, 1.34, 2.10, 4.39};
inline constexpr std::array gaussian_y{0.0009, 0.0044, 0.0175, 0.0540, 0.1295, 0.2420, 0.3521, 0.3989,
                                       0.3521, 0.2420, 0.1295, 0.0540, 0.0175, 0.0044, 0.0009};
inline constexpr std::array meyer_y{34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744,
                                    8261,  7030,  6005,  5147,  4427,  3820,  3307,  2872};
inline constexpr std::array kowalik_y{0.1957, 0.1947, 0.1735, 0.1600, 0.0844, 0.0627,
                                      0.0456, 0.0342, 0.0323, 0.0235, 0.0246};
inline constexpr std::array kowalik_u{4.0, 2.0, 1.0, 0.5, 0.25, 0.167, 0.125, 0.1, 0.0833, 0.0714, 0.0625};
inline constexpr std::array osborne1_y{0.844, 0.908, 0.932, 0.936, 0.925, 0.908, 0.881, 0.850, 0.818, 0.784, 0.751,
                                       0.718, 0.685, 0.658, 0.628, 0.603, 0.580, 0.558, 0.538, 0.522, 0.506, 0.490,
                                       0.478, 0.467, 0.457, 0.448, 0.438, 0.431, 0.424, 0.420, 0.414, 0.411, 0.406};
inline constexpr std::array osborne2_y{1.366, 1.191, 1.112, 1.013, 0.991, 0.885, 0.831, 0.847, 0.786, 0.725, 0.746,
                                       0.679, 0.608, 0.655, 0.616, 0.606, 0.602, 0.626, 0.651, 0.724, 0.649, 0.649,
                                       0.694, 0.644, 0.624, 0.661, 0.612, 0.558, 0.533, 0.495, 0.500, 0.423, 0.395,
                                       0.375, 0.372, 0.391, 0.396, 0.405, 0.428, 0.429, 0.523, 0.562, 0.607, 0.653,
                                       0.672, 0.708, 0.633, 0.668, 0.645, 0.632, 0.591, 0.559, 0.597, 0.625, 0.739,
                                       0.710, 0.729, 0.720, 0.636, 0.581, 0.428, 0.292, 0.162, 0.098, 0.054};

/// The formulas at one point.
template <class T>
class Formulas {
 public:
  explicit Formulas(const Eigen::VectorX<T>& point) : point_(&point), n_(static_cast<int>(point.size())) {}

  [[nodiscard]] T residual(int problem, int i, int m) const {
    if (problem <= 7 || problem == 13 || problem == 14 || problem == 21 || problem == 22) return equation(problem, i);
    return problem <= 19 ? data_fit(problem, i) : any_size(problem, i, m);
  }

 private:
  /// The paper's x_j, which is zero beyond both ends.
  [[nodiscard]] T x(int j) const { return j < 1 || j > n_ ? T(0) : (*point_)[j - 1]; }

  static T square(const T& value) { return value * value; }
  static T cube(const T& value) { return value * value * value; }
  static T pick(int i, std::initializer_list<T> values) { return values.begin()[i - 1]; }
  static double entry(const auto& table, int i) { return table.at(static_cast<std::size_t>(i - 1)); }

  template <class Term>
  static T sum(int first, int last, Term term) {
    T total(0);
    for (int j = first; j <= last; ++j) total += term(j);
    return total;
  }

  [[nodiscard]] T equation(int problem, int i) const {
    switch (problem) {
      case 1:
      case 21:
        return i % 2 == 1 ? 10 * (x(i + 1) - square(x(i))) : 1 - x(i - 1);
      case 2:
        return i == 1 ? x(1) - 13 + ((5 - x(2)) * x(2) - 2) * x(2) : x(1) - 29 + ((x(2) + 1) * x(2) - 14) * x(2);
      case 3:
        return i == 1 ? 1e4 * x(1) * x(2) - 1 : exp(-x(1)) + exp(-x(2)) - 1.0001;
      case 4:
        return pick(i, {x(1) - 1e6, x(2) - 2e-6, x(1) * x(2) - 2});
      case 5:
        return entry(std::array{1.5, 2.25, 2.625}, i) - x(1) * (1 - pick(i, {x(2), square(x(2)), cube(x(2))}));
      case 6:
        return 2 + 2 * i - exp(i * x(1)) - exp(i * x(2));
      case 7: {
        const T turns = atan(x(2) / x(1)) / (2 * std::numbers::pi) + (x(1) < 0 ? 0.5 : 0.0);
        return pick(i, {10 * (x(3) - 10 * turns), 10 * (sqrt(square(x(1)) + square(x(2))) - 1), x(3)});
      }
      case 14:
        return pick(i, {10 * (x(2) - square(x(1))), 1 - x(1), sqrt(90.0) * (x(4) - square(x(3))), 1 - x(3),
                        sqrt(10.0) * (x(2) + x(4) - 2), (x(2) - x(4)) / sqrt(10.0)});
      default: {  // 13 and 22
        const int k = (i - 1) / 4 * 4;
        return pick(i - k, {x(k + 1) + 10 * x(k + 2), sqrt(5.0) * (x(k + 3) - x(k + 4)),
                            square(x(k + 2) - 2 * x(k + 3)), sqrt(10.0) * square(x(k + 1) - x(k + 4))});
      }
    }
  }

  [[nodiscard]] T data_fit(int problem, int i) const {
    const double t = 0.1 * i;
    switch (problem) {
      case 8:
        return entry(bard_y, i) - x(1) - i / ((16 - i) * x(2) + std::min(i, 16 - i) * x(3));
      case 9:
        return x(1) * exp(-x(2) * square((8 - i) / 2.0 - x(3)) / 2) - entry(gaussian_y, i);
      case 10:
        return x(1) * exp(x(2) / (45 + 5 * i + x(3))) - entry(meyer_y, i);
      case 11:
        return exp(-pow(abs(25 + pow(-50 * log(t / 10), 2.0 / 3) - x(2)), x(3)) / x(1)) - t / 10;
      case 12:
        return exp(-t * x(1)) - exp(-t * x(2)) - x(3) * (exp(-t) - exp(-10 * t));
      case 15: {
        const double u = entry(kowalik_u, i);
        return entry(kowalik_y, i) - x(1) * u * (u + x(2)) / (u * (u + x(3)) + x(4));
      }
      case 16:
        return square(x(1) + 2 * t * x(2) - exp(2 * t)) + square(x(3) + x(4) * sin(2 * t) - cos(2 * t));
      case 17:
        return entry(osborne1_y, i) - x(1) - x(2) * exp(10 * (1 - i) * x(4)) - x(3) * exp(10 * (1 - i) * x(5));
      case 18:
        return x(3) * exp(-t * x(1)) - x(4) * exp(-t * x(2)) + x(6) * exp(-t * x(5)) -
               (exp(-t) - 5 * exp(-10 * t) + 3 * exp(-4 * t));
      default: {  // 19
        const double time = (i - 1) / 10.0;
        const auto peak = [&](int j) { return x(j) * exp(-square(time - x(j + 7)) * x(j + 4)); };
        return entry(osborne2_y, i) - x(1) * exp(-time * x(5)) - sum(2, 4, peak);
      }
    }
  }

  [[nodiscard]] T any_size(int problem, int i, int m) const {
    const double h = 1.0 / (n_ + 1);
    const auto plain = [&](int j) { return x(j); };
    const auto weighted = [&](int j) { return j * x(j); };
    const auto cubic = [&](int j) { return cube(x(j) + j * h + 1); };
    switch (problem) {
      case 20:
        return watson(i);
      case 23:
        return i <= n_ ? sqrt(1e-5) * (x(i) - 1) : sum(1, n_, [&](int j) { return square(x(j)); }) - 0.25;
      case 24:
        return penalty_two(i);
      case 25: {
        const T moment = sum(1, n_, [&](int j) { return j * (x(j) - 1); });
        return i <= n_ ? x(i) - 1 : pick(i - n_, {moment, square(moment)});
      }
      case 26:
        return n_ - sum(1, n_, [&](int j) { return cos(x(j)); }) + i * (1 - cos(x(i))) - sin(x(i));
      case 27:
        return i < n_ ? x(i) + sum(1, n_, plain) - (n_ + 1) : product() - 1;
      case 28:
        return 2 * x(i) - x(i - 1) - x(i + 1) + h * h * cubic(i) / 2;
      case 29:
        return x(i) +
               h / 2 * sum(1, n_, [&](int j) { return std::min(i, j) * h * (1 - std::max(i, j) * h) * cubic(j); });
      case 30:
        return (3 - 2 * x(i)) * x(i) - x(i - 1) - 2 * x(i + 1) + 1;
      case 31:
        return x(i) * (2 + 5 * square(x(i))) + 1 -
               sum(i - 5, i + 1, [&](int j) { return j == i ? T(0) : x(j) * (1 + x(j)); });
      case 32:
        return x(i) - 2.0 / m * sum(1, n_, plain) - 1;
      case 33:
        return i * sum(1, n_, weighted) - 1;
      case 34:
        return i == 1 || i == m ? T(-1) : (i - 1) * sum(2, n_ - 1, weighted) - 1;
      default:  // 35
        return sum(1, n_, [&](int j) { return chebyshev(i, 2 * x(j) - 1); }) / n_ +
               (i % 2 == 0 ? 1.0 / (i * i - 1) : 0.0);
    }
  }

  [[nodiscard]] T watson(int i) const {
    if (i > 29) return i == 30 ? x(1) : x(2) - square(x(1)) - 1;
    const double t = i / 29.0;
    return sum(2, n_, [&](int j) { return (j - 1) * pow(t, j - 2.0) * x(j); }) -
           square(sum(1, n_, [&](int j) { return pow(t, j - 1.0) * x(j); })) - 1;
  }

  [[nodiscard]] T penalty_two(int i) const {
    if (i == 1) return x(1) - 0.2;
    if (i <= n_) return sqrt(1e-5) * (exp(x(i) / 10) + exp(x(i - 1) / 10) - exp(i / 10.0) - exp((i - 1) / 10.0));
    if (i < 2 * n_) return sqrt(1e-5) * (exp(x(i - n_ + 1) / 10) - exp(-0.1));
    return sum(1, n_, [&](int j) { return (n_ - j + 1) * square(x(j)); }) - 1;
  }

  [[nodiscard]] T product() const {
    T result(1);
    for (int j = 1; j <= n_; ++j) result *= x(j);
    return result;
  }

  static T chebyshev(int degree, const T& argument) {
    T previous(1);
    T current = argument;
    for (int k = 1; k < degree; ++k) previous = std::exchange(current, 2 * argument * current - previous);
    return current;
  }

  const Eigen::VectorX<T>* point_;
  int n_;
};

}  // namespace support::mgh
