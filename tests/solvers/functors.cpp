// Each way of writing a residual functor.

#include <optional>
#include <string>
#include <vector>

#include "solvers/tools.hpp"

namespace solvers::functors {

using namespace tools;
using Eigen::MatrixXd;
using residua::Derivatives;

const residua::LevenbergMarquardt<double> solver;

/// Distances to three points, which are right at (3, 4).
struct Circle {
  double slip = 0;

  Eigen::Vector3d operator()(const Eigen::Vector2d& p) const {
    return {p.norm() - 5, hypot(p[0] - 3, p[1]) - 4, hypot(p[0], p[1] - 4) - 3};
  }
  [[nodiscard]] Eigen::Matrix<double, 3, 2> jacobian(const Eigen::Vector2d& p) const {
    Eigen::Matrix<double, 3, 2> result;
    result << p[0], p[1], p[0] - 3, p[1], p[0], p[1] - 4;
    result.rowwise().normalize();
    result(2, 0) *= 1 + slip;
    return result;
  }
};

static_assert(residua::ResidualFunctor<Circle>);
static_assert(residua::ResidualFunctor<decltype(rosenbrock)>);
static_assert(!residua::ResidualFunctor<int>);

/// Functors that are only declared, one of plain numbers and one generic.
template <class Result>
using Returning = Result (*)(const VectorXd&);
template <template <class> class List>
struct GenericReturning {
  template <class Parameters>
  List<typename Parameters::Scalar> operator()(const Parameters& p) const;
};
template <class T>
using Many = std::vector<T>;
template <class T>
using Nothing = void;
template <class T>
using Words = std::string;
template <class T>
using OptionalPair = std::optional<std::array<T, 2>>;

static_assert(residua::ResidualFunctor<Returning<double>>);
static_assert(residua::ResidualFunctor<Returning<const VectorXd&>>);
static_assert(residua::ResidualFunctor<Returning<std::array<float, 3>>>);
static_assert(residua::ResidualFunctor<Returning<std::optional<std::vector<double>>>>);
static_assert(!residua::ResidualFunctor<Returning<void>>);
static_assert(!residua::ResidualFunctor<Returning<std::string>>);
static_assert(!residua::ResidualFunctor<Returning<std::optional<std::string>>>);
static_assert(!residua::ResidualFunctor<Returning<std::vector<std::string>>>);
static_assert(!residua::ResidualFunctor<Returning<Eigen::VectorXcd>>);
static_assert(!residua::ResidualFunctor<Returning<const double*>>);

static_assert(residua::ResidualFunctor<GenericReturning<Many>>);
static_assert(residua::ResidualFunctor<GenericReturning<OptionalPair>, float, 2>);
static_assert(!residua::ResidualFunctor<GenericReturning<Nothing>>);
static_assert(!residua::ResidualFunctor<GenericReturning<Words>>);
static_assert(residua::ResidualFunctor<residua::Numeric<GenericReturning<Many>>>);
static_assert(!residua::ResidualFunctor<residua::Numeric<GenericReturning<Nothing>>>);

VectorXd plain_rosenbrock(const VectorXd& p) { return VectorXd::Map(rosenbrock(p).data(), 2); }

TEST_CASE("A functor may return any list, and take its parameters in any way", "[solvers][functors]") {
  const auto check = [](auto&& functor, Derivatives derivatives) {
    const auto result = solver.solve(functor, list({-1.2, 1}));
    check_minimum(result, list({1, 1}), 1e-9);
    CHECK(result.derivatives == derivatives);
  };
  check(rosenbrock, Derivatives::dual_numbers);
  check([](auto& p) { return std::vector{10 * (p[1] - p[0] * p[0]), 1 - p[0]}; }, Derivatives::dual_numbers);
  check([]<class T>(const Eigen::VectorX<T>& p) { return Eigen::Array2<T>(rosenbrock(p).data()); },
        Derivatives::dual_numbers);
  check([calls = 0](auto p) mutable { return ++calls != 3 ? std::optional(rosenbrock(p)) : std::nullopt; },
        Derivatives::dual_numbers);
  check(plain_rosenbrock, Derivatives::finite_differences);
  check(std::function(plain_rosenbrock), Derivatives::finite_differences);
  check([](const Eigen::Vector2d& p) { return rosenbrock(p); }, Derivatives::finite_differences);
  check(residua::numeric([](const auto& p) { return std::array{std::sinh(p[0] - 1), std::expm1(p[1] - p[0])}; }),
        Derivatives::finite_differences);
}

TEST_CASE("A functor may use Eigen's algebra with matrices of plain numbers", "[solvers][functors]") {
  // Sizes on both sides of a pass of dual numbers, and of Eigen's change to its blocked products.
  for (const Eigen::Index size : {3, 19}) {
    const MatrixXd a = MatrixXd::NullaryExpr(40, size, [](auto i, auto j) { return cos(double((i + 1) * (j + 1))); });
    const MatrixXd transposed = a.transpose();
    const VectorXd truth = VectorXd::LinSpaced(size, 1, 2);
    const VectorXd b = a * truth;
    const VectorXd start = VectorXd::Zero(size);
    check_minimum(solver.solve([&](const auto& p) { return (a * p - b).eval(); }, start), truth, 1e-11);
    check_minimum(solver.solve([&](const auto& p) { return (b - transposed.transpose() * p).eval(); }, start), truth,
                  1e-11);
    check_minimum(solver.solve(a, b, start), truth, 1e-11);
  }
}

TEST_CASE("A functor's own Jacobian is used, and checked", "[solvers][functors]") {
  const auto result = solver.solve(Circle{}, list({1, 1}));
  check_minimum(result, list({3, 4}), 1e-12);
  CHECK(result.derivatives == Derivatives::supplied);
  CHECK_THAT(solver.solve(Circle{}, list({1, 1, 1})).message(), ContainsSubstring("3 entries, but the model takes 2"));

  CHECK(residua::check_jacobian(Circle{}, {1, 1}).passed());
  const auto check = residua::check_jacobian(Circle{1e-3}, list({1, 1}));
  CHECK(check.wrong_entries == 1);
  CHECK_THAT(check.message(), ContainsSubstring("row 2, column 0"));
}

TEST_CASE("A Jacobian of the wrong shape is refused", "[solvers][functors]") {
  struct Transposed : Circle {
    [[nodiscard]] MatrixXd jacobian(const VectorXd& p) const { return Circle::jacobian(p).transpose(); }
  };
  CHECK_THAT(solver.solve(Transposed{}, list({1, 1})).message(), ContainsSubstring("the Jacobian is 2 by 3"));
}

TEST_CASE("A derivative that returns an empty optional counts as NaN", "[solvers][functors]") {
  struct Bowl {
    double operator()(const VectorXd& p) const { return p.squaredNorm(); }
    [[nodiscard]] static std::optional<VectorXd> gradient(const VectorXd& /*p*/) { return std::nullopt; }
  };
  // Finite differences take over, as they do for any derivative that is not finite.
  const auto result = residua::Lbfgs<double>{}.solve(residua::objective(Bowl{}), list({1, 2}));
  CHECK(result.converged());
  CHECK(result.parameters.norm() < 1e-6);

  struct Line {
    double operator()(double x, const VectorXd& p) const { return p[0] + p[1] * x; }
    [[nodiscard]] static std::optional<VectorXd> jacobian(double x, const VectorXd& /*p*/) {
      return x >= 0 ? std::optional(list({1, x})) : std::nullopt;
    }
  };
  CHECK(residua::check_jacobian(Line{}, list({1, 2}), list({1, 1})).passed());
  CHECK(residua::check_jacobian(Line{}, list({-1, 2}), list({1, 1})).wrong_entries == 2);
}

TEST_CASE("A functor that gives nothing to solve is refused", "[solvers][functors]") {
  const auto solve = [](const std::optional<VectorXd>& residuals) {
    return solver.solve([&](const VectorXd&) { return residuals; }, list({1}));
  };
  CHECK_THAT(solve(std::nullopt).message(), ContainsSubstring("fails at the start"));
  CHECK(solve(VectorXd()).status == residua::Status::invalid_input);
  CHECK(solve(list({1, 2, NAN})).bad_index() == 2);
  CHECK(solve(list({1, 2})).status == residua::Status::flat);
}

TEST_CASE("A derivative that overflows on the way is mended", "[solvers][functors]") {
  const auto logistic = [](const auto& p) {
    return std::array{1 / (1 + exp(-p[0])) - 0.75, 1 / (1 + exp(1000 * p[0])) + p[1] - 2};
  };
  check_minimum(solver.solve(logistic, list({2, 0})), list({log(3), 2}), 1e-10);
}

/// x^2 - 2 and x y - 1.
struct WithHessians {
  VectorXd operator()(const VectorXd& p) const { return list({p[0] * p[0] - 2, p[0] * p[1] - 1}); }
  [[nodiscard]] static MatrixXd jacobian(const VectorXd& p) { return MatrixXd{{2 * p[0], 0}, {p[1], p[0]}}; }
  [[nodiscard]] static MatrixXd hessian(const VectorXd& /*p*/, Eigen::Index i) {
    return i == 0 ? MatrixXd{{2, 0}, {0, 0}} : MatrixXd{{0, 1}, {1, 0}};
  }
};

TEST_CASE("The Hessian is the functor's own, or exact, or from differences", "[solvers][functors]") {
  // At (2, 1) the gradient is (9, 2) and the Hessian [21 3; 3 4], so Newton's step is -(0.4, 0.2).
  const auto check = [](const auto& functor, double tolerance) {
    Path path;
    static_cast<void>(residua::Newton<>{}.solve(functor, list({2, 1}), path.recorder()));
    check_near(path.points.at(1), list({1.6, 0.8}), tolerance);
  };
  const auto generic = [](const auto& p) { return std::array{p[0] * p[0] - 2, p[0] * p[1] - 1}; };
  check(WithHessians{}, 1e-15);
  check(generic, 1e-15);
  check(residua::numeric(generic), 1e-4);

  // The same residuals as a curve, with the weights that undo its factors.
  const auto curve = [](auto x, const auto& p) { return x * p[0] * (x < 3 ? p[0] : p[1]); };
  Path path;
  static_cast<void>(residua::curve_fit(curve, list({2, 4}), list({4, 4}), list({2, 1}), residua::Sigma{list({2, 4})},
                                       residua::Newton<>{}, path.recorder()));
  check_near(path.points.at(1), list({1.6, 0.8}), 1e-15);
}

}  // namespace solvers::functors
