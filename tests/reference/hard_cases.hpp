#pragma once

#include <limits>
#include <residua/residua.hpp>
#include <type_traits>

#include "reference/agreement.hpp"

/// Small fits that least-squares software tends to get wrong. The expected values were computed in arithmetic of
/// more than 50 digits, from the data as rounded to double.
namespace reference::hard {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

enum class Formula {
  lifetime,
  decay,
  decay_with_offset,
  growth,
  rise,
  peak,
  line,
  parabola,
  arctangent,
  saturation,
  sine,
  logarithm,
  stretched,
  root,
  power,
  redundant
};

/// Every formula behind one type, so that the fit is compiled once.
struct Model {
  Formula formula;

  template <class T, class Parameters>
  T operator()(T x, const Parameters& p) const {
    switch (formula) {
      case Formula::lifetime:
        return p[0] * exp(-x / p[1]) + p[2];
      case Formula::decay:
        return p[0] * exp(-p[1] * x);
      case Formula::decay_with_offset:
        return p[0] * exp(-p[1] * x) + p[2];
      case Formula::growth:
        return p[0] * exp(p[1] * x);
      case Formula::rise:
        return p[0] * (1 - exp(-p[1] * x));
      case Formula::peak:
        return p[0] * exp(-0.5 * pow((x - p[1]) / p[2], 2));
      case Formula::line:
        return p[0] + p[1] * x;
      case Formula::parabola:
        return p[0] + p[1] * x + p[2] * x * x;
      case Formula::arctangent:
        return atan(x - p[0]);
      case Formula::saturation:
        return p[0] * x / (p[1] + x) + p[2];
      case Formula::sine:
        return p[0] * sin(p[1] * x + p[2]);
      case Formula::logarithm:
        return p[0] * log(x - p[1]);
      case Formula::stretched:
        return p[0] * exp(-pow(x / p[1], p[2]));
      case Formula::root:
        return p[0] * sqrt(x - p[1]);
      case Formula::power:
        return p[0] * pow(x, p[1]);
      default:
        return p[0] * exp(p[1] - p[2] * x);
    }
  }
};

/// Calls `solve` with the callable itself, or with one that asks for finite differences.
auto with_derivatives(bool differences, const auto& callable, auto solve) {
  return differences ? solve(residua::numeric(callable)) : solve(callable);
}

struct Case {
  Formula formula;
  Values x;
  Values y;
  Values start;
  Values parameters{};
  Values errors{};

  [[nodiscard]] auto fit(bool differences, const auto&... options) const {
    return with_derivatives(differences, Model{formula}, [&](const auto& model) {
      return residua::curve_fit(model, x.vector(), y.vector(), start.vector(), options...);
    });
  }

  /// The same problem as a functor of the whole residual vector, times `scale`.
  [[nodiscard]] auto residuals(double scale = 1) const {
    return [this, scale](const auto& p) {
      using T = std::remove_cvref_t<decltype(p[0])>;
      Eigen::VectorX<T> result(x.size());
      for (Eigen::Index i = 0; i < x.size(); ++i) result[i] = scale * (y[i] - Model{formula}(T(x[i]), p));
      return result;
    };
  }

  /// Checks the status, the parameters and, if the case has them, the standard errors.
  void check(const auto& result) const {
    check_converged(result);
    check_relative(result.parameters, parameters, 1e-6);
    if (errors.size() > 0) check_relative(result.standard_errors(), errors, 1e-4);
  }
};

/// 3 exp(-2 x) at 20 points on [0, 2], without noise.
inline Case exact_decay() {
  Case problem{.formula = Formula::decay, .x = {}, .y = {}, .start = {1, 1}, .parameters = {3, 2}};
  problem.x.setLinSpaced(20, 0, 2);
  problem.y.resize(20);
  for (Eigen::Index i = 0; i < 20; ++i) problem.y[i] = 3 * std::exp(-2 * problem.x[i]);
  return problem;
}

inline Case rise_from_zero_amplitude() {
  return {.formula = Formula::rise,
          .x = {1, 2, 3, 4, 6, 8, 11, 15},
          .y = {3.136, 5.468, 7.074, 8.463, 10.01, 10.92, 11.67, 11.75},
          .start = {0, 1},
          .parameters = {11.9754005265, 0.30322005242},
          .errors = {0.0581129210823, 0.0041539680385}};
}

/// A fit that the data cannot determine is refused, or interpolates and has no finite error.
inline void check_underdetermined(const auto& fit) {
  if (fit.status == residua::Status::invalid_input) return;
  CHECK(fit.chi_square < 1e-12);
  CHECK(fit.rank() == 2);
  CHECK_FALSE(fit.standard_errors().array().isFinite().any());
}

inline auto box(const Values& lower, const Values& upper) {
  return residua::Bounds{Eigen::VectorXd(lower.vector()), Eigen::VectorXd(upper.vector())};
}

}  // namespace reference::hard
