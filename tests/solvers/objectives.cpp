// General smooth functions.

#include "solvers/tools.hpp"

namespace solvers::objectives {

using namespace tools;
using namespace residua;

enum class Shape { valley, saddle, wells, cubic, monkey, ramp, slow_fall, tail, quartic, trough, level, barrier };

/// Many functions of two parameters in one type, so that they are compiled once.
struct Surface {
  Shape shape;
  double offset = 0;
  double factor = 1;

  template <class Vector>
  typename Vector::Scalar operator()(const Vector& p) const {
    return offset + factor * height(p[0], p[1]);
  }

  template <class T>
  [[nodiscard]] T height(T x, T y) const {
    switch (shape) {
      case Shape::valley:
        return 10 * (y - x * x) * (y - x * x) + (1 - x) * (1 - x);
      case Shape::saddle:
        return x * x - y * y;
      case Shape::wells:
        return x * x + (y * y - 1) * (y * y - 1);
      case Shape::cubic:
        return x * x + y * y * y;
      case Shape::monkey:
        return x * x * x - 3 * x * y * y;
      case Shape::ramp:
        return x * x + y;
      case Shape::slow_fall:
        return x * x - log(1 + y * y);
      case Shape::tail:
        return x * x + exp(-y);
      case Shape::quartic:
        return (x - 1) * (x - 1) + (y - 2) * (y - 2) * (y - 2) * (y - 2);
      case Shape::trough:
        return (x + y - 3) * (x + y - 3);
      case Shape::level:
        return exp(-x * x - y * y) * -1;
      default:
        return x - log(x) + y - 2 * log(y);
    }
  }
};

/// Calls `check(result)` for each damped solver, with dual numbers and with differences.
void for_each_solve(const Surface& surface, const VectorXd& start, const std::function<void(Result<double>)>& check) {
  CAPTURE(surface.shape, surface.offset, surface.factor, start.transpose());
  const auto run = [&](const char* name, const auto& solver) {
    for (const bool is_plain : {false, true}) {
      const auto result =
          is_plain ? solver.solve(objective(numeric(surface)), start) : solver.solve(objective(surface), start);
      CAPTURE(name, is_plain, result);
      check(result);
    }
  };
  run("DampedNewton", DampedNewton<>{});
  run("Lbfgs", Lbfgs<>{});
  run("GradientDescent", GradientDescent<>{});
}

TEST_CASE("An objective's offset and unit do not move its minimum", "[solvers][objectives]") {
  for (const auto& [offset, factor] : {std::pair{0.0, 1.0}, {-1e4, 1}, {0, 1e-30}, {1e30, 1e30}}) {
    for_each_solve({Shape::valley, offset, factor}, list({-1.2, 1}),
                   [](const auto& result) { check_minimum(result, list({1, 1}), 1e-4); });
  }
  // The values resolve nothing here, and the exact gradient still leads the way.
  check_minimum(DampedNewton<>{}.solve(objective(Surface{Shape::valley, 1e18}), list({-1.2, 1})), list({1, 1}), 1e-6);
}

TEST_CASE("Differences find the minimum beneath a large offset, or say that they cannot", "[solvers][objectives]") {
  const auto solve = [](double offset) {
    return Lbfgs<>{}.solve(objective(numeric(Surface{Shape::valley, offset})), list({-1.2, 1}));
  };
  // With rounding e in the values, those alone place it to sqrt(e), and central differences to e^(2/3).
  for (const double offset : {1e5, 1e6, -1e6, 1e7, 1e8}) {
    CAPTURE(offset);
    check_minimum(solve(offset), list({1, 1}), 100 * pow(2.2e-16 * std::abs(offset), 2. / 3));
  }
  const auto drowned = solve(1e12);
  CHECK((!drowned.converged() || (drowned.parameters - list({1, 1})).norm() < 0.2));
}

TEST_CASE("A saddle is left, even from a start on its ridge or on the point itself", "[solvers][objectives]") {
  for (const VectorXd& start : {list({1, 0}), list({0, 0})}) {
    for_each_solve({Shape::wells}, start, [](auto result) {
      result.parameters = result.parameters.cwiseAbs();
      check_minimum(result, list({0, 1}), 1e-6);
    });
    CHECK(Newton<>{}.solve(objective(Surface{Shape::wells}), start).status == Status::saddle);
  }
}

TEST_CASE("A function with no minimum never converges", "[solvers][objectives]") {
  for (const Shape shape : {Shape::saddle, Shape::cubic, Shape::monkey, Shape::ramp, Shape::slow_fall}) {
    for (const VectorXd& start : {list({1, 0}), list({0, 0}), list({1, 1})}) {
      for_each_solve({shape}, start, [](const auto& result) { CHECK_FALSE(result.converged()); });
      CAPTURE(shape, start.transpose());
      CHECK_FALSE(Newton<>{}.solve(objective(Surface{shape}), start).converged());
    }
  }
  CHECK(Lbfgs<>{}.solve(objective(Surface{Shape::saddle}), list({1, 1})).status == Status::diverged);
}

TEST_CASE("A plateau is not a minimum", "[solvers][objectives]") {
  for_each_solve({Shape::level}, list({40, 40}), [](const auto& result) { CHECK(result.status == Status::flat); });
  for (const double offset : {0, 1}) {
    for_each_solve({Shape::level, offset}, list({5, 4}),
                   [](const auto& result) { CHECK((!result.converged() || result.parameters.norm() < 1e-6)); });
    for_each_solve({Shape::tail, offset}, list({1, 1}), [](const auto& result) { CHECK_FALSE(result.converged()); });
  }
}

TEST_CASE("A minimum with a singular Hessian is found", "[solvers][objectives]") {
  for_each_solve({Shape::trough}, list({5, 1}), [](const auto& result) {
    CHECK(result.converged());
    CHECK_THAT(result.parameters.sum(), WithinAbs(3, 1e-7));
  });
  const auto quartic = objective(Surface{Shape::quartic});
  check_minimum(Newton<>{}.solve(quartic, list({3, 3})), list({1, 2}), 1e-6);
  check_minimum(DampedNewton<>{}.solve(quartic, list({3, 3})), list({1, 2}), 1e-6);
  check_minimum(Lbfgs<>{}.solve(quartic, list({3, 3})), list({1, 2}), 1e-4);
}

TEST_CASE("An objective is kept inside its domain and its bounds", "[solvers][objectives]") {
  for_each_solve({Shape::barrier}, list({30, 0.01}),
                 [](const auto& result) { check_minimum(result, list({1, 2}), 1e-6); });
  const auto saddle = objective(Surface{Shape::saddle});
  const Bounds box{{-1, -1}, {1, 2}};
  check_minimum(DampedNewton<>{}.solve(saddle, list({1, 0.5}), box), list({0, 2}), 1e-8);
  check_minimum(Lbfgs<>{}.solve(saddle, list({1, 0.5}), box), list({0, 2}), 1e-7);
  CHECK(Lbfgs<>{}.solve(objective(Surface{Shape::barrier}), list({-1, 1})).status == Status::invalid_input);
}

/// The sum of cosh(p[j] - j).
struct WithDerivatives {
  int hessians = 0;

