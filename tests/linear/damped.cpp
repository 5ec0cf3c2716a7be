#include <residua/residua.hpp>

#include "linear/systems.hpp"
#include "support/printed.hpp"

namespace damped_tests {

using namespace residua;
using namespace systems;

using Damped = DampedLeastSquares<double>;

MatrixXd second_differences(Index size) {
  MatrixXd result = MatrixXd::Zero(size - 2, size);
  for (Index i = 0; i < size - 2; ++i) result.row(i).segment(i, 3) = vector({1, -2, 1}).transpose();
  return result;
}

/// The definitions, written out.
struct Textbook {
  Textbook(const System& s, double mu, const MatrixXd& l)
      : covariance(inverse(cross(s.a, s.a) + mu * cross(l, l))),
        x(times(covariance, cross(s.a, s.b))),
        squares(s.residuals(x).squaredNorm()),
        freedom(static_cast<double>(s.a.rows()) - times(covariance, cross(s.a, s.a)).trace()),
        score(static_cast<double>(s.a.rows()) * squares / freedom / freedom) {}

  MatrixXd covariance;
  VectorXd x;
  double squares;
  double freedom;
  double score;
};

TEST_CASE("Damped fits and paths agree with their definition, for each form of L", "[linear]") {
  const auto [rows, columns] = GENERATE(std::pair(2000, 5), std::pair(30, 9), std::pair(6, 9), std::pair(8, 40));
  const double mu = GENERATE(0.05, 300.0);
  System s(rows, columns);
  if (GENERATE(false, true)) s.a.col(1) = s.a.col(3);
  const VectorXd diagonal = uniform(columns, 1, 7).array() + 2;
  VectorXd spares_first = diagonal;
  spares_first[0] = 0;
  const std::pair<Damped, MatrixXd> forms[] = {{Damped{mu}, MatrixXd::Identity(columns, columns)},
                                               {Damped{mu, diagonal}, diagonal.asDiagonal()},
                                               {Damped{mu, spares_first}, spares_first.asDiagonal()},
                                               {Damped{mu, second_differences(columns)}, second_differences(columns)}};
  for (int form = 0; const auto& [solver, l] : forms) {
    CAPTURE(rows, columns, mu, form);
    const Textbook expected(s, mu, l);
    const auto fit = solver.solve(s.a, s.b);
    CHECK(distance(fit.parameters, expected.x) < 1e-9);
    CHECK(fit.chi_square == Approx(expected.squares));
    CHECK(rows - fit.effective_parameters == Approx(expected.freedom));
    if (form++ < 2 && columns == 40) {
      CHECK(fit.standard_errors().array().isNaN().all());
    } else {
      CHECK(distance(solver.solve(s.a, 2 * s.b, Sigma{1}).covariance(), expected.covariance) < 1e-9);
      const MatrixXd scaled = expected.covariance * expected.squares / expected.freedom;
      if (expected.freedom > 0.5) CHECK(distance(fit.covariance(), scaled) < 1e-8);
    }
    const auto path = solver.path(s.a, s.b);
    CHECK(distance(path.parameters(mu), expected.x) < 1e-9);
    CHECK(path.chi_square(mu) == Approx(expected.squares));
    CHECK(path.penalty_norm(mu) == Approx(times(l, expected.x).norm()));
    CHECK(path.cross_validation(mu) == Approx(expected.score));
  }
}

TEST_CASE("A path runs from the minimum-norm solution to the best fit in the null space of L", "[linear]") {
  System s(30, 6);
  s.a.col(2) = s.a.col(4);
  CHECK(distance(Damped{1}.path(s.a, s.b).parameters(0), linear_fit(s.a, s.b).parameters) < 1e-12);
  CHECK(Damped{0}.solve(s.a, s.b).rank() == 5);
  MatrixXd lines(6, 2);
  lines << VectorXd::Ones(6), VectorXd::LinSpaced(6, 0, 5);
  const VectorXd straight = times(lines, solution(times(s.a, lines), s.b));
  CHECK(distance(Damped{1, second_differences(6)}.path(s.a, s.b).parameters(1e40), straight) < 1e-12);
  CHECK(distance(Damped{1e18, second_differences(6)}.solve(s.a, s.b).parameters, straight) < 1e-6);
}

TEST_CASE("Cross-validation finds the lowest score", "[linear]") {
  const System s(40, 25, 2, GENERATE(1U, 2U, 3U));
  const auto fit = Damped{CrossValidated{}}.solve(s.a, s.b);
  const MatrixXd identity = MatrixXd::Identity(25, 25);
  const Textbook chosen(s, fit.mu, identity);
  CHECK(distance(fit.parameters, chosen.x) < 1e-11);
  for (const double factor : {1e-4, 0.1, 0.99, 1.01, 10.0, 1e4}) {
    CHECK(chosen.score < Textbook(s, factor * fit.mu, identity).score);
  }
  const auto huge = Damped{CrossValidated{}}.solve(s.a, 1e170 * s.b);
  CHECK(distance(huge.parameters / 1e170, fit.parameters) < 1e-4);
  CHECK(distance(huge.standard_errors() / 1e170, fit.standard_errors()) < 1e-4);
}

TEST_CASE("Damping combines with bounds and with functors", "[linear]") {
  const System s(20, 5);
  MatrixXd a(25, 5);
  a << s.a, 2 * MatrixXd::Identity(5, 5);
  VectorXd b(25);
  b << s.b, VectorXd::Zero(5);
  const auto fit = Damped{4}.solve(s.a, s.b, Bounds{VectorXd::Zero(5), {}});
  CHECK(distance(fit.parameters, non_negative_fit(a, b).parameters) < 1e-12);
  const auto functor = [&](const VectorXd& x) { return s.residuals(x); };
  CHECK(distance(Damped{4}.solve(functor, VectorXd::Ones(5)).parameters, solution(a, b)) < 1e-12);
}

TEST_CASE("Bad damping is refused", "[linear]") {
  const System s(10, 3);
  check_refused(Damped{-1}.solve(s.a, s.b), "mu");
  check_refused(Damped{missing}.solve(s.a, s.b), "mu");
  check_refused(Damped{1, vector({1, 2})}.solve(s.a, s.b), "2 entries for 3");
  check_refused(Damped{0, second_differences(4)}.solve(s.a, s.b), "4 columns for 3");
  check_refused(Damped{1, vector({1, inf, 1})}.solve(s.a, s.b), "not finite", 1);
  const auto path = Damped{1, second_differences(3)}.path(MatrixXd::Zero(10, 3), s.b);
  CHECK_THAT(path.message(), ContainsSubstring("null direction"));
  CHECK(path.parameters(1).array().isNaN().count() == 3);
}

TEST_CASE("The report of a damped fit gives mu", "[linear]") {
  const MatrixXd identity = MatrixXd::Identity(2, 2);
  CHECK_THAT(printed(Damped{3}.solve(identity, vector({1, 2}))), ContainsSubstring("mu 3 leaves 0.5 effective"));
}

TEST_CASE("The report says how to keep the damping when the stated noise is corrected", "[linear]") {
  const System s(40, 3);
  const auto fit = Damped{5e7}.solve(s.a, s.b, Sigma{1e-4});
  CHECK_THAT(printed(fit), ContainsSubstring("divide mu by its square"));
  const auto corrected = Damped{5e7 / 1e4}.solve(s.a, s.b, Sigma{1e-4 * 100});
  CHECK(distance(corrected.parameters, fit.parameters) < 1e-12);
  CHECK_THAT(printed(Damped{1}.solve(s.a, s.b)), !ContainsSubstring("divide mu"));
}

}  // namespace damped_tests
