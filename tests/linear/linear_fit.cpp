#include <residua/residua.hpp>

#include "linear/systems.hpp"
#include "support/printed.hpp"

namespace linear_fit_tests {

using namespace residua;
using namespace systems;

TEST_CASE("The worked line is y = 3.5 + 1.4 x, from whole numbers and with a fixed size", "[linear]") {
  const Eigen::Matrix<int, 4, 2> a{{1, 1}, {1, 2}, {1, 3}, {1, 4}};
  const Fit<double, 2> fit = linear_fit(a, std::vector{6, 5, 7, 10});
  CHECK(fit.converged());
  CHECK(distance(fit.parameters, vector({3.5, 1.4})) < 1e-14);
  CHECK(fit.chi_square == Approx(4.2));
  CHECK(fit.r_squared == Approx(0.7));
  CHECK(distance(fit.covariance(), MatrixXd{{3.15, -1.05}, {-1.05, 0.42}}) < 1e-13);
}

TEMPLATE_TEST_CASE("Fits keep the precision of their scalar type", "[linear]", float, long double) {
  // Whole numbers make the data exact, and the sixth differences in b are orthogonal to every quartic.
  Square<TestType> a(14, 5);
  Vector<TestType> b(14);
  const TestType differences[] = {1, -6, 15, -20, 15, -6, 1};
  for (Index i = 0; i < 14; ++i) {
    for (Index j = 0; j < 5; ++j) a(i, j) = j == 0 ? 1 : a(i, j - 1) * static_cast<TestType>(i + 2);
    b[i] = a.row(i).sum() + 100 * differences[i % 7];
  }
  const Fit<TestType> fit = linear_fit(a, b);
  CHECK((fit.parameters.array() - 1).abs().maxCoeff() <= 4 * std::numeric_limits<TestType>::epsilon());
  CHECK(static_cast<double>(fit.chi_square) == Approx(2 * 924e4));
}

TEST_CASE("Well-conditioned systems of any shape take one pass", "[linear]") {
  const Index rows = GENERATE(45, 257, 1001, 9000);
  const Index columns = GENERATE(1, 2, 3, 5, 14, 37);
  const double noise = GENERATE(1e-7, 3.0);
  CAPTURE(rows, columns, noise);
  const System s(rows, columns, noise);
  const auto fit = linear_fit(s.a, s.b);
  CHECK(distance(fit.parameters, solution(s.a, s.b)) < 1e-12);
  const double squares = s.residuals(fit.parameters).squaredNorm();
  CHECK_THAT(fit.chi_square, WithinRel(squares, 1e-7));
  CHECK(distance(fit.covariance(), inverse(cross(s.a, s.a)) * squares / static_cast<double>(rows - columns)) < 1e-7);
  if (rows > 1000) CHECK(fit.evaluations == 1);
}

TEST_CASE("An ill-conditioned system with a large residual is solved to the last digits", "[linear]") {
  // Rows come in equal pairs with opposite residuals, and all numbers have few digits, so the solution is exact.
  const int exponent = GENERATE(4, 12, 20, 28, 36);
  const Index half = GENERATE(20, 3000);
  CAPTURE(exponent, half);
  MatrixXd top = (64 * uniform(half, 4, 3)).array().round();
  top.col(3) = top.col(0) - top.col(1) + std::ldexp(1.0, -exponent) * top.col(3);
  const VectorXd x = vector({3, -1, 2, 5});
  const VectorXd residuals = (1000 * uniform(half, 1, 4)).array().round();
  VectorXd b(2 * half);
  b << times(top, x) + residuals, times(top, x) - residuals;
  const auto fit = linear_fit(MatrixXd(top.replicate(2, 1)), b);
  CHECK(fit.rank() == 4);
  CHECK(distance(fit.parameters, x) < (exponent < 30 ? 1e-12 : 1e-6));
  CHECK_THAT(fit.chi_square, WithinRel(2 * residuals.squaredNorm(), 1e-10));
}

TEST_CASE("The units of b and of each column change the answer by their factor alone", "[linear]") {
  const System s(GENERATE(30, 2000), 3, GENERATE(1e-5, 0.1));
  const auto plain = linear_fit(s.a, s.b);
  const auto [unit, column_unit] = GENERATE(std::pair(1e170, 1.0), std::pair(1e-170, 1.0), std::pair(1e170, 1e170),
                                            std::pair(1e-170, 1e-170), std::pair(1.0, 1e170), std::pair(1.0, 1e-170));
  CAPTURE(unit, column_unit);
  MatrixXd a = s.a;
  a.col(1) *= column_unit;
  const auto fit = linear_fit(a, unit * s.b);
  const VectorXd factors = vector({unit, unit / column_unit, unit});
  CHECK(distance(fit.parameters.cwiseQuotient(factors), plain.parameters) < 1e-12);
  CHECK(distance(fit.standard_errors().cwiseQuotient(factors), plain.standard_errors()) < 1e-8);
}

TEST_CASE("Any layout of A gives the same fit", "[linear]") {
  const System s(1003, 6);
  const VectorXd expected = solution(s.a, s.b);
  const Eigen::Matrix<double, dynamic, dynamic, Eigen::RowMajor> by_rows = s.a;
  MatrixXd larger = MatrixXd::Constant(2 * 1003, 7, missing);
  using ByColumns = Eigen::Matrix<double, dynamic, dynamic, Eigen::ColMajor>;
  Eigen::Map<ByColumns, 0, Eigen::Stride<dynamic, 2>> strided(larger.data(), 1003, 6, {larger.rows(), 2});
  strided = s.a;
  CHECK(distance(linear_fit(by_rows, s.b).parameters, expected) < 1e-13);
  CHECK(distance(linear_fit(strided, s.b).parameters, expected) < 1e-13);
  CHECK(distance(linear_fit(2 * s.a, s.b).parameters, expected / 2) < 1e-13);
}

TEST_CASE("A block of a larger matrix is read up to its edges and no further", "[linear]") {
  const System s(GENERATE(256, 289, 4096, 4131), GENERATE(1, 7, 16), GENERATE(0.0, 0.1));
  MatrixXd larger = MatrixXd::Constant(s.a.rows() + 3, s.a.cols() + 2, missing);
  auto block = larger.block(1, 1, s.a.rows(), s.a.cols());
  block = s.a;
  const MatrixXd before = larger;
  CHECK(distance(linear_fit(block, s.b).parameters, solution(s.a, s.b)) < 1e-13);
  CHECK((larger.array() == before.array() || (larger.array().isNaN() && before.array().isNaN())).all());
}

TEST_CASE("A column that repeats another costs no further refinement", "[linear]") {
  System s(3000, 5);
  s.a.col(4) = s.a.col(1);
  const auto fit = linear_fit(s.a, s.b);
  CHECK(fit.rank() == 4);
  CHECK(fit.evaluations == 3);  // the normal equations, QR and one refinement
}

TEST_CASE("Rank-deficient systems get the minimum-norm solution in the caller's units", "[linear]") {
  const System s(GENERATE(20, 3000), 2);
  const auto plain = linear_fit(s.a, s.b);
  const double ratio = GENERATE(1.0, 3.0, 0x1p-40, 0x1p100);
  MatrixXd a(s.a.rows(), 4);
  a << s.a, ratio * s.a.col(0), VectorXd::Zero(s.a.rows());
  const auto fit = linear_fit(a, s.b);
  CAPTURE(ratio, fit.parameters);
  CHECK(fit.converged());
  CHECK(fit.rank() == 2);
  const double share = plain.parameters[0] / (1 + ratio * ratio);
  CHECK_THAT(fit.parameters[0], WithinRel(share, 1e-12));
  CHECK_THAT(fit.parameters[1], WithinRel(plain.parameters[1], 1e-12));
  CHECK_THAT(fit.parameters[2], WithinRel(share * ratio, 1e-12));
  CHECK(fit.parameters[3] == 0);
  CHECK(fit.standard_error(1) == Approx(plain.standard_error(1)));
  for (const Index j : {0, 2, 3}) CHECK(fit.standard_error(j) == inf);
}

TEST_CASE("An A of zeros has rank zero", "[linear]") {
  const auto fit = linear_fit(MatrixXd::Zero(3, GENERATE(2, 50)), vector({1, 2, 2}));
  CHECK(fit.rank() == 0);
  CHECK(fit.parameters.isZero(0));
  CHECK(fit.chi_square == Approx(9));
}

TEST_CASE("Underdetermined systems get the pseudo-inverse's answer", "[linear]") {
  const Index columns = GENERATE(11, 32, 33, 5000);
  const System s(10, columns);
  const VectorXd expected = cross(s.a, times(inverse(times(s.a, s.a.transpose())), s.b));
  const auto fit = linear_fit(s.a, s.b);
  CHECK(fit.rank() == 10);
  CHECK(distance(fit.parameters, expected) < 1e-11);
  CHECK(fit.standard_errors().minCoeff() == inf);

  // Each equation twice, with right sides that disagree.
  VectorXd both(20);
  both << s.b.array() + 1, s.b.array() - 1;
  const auto twice = linear_fit(MatrixXd(s.a.replicate(2, 1)), both, Sigma{2});
  CHECK(twice.rank() == 10);
  CHECK(distance(twice.parameters, expected) < 1e-11);
  CHECK(twice.chi_square == Approx(5));
}

TEST_CASE("A parameter that an underdetermined system determines has its error", "[linear]") {
  System s(5, 60);
  s.a.row(2).setZero();
  s.a(2, 7) = 4;
  const auto fit = linear_fit(s.a, s.b, Sigma{2});
  CHECK(fit.parameters[7] == Approx(s.b[2] / 4));
  CHECK(fit.standard_error(7) == Approx(0.5));
  CHECK(fit.standard_errors().array().isFinite().count() == 1);
}

TEST_CASE("Noise options weigh the rows", "[linear]") {
  System s(40, 3);
  const VectorXd sigma = uniform(40, 1, 5).array() + 1.5;
  const MatrixXd a = s.a.array().colwise() / sigma.array();
  const VectorXd expected = solution(a, s.b.cwiseQuotient(sigma));
  const MatrixXd covariance = inverse(cross(a, a));
  const auto absolute = linear_fit(s.a, s.b, Sigma{sigma});
  CHECK(distance(absolute.parameters, expected) < 1e-13);
  CHECK(distance(absolute.covariance(), covariance) < 1e-12);
  const auto relative = WeightedLeastSquares<double>{}.solve(s.a, s.b, ResidualWeights{sigma.cwiseInverse()});
  CHECK(distance(relative.parameters, expected) < 1e-13);
  CHECK(distance(relative.covariance(), covariance * absolute.chi_square / 37) < 1e-10);

  const MatrixXd mixing = uniform(60, 40, 6);
  const MatrixXd information = cross(mixing, mixing);
  const auto correlated = linear_fit(s.a, s.b, Information{information});
  CHECK(distance(correlated.parameters, solution(times(mixing, s.a), times(mixing, s.b))) < 1e-12);
}

TEST_CASE("Noise may be a braced list, which the option owns", "[linear]") {
  // The weighted mean has weights 1, 1/4 and 1/16, or 4, 1 and 0.
  const MatrixXd ones = MatrixXd::Ones(3, 1);
  const VectorXd b = vector({1, 6, 2});
  const Sigma sigma{{1, 2, 4}};
  const ResidualWeights weights{{1.0, 0.5, 0}};
  CHECK(linear_fit(ones, b, sigma).parameters[0] == Approx(2));
  CHECK(linear_fit(ones, b, sigma).standard_error(0) == Approx(4 / std::sqrt(21.0)));
  CHECK(linear_fit(ones, b, weights).parameters[0] == Approx(2));
  CHECK(linear_fit(ones, b, Sigma{2}).parameters[0] == Approx(3));
  check_refused(linear_fit(ones, b, Sigma{{1, 2}}), "Sigma has 2 entries for 3");
}

TEST_CASE("Dropped rows may hold anything", "[linear]") {
  System s(2000, 3, 1e-4);
  const auto expected = linear_fit(MatrixXd(s.a.topRows(1200)), s.b.head(1200));
  VectorXd weights = VectorXd::Ones(2000);
  weights.tail(800).setZero();
  s.a.bottomRows(800) *= GENERATE(1.0, 1e200);
  s.b.tail(800).setConstant(GENERATE(1e300, 5.0));
  CHECK(distance(linear_fit(s.a, s.b, ResidualWeights{weights}).covariance(), expected.covariance()) < 1e-9);
  s.a.col(1).tail(400).setConstant(missing);
  s.b.segment(1200, 400).setConstant(missing);
  const auto fit = linear_fit(s.a, s.b, OmitMissing{});
  CHECK(fit.observations == 1200);
  CHECK(distance(fit.parameters, expected.parameters) < 1e-13);
}

TEST_CASE("Bad input is refused by name and index", "[linear]") {
  System s(GENERATE(9, 3000), GENERATE(3, 40));
  check_refused(linear_fit(s.a, s.b.head(5)), "but b has 5 entries");
  check_refused(linear_fit(MatrixXd(uniform(20, 3, 1).transpose()), VectorXd::Ones(20)), "A has 3 rows, but b has 20");
  check_refused(linear_fit(MatrixXd(0, 3), VectorXd()), "no observations");
  check_refused(linear_fit(MatrixXd(s.a.rows(), 0), s.b), "no parameters");
  check_refused(linear_fit(s.a, s.b, Sigma{0}), "Sigma");
  check_refused(linear_fit(s.a, s.b, Names{"one"}), "Names");
  check_refused(linear_fit(s.a, s.b, Fixed{77}), "Fixed", 77);
  for (const double size : {1e200, 1e-200}) {
    check_refused(linear_fit(MatrixXd(s.a / size), size * s.b), "out of the range", 0);
  }
  s.a(8, 0) = s.a(6, 2) = GENERATE(as<double>(), inf, missing);
  check_refused(linear_fit(s.a, s.b), "A(6, 2)", 6);
  s.b[4] = inf;
  check_refused(linear_fit(s.a, s.b), "[4] is not finite", 4);
}

TEST_CASE("Losses and counts mean what they mean in curve_fit", "[linear]") {
  const VectorXd x = VectorXd::LinSpaced(12, 0, 11);
  MatrixXd a(12, 2);
  a << VectorXd::Ones(12), x;
  // The least-squares line through these counts is negative at x = 0.
  const VectorXd y = vector({1, 0, 1, 2, 1, 3, 4, 6, 9, 14, 22, 45});
  const auto line = [](auto t, const auto& p) { return p[0] + p[1] * t; };
  const auto check = [&](const auto& option) {
    const auto expected = curve_fit(line, x, y, vector({1, 1}), option);
    const auto fit = linear_fit(a, y, option);
    CHECK(fit.converged());
    CHECK(distance(fit.parameters, expected.parameters) < 1e-6);
    CHECK(distance(fit.standard_errors(), expected.standard_errors()) < 1e-4);
  };
  check(Huber{2});
  check(Poisson{});
}

TEST_CASE("An affine functor is solved in one step, and any other is refused", "[linear]") {
  System s(8, 3);
  s.a.col(1) *= GENERATE(1.0, 1e-60, 1e60);
  const VectorXd expected = linear_fit(s.a, s.b).parameters;
  const VectorXd start = vector({GENERATE(0.0, 1e12), 0, 0});
  const double bend = GENERATE(0.0, 1e-3);
  const auto generic = [&](const auto& p) {
    std::vector<std::remove_cvref_t<decltype(p[0])>> r;
    r.reserve(8);
    for (Index i = 0; i < 8; ++i) r.push_back(s.a(i, 0) * p[0] + s.a(i, 1) * p[1] + s.a(i, 2) * p[2] - s.b[i]);
    if (bend != 0) r[5] += bend * p[0] * p[2];
    return r;
  };
  const LinearLeastSquares<double> solver;
  for (const auto& fit : {solver.solve(generic, start), solver.solve(numeric(generic), start)}) {
    if (bend != 0) check_refused(fit, "not affine", 5);
    else CHECK(distance(fit.parameters.cwiseQuotient(expected), VectorXd::Ones(3)) < 1e-14);
  }
  if (bend == 0) CHECK(solver.solve(generic, vector({1, 0, 7}), Fixed{2}).parameters[2] == 7);
}

TEST_CASE("Several right-hand sides get the fits that each would get alone", "[linear]") {
  System s(GENERATE(5, 50, 5000), 6);
  s.a.col(5) = s.a.col(0) + GENERATE(1.0, 1e-7, 0.0) * s.a.col(5);
  MatrixXd b = times(s.a, uniform(6, 7, 8)) + 1e-5 * uniform(s.a.rows(), 7, 9);
  b.col(1) = uniform(s.a.rows(), 1, 10);
  b.col(2) *= 1e170;
  b(3, 4) = missing;
  const VectorXd sigma = uniform(s.a.rows(), 1, 11).array() + 2;
  const auto fits = linear_fit(s.a, b, Sigma{sigma});
  REQUIRE(fits.size() == 7);
  CHECK(!fits.converged());
  check_refused(fits[4], "[3] is not finite", 3);
  CHECK_THAT(printed(fits), ContainsSubstring("column 4: invalid input"));
  for (const Index k : {0, 1, 2, 3, 5, 6}) {
    CAPTURE(k, s.a.rows());
    const auto alone = linear_fit(s.a, b.col(k), Sigma{sigma});
    CHECK(fits.converged(k));
    CHECK(distance(fits.parameters.col(k), alone.parameters) < 1e-11);
    CHECK(fits[k].r_squared == Approx(alone.r_squared));
    CHECK(fits[k].standard_error(1) == Approx(alone.standard_error(1)));
    if (k != 2) CHECK(fits[k].chi_square == Approx(alone.chi_square).epsilon(1e-8).margin(1e-20));
  }
}

}  // namespace linear_fit_tests
