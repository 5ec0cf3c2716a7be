// The products and factorisations, against their definitions in Eigen's plain arithmetic.

#include <random>

#include "residua/algebra/subproblem.hpp"
#include "support/catch.hpp"

namespace algebra::factorisations {

using namespace residua;
using namespace residua::detail;
using Eigen::VectorXd;

/// Stored by columns whatever Eigen's default order is, as a Block needs.
using Matrix = ColumnMatrix<double, dynamic, dynamic>;

Matrix random_matrix(Index rows, Index columns) {
  std::mt19937 engine(static_cast<unsigned>(100 * rows + columns));
  return Matrix::NullaryExpr(rows, columns, [&] { return double(engine()) / 0x1p31 - 1; });
}

Matrix gram(const Matrix& a) { return a.transpose().lazyProduct(a); }

/// The upper triangle that `reduce` leaves when it is given the rows twice, each time with NaN in their padding.
Matrix reduce_twice(const Matrix& a, void (*reduce)(const Block<double>&, const Block<double>&)) {
  const Buffer<double, 1> rows(a.rows(), a.cols());
  const Buffer<double, 1> total(a.cols(), a.cols());
  total.fill(0);
  for (int turn = 0; turn < 2; ++turn) {
    std::fill_n(rows.data, rows.stride * rows.columns, NAN);
    rows.matrix() = a;
    reduce(rows, total);
  }
  return total.matrix().triangularView<Eigen::Upper>();
}

TEST_CASE("Streamed products and the streamed QR both give A'A, for any shape", "[algebra]") {
  for (const Index rows : {1, 2, 7, 16, 33, 256, 700}) {
    for (const Index columns : {1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 18, 41}) {
      CAPTURE(rows, columns);
      Matrix a = random_matrix(rows, columns);
      if (columns > 4) a.col(2).setZero();
      const Matrix expected = 2 * gram(a);
      CHECK(reduce_twice(a, add_products<double>).isApprox(Matrix(expected.triangularView<Eigen::Upper>()), 1e-14));
      CHECK(gram(reduce_twice(a, absorb_rows<double>)).isApprox(expected, 1e-14));
    }
  }
}

TEST_CASE("Packed products give A'A", "[algebra]") {
  const auto check = []<int N>(Extent<N> extent, Index rows) {
    const Matrix a = random_matrix(rows, extent.size() + 1);
    const Buffer<double, 1> block(rows, a.cols());
    PackedProducts<double, N> products;
    for (const bool adds : {false, true}) {
      std::fill_n(block.data, block.stride * block.columns, NAN);
      block.matrix() = a;
      pack_products<N>(block, adds, products);
    }
    for (int j = 0; j < a.cols(); ++j) {
      for (int i = 0; i <= j; ++i) CHECK(std::abs(products[packed_index(i, j)] - 2 * a.col(i).dot(a.col(j))) < 1e-13);
    }
  };
  for (const Index rows : {1, 8, 37}) {
    check(Extent<1>(1), rows);
    check(Extent<7>(7), rows);
    check(Extent<dynamic>(max_packed_size), rows);
  }
}

TEST_CASE("Products leave out no more of a fading column than rounding would", "[algebra]") {
  Matrix a = random_matrix(3000, 20);
  for (Index i = 0; i < a.rows(); ++i) a.row(i).head(12) *= std::exp(-0.03 * double(i));
  const VectorXd lengths = a.colwise().norm();
  const Matrix error = reduce_twice(a, add_products<double>) - Matrix((2 * gram(a)).triangularView<Eigen::Upper>());
  CHECK(error.cwiseQuotient(lengths.lazyProduct(lengths.transpose())).cwiseAbs().maxCoeff() < 1e-14);
}

TEST_CASE("The streamed QR keeps what A'A rounds away", "[algebra]") {
  const Matrix root = reduce_twice(Matrix{{1, 1}, {1e-10, 0}, {0, 1e-10}}, absorb_rows<double>);
  CHECK_THAT(std::abs(root(1, 1)), WithinRel(2e-10, 1e-5));
}

TEST_CASE("Ldlt solves and inverts a positive definite matrix", "[algebra]") {
  for (const Index size : {1, 2, 5, 17, 40}) {
    const Matrix a = gram(random_matrix(2 * size, size));
    const VectorXd truth = random_matrix(size, 1);
    Ldlt<double, dynamic> factor(size);
    REQUIRE(factor.factor([&](Index i, Index j) { return a(i, j); }));
    VectorXd v = a.lazyProduct(truth);
    CHECK_THAT(factor.inverse_quadratic_form(v), WithinRel(v.dot(truth), 1e-12));
    factor.solve(v);
    CHECK(v.isApprox(truth, 1e-12));
    Matrix root;
    factor.inverse_root(root);
    CHECK(gram(root.transpose()).lazyProduct(a).isIdentity(1e-12));
  }
}

TEST_CASE("Ldlt refuses a matrix that is indefinite, singular or NaN", "[algebra]") {
  Ldlt<double, dynamic> factor(2);
  const auto factors = [&](const Matrix& a) { return factor.factor([&](Index i, Index j) { return a(i, j); }); };
  CHECK_FALSE(factors(Matrix{{1e-20, 1}, {1, 1e-20}}));
  CHECK_FALSE(factors(Matrix{{0, 1}, {1, 0}}));
  CHECK_FALSE(factors(Matrix{{1, 0}, {0, 0}}));
  CHECK_FALSE(factors(Matrix{{1, NAN}, {NAN, 1}}));
  CHECK_FALSE(factors(Matrix{{1, 2}, {2, 1}}));
  CHECK(factor.failed_direction() == Eigen::Vector2d{-2, 1});
}

TEST_CASE("The pivoted QR finds the rank and the null space", "[algebra]") {
  for (Index rank = 1; rank <= 7; ++rank) {
    Matrix a = random_matrix(7, rank).lazyProduct(random_matrix(rank, 7) + Matrix::Identity(rank, 7));
    a.colwise().normalize();
    const Flags<dynamic> none = Flags<dynamic>::Zero(7);
    const PivotedQr<double> qr({a.data(), 7, 7, 7}, none.data(), rank_tolerance<double>(7, 7));
    REQUIRE(qr.rank() == rank);
    Matrix result(7, 7);
    qr.inverse_and_null_space(block_of(result));
    const Matrix image = a.lazyProduct(result);
    CHECK(gram(image.leftCols(rank)).isIdentity(1e-9));
    CHECK(image.rightCols(7 - rank).norm() < 1e-12);
  }
}

TEST_CASE("A damped step solves its equations, from the products or from the triangle", "[algebra]") {
  const Matrix rows = random_matrix(12, 5);
  const Matrix sums = 2 * gram(rows);
  const Matrix hessian = sums.topLeftCorner(4, 4);
  const VectorXd ones = VectorXd::Ones(5);
  const VectorXd x = VectorXd::Zero(4);
  Subproblem<double, dynamic> subproblem(4);
  const bool from_triangle = GENERATE(false, true);
  Matrix total = reduce_twice(rows, from_triangle ? absorb_rows<double> : add_products<double>);
  if (from_triangle) subproblem.quadratic.from_qr_factor(block_of(total), ones.data());
  else subproblem.quadratic.from_products(block_of(total), ones.data());

  Box<double, dynamic> box(4);
  const auto gradient_after_step = [&](VectorXd& step) -> VectorXd {
    subproblem.find_active_set(x, box);
    REQUIRE(subproblem.solve_damped(VectorXd::Constant(4, 0.5), subproblem.held, x, box, step));
    return sums.col(4).head(4) + hessian.lazyProduct(step) + 0.5 * hessian.diagonal().cwiseProduct(step);
  };
  VectorXd step;
  CHECK(gradient_after_step(step).norm() < 1e-13);
  CHECK_THAT(subproblem.quadratic.curvature(step), WithinRel(step.dot(hessian.lazyProduct(step)), 1e-13));

  // With a bound half way, that parameter stays on it and the others are at their best.
  const double bound = step[0] / 2;
  (bound > 0 ? box.upper : box.lower)[0] = bound;
  box.bounded = true;
  CHECK(gradient_after_step(step).tail(3).norm() < 1e-13);
  CHECK(step[0] == bound);
}

}  // namespace algebra::factorisations