  static VectorXd offsets(const VectorXd& p) { return p - VectorXd::LinSpaced(p.size(), 0, double(p.size() - 1)); }
  double operator()(const VectorXd& p) const { return offsets(p).array().cosh().sum(); }
  [[nodiscard]] static VectorXd gradient(const VectorXd& p) { return offsets(p).array().sinh(); }
  Eigen::MatrixXd hessian(const VectorXd& p) {
    ++hessians;
    return offsets(p).array().cosh().matrix().asDiagonal();
  }
};

TEST_CASE("An objective's own gradient and Hessian are used", "[solvers][objectives]") {
  WithDerivatives function;
  Path path;
  const auto result = Newton<>{}.solve(objective(function), list({1, 1, 1}), path.recorder());
  check_minimum(result, list({0, 1, 2}), 1e-12);
  check_near(path.points.at(1), list({1 - tanh(1), 1, 1 + tanh(1)}), 1e-15);
  CHECK(result.derivatives == Derivatives::supplied);
  CHECK(function.hessians > result.iterations);
}

TEST_CASE("L-BFGS minimises a function of a thousand parameters", "[solvers][objectives]") {
  const auto valleys = [](const auto& p) {
    auto sum = 0 * p[0];
    for (Eigen::Index j = 0; j < p.size(); j += 2) sum += 100 * pow(p[j + 1] - p[j] * p[j], 2) + pow(1 - p[j], 2);
    return sum;
  };
  const VectorXd start = VectorXd::LinSpaced(1000, -1.2, 0.5);
  const auto result = Lbfgs<>{}.solve(objective(valleys), start);
  CHECK(result.converged());
  CHECK((result.parameters.array() - 1).abs().maxCoeff() < 1e-5);
  CHECK(result.evaluations < 2000);
}

/// A surface in the last two parameters, and for the others a bowl around 1 whose curvatures differ.
struct NativeLanes {
  static constexpr Eigen::Index size = 210;
  Surface surface;
  double stiffness = 1;  ///< of every second parameter

  template <class Vector>
  typename Vector::Scalar operator()(const Vector& p) const {
    auto sum = surface.height(p[size - 2], p[size - 1]);
    for (Eigen::Index j = 0; j < size - 2; ++j)
      sum += double(1 + j % 7) * (j % 2 == 0 ? 1 : stiffness) * (p[j] - 1) * (p[j] - 1);
    return sum;
  }

  static VectorXd point(double x, double y, double others) {
    return (VectorXd(size) << VectorXd::Constant(size - 2, others), x, y).finished();
  }
};

TEST_CASE("Too many parameters for a Hessian do not make a saddle or a slope a minimum", "[solvers][objectives]") {
  const auto solve = [](const NativeLanes& function, const auto&... options) {
    return Lbfgs<>{}.solve(objective(function), NativeLanes::point(1, 0, -1), options...);
  };
  for (const Shape shape : {Shape::saddle, Shape::cubic, Shape::tail}) {
    CAPTURE(shape);
    CHECK_FALSE(solve({{shape}}).converged());
  }
  for (auto result : {solve({{Shape::wells}}), solve({{Shape::wells}}, Fixed{0}),
                      Lbfgs<>{}.solve(objective(numeric(NativeLanes{{Shape::wells}})), NativeLanes::point(1, 0, -1))}) {
    result.parameters = result.parameters.cwiseAbs();
    check_minimum(result, NativeLanes::point(0, 1, 1), 1e-5);
  }
  // The gradient falls by twelve orders of magnitude before the soft parameters have moved at all.
  check_minimum(solve({{Shape::valley}, 1e12}), NativeLanes::point(1, 1, 1), 1e-4);
  CHECK(solve({{Shape::trough}}).converged());
  const auto level = [](const auto& p) { return -exp(-p.squaredNorm()); };
  CHECK(Lbfgs<>{}.solve(objective(numeric(level)), NativeLanes::point(40, 40, 40)).status == Status::flat);
}

}  // namespace solvers::objectives
