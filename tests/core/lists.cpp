// The caller's lists of numbers: data, starts and bounds.

#include <list>
#include <vector>

#include "residua/core/bounds.hpp"
#include "residua/core/list_traits.hpp"
#include "support/catch.hpp"

namespace core::lists {

using namespace residua;
using namespace residua::detail;
using Eigen::Vector2d;

static_assert(Numbers<std::list<short>> && Numbers<Eigen::RowVector3f> && Numbers<double[3]>);
static_assert(!Numbers<Eigen::MatrixXd> && !Numbers<double*> && !Numbers<double>);
static_assert(static_size<std::array<int, 4>>() == 4 && static_size<std::vector<int>>() == dynamic);
static_assert(static_size<std::span<const double, 2>>() == 2 && static_size<std::span<double>>() == dynamic);
static_assert(std::same_as<ScalarOf<std::vector<int>>, double> && std::same_as<ScalarOf<Eigen::Vector2f>, float>);
static_assert(std::same_as<ScalarOf<std::list<float>>, float>);

TEST_CASE("A Series reads an lvalue in place, or through its stride", "[core]") {
  Square<double, 3> matrix{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  const auto column = matrix.col(1);
  const auto row = matrix.row(1);
  const auto diagonal = matrix.diagonal();
  double scratch[2];
  CHECK(Series(column).read(1, 2, scratch) == &matrix(1, 1));
  const Series across(row);
  matrix(1, 2) = -6;
  CHECK(across.read(1, 2, scratch)[1] == -6);
  CHECK(Series(diagonal).at<float>(2) == 9);
}

TEST_CASE("A Series owns a temporary, an expression and a range that is not contiguous", "[core]") {
  Eigen::Vector3d source{1, 2, 3};
  const std::vector all{Series(std::vector{2, 4, 6}), Series(2 * source), Series(std::list<float>{2, 4, 6}),
                        Series(Eigen::VectorXd::LinSpaced(4, 0, 6).eval().tail(3))};
  source.setZero();
  for (const Series& series : all) {
    REQUIRE(series.size() == 3);
    for (Index i = 0; i < 3; ++i) CHECK(series.at<long double>(i) == 2 * (i + 1));
  }
}

TEST_CASE("A list of bounds may be longer than its inline storage", "[core]") {
  const ParameterList copy = ParameterList(Eigen::VectorXd::LinSpaced(100, 0, 99));
  CHECK(copy.size() == 100);
  CHECK(copy[99] == 99);
}

TEST_CASE("A box names what is wrong with its bounds or the start", "[core]") {
  const auto fault = [](const Bounds& bounds, const Fixed& fixed = {0}) {
    return Box<double, 2>(2).set_up({1, 2}, &bounds, &fixed).message();
  };
  CHECK(fault({{0, 2}, {}}).empty());
  CHECK(fault({{0, 0, 0}, {}}) == "Bounds has 3 entries for 2 parameters");
  CHECK(fault({{0, NAN}, {}}) == "a bound of parameter 1 is NaN");
  CHECK(fault({{3, 0}, {2, 9}}) == "the lower bound of parameter 0 is above its upper bound");
  CHECK(fault({{}, {9, 1}}) == "start[1] is outside its bounds");
  CHECK(fault({}, {2}) == "Fixed names parameter 2, but there are 2");
}

TEST_CASE("A move is cut off at the box, and ends exactly on a bound that it all but reaches", "[core]") {
  Box<double, 2> box(2);
  REQUIRE_FALSE(box.set_bounds({{0.1, 0}, {1, INFINITY}}));
  CHECK(box.move({0.5, 1}, {5, 5}) == Vector2d{1, 6});
  CHECK(box.move({0.7, 1}, {0.1 - 0.7 + 1e-16, -5}) == Vector2d{0.1, 0});
  CHECK(box.blocks(0, 1, 1e-300));
  CHECK_FALSE(box.blocks(0, 1, -1));
}

TEST_CASE("A norm neither overflows nor underflows", "[core]") {
  for (const double unit : {0.0, 1e-300, 1.0, 1e300}) {
    CHECK_THAT(norm(Vector2d{3 * unit, -4 * unit}), WithinRel(5 * unit, 1e-15));
  }
  CHECK(std::isnan(norm(Vector2d{1, NAN})));
  CHECK(std::isinf(norm(Vector2d{1, INFINITY})));
}

}  // namespace core::lists
