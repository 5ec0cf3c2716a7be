#include "sparse/networks.hpp"

namespace linear_tests {

using namespace residua;
using namespace networks;
using Sparse = Eigen::SparseMatrix<double>;

/// A matrix with three random entries in each row, and a 4 on its diagonal.
MatrixXd random_sparse(Index rows, Index columns, scenes::Dice& dice) {
  MatrixXd a = MatrixXd::Zero(rows, columns);
  for (Index i = 0; i < rows; ++i) {
    for (const double value : dice.normal<3>(1)) a(i, static_cast<Index>(dice.engine()) % columns) = value;
    a(i, i % columns) = 4;
  }
  return a;
}

VectorXd solved(const MatrixXd& definite, const MatrixXd& right) { return definite.llt().solve(right); }

TEST_CASE("The linear solvers take a sparse matrix", "[sparse]") {
  scenes::Dice dice;
  const Index size = GENERATE(1, 9, 200);
  const FactorMemory memory = GENERATE(FactorMemory(), FactorMemory{0});
  const MatrixXd a = random_sparse(2 * size, size, dice), t = a.transpose();
  const Sparse sparse = a.sparseView();
  const VectorXd b = VectorXd::LinSpaced(2 * size, 1, 50).array().sin(), w = VectorXd::LinSpaced(2 * size, 0, 3);

  const auto fit = LinearLeastSquares<double>().solve(sparse, b, memory);
  CHECK(fit.converged());
  CHECK((fit.factorisations == 0) == (memory.bytes == 0));
  CHECK(distance(fit.parameters, solved(t * a, t * b)) < 1e-12);
  CHECK(fit.chi_square == Approx((a * fit.parameters - b).squaredNorm()));

  const MatrixXd tw = t * w.cwiseAbs2().asDiagonal();
  CHECK(distance(WeightedLeastSquares<double>().solve(sparse, b, ResidualWeights{w}, memory).parameters,
                 solved(tw * a, tw * b)) < 1e-11);
  const VectorXd diagonal = w.tail(size);
  const auto damped = DampedLeastSquares<double>(3, diagonal).solve(sparse, b, memory);
  CHECK(distance(damped.parameters, solved(t * a + MatrixXd((3 * diagonal.cwiseAbs2()).asDiagonal()), t * b)) < 1e-12);
  CHECK(damped.chi_square == Approx((a * damped.parameters - b).squaredNorm()));

  // Twice as many unknowns as rows: the shortest solution is A'(A A')^-1 b.
  const auto wide = LinearLeastSquares<double>().solve(Sparse(sparse.transpose()), diagonal, memory);
  CHECK(wide.converged());
  CHECK(distance(wide.parameters, a * solved(t * a, diagonal)) < 1e-9);
}

TEST_CASE("A sparse solve shares out dependent columns by the caller's units", "[sparse]") {
  scenes::Dice dice;
  const MatrixXd a = random_sparse(60, 20, dice), t = a.transpose();
  const VectorXd b = VectorXd::LinSpaced(60, 1, 50).array().sin();
  MatrixXd more(60, 22);
  more << a, 30 * a.col(4), VectorXd::Zero(60);
  more.col(9) *= 1e-100;
  VectorXd expected(22);
  expected << solved(t * a, t * b), 0, 0;
  expected[4] /= 901;
  expected[20] = 30 * expected[4];
  auto fit = LinearLeastSquares<double>().solve(Sparse(more.sparseView(0, 0)), b);
  CHECK(fit.converged());
  fit.parameters[9] *= 1e-100;
  CHECK(distance(fit.parameters, expected) < 1e-9);
}

TEST_CASE("A sparse solve keeps the digits that the normal equations lose", "[sparse]") {
  // Second differences, with a condition number of about 4e6 or 4e8.
  const Index size = GENERATE(3000, 30000);
  Sparse a(size, size);
  a.reserve(Eigen::VectorXi::Constant(size, 3));
  for (Index j = 0; j < size; ++j) {
    for (Index i = std::max<Index>(j - 1, 0); i < std::min(j + 2, size); ++i) a.insert(i, j) = i == j ? 2 : -1;
  }
  const VectorXd x = VectorXd::LinSpaced(size, 1, static_cast<double>(size));
  const auto fit = LinearLeastSquares<double>().solve(a, VectorXd(a * x));
  CHECK(fit.converged());
  CHECK(distance(fit.parameters, x) < 1e-7);
}

TEST_CASE("A sparse solve refuses what is not a problem", "[sparse]") {
  Sparse a = MatrixXd{{1, 0}, {0, 2}, {3, 4}}.sparseView();
  const LinearLeastSquares<double> solver;
  const VectorXd b = VectorXd::Ones(3);
  CHECK_THAT(solver.solve(a, VectorXd(b.head(2))).message(), ContainsSubstring("2 entries for 3 rows"));
  CHECK(solver.solve(a, b, Sigma{std::vector{1, -1, 1}}).bad_index() == 1);
  CHECK_THAT(DampedLeastSquares<double>(-1).solve(a, b).message(), ContainsSubstring("mu"));
  a.coeffRef(2, 1) = NAN;
  CHECK_THAT(solver.solve(a, b).message(), ContainsSubstring("not finite at (2, 1)"));
}

}  // namespace linear_tests
