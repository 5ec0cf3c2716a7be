// A traced model must give what forward dual numbers give, which functions.cpp checks against differences.

#include <random>
#include <vector>

#include "residua/model/curve_trace.hpp"
#include "support/catch.hpp"

namespace diff::trace {

using namespace residua;
using namespace residua::detail;

constexpr int size = 6;

/// A random chain of operations, each on any earlier results. So values are shared, repeated and left unused.
struct Formula {
  unsigned seed;
  unsigned kinds;  ///< how many kinds of operation it uses: the first 8 are smooth, and the 14th branches
  int length;

  template <class T, class Parameters>
  T operator()(const T& x, const Parameters& p) const {
    std::mt19937 engine(seed);
    std::vector<T> values(p.begin(), p.end());
    values.insert(values.end(), {T(0), T(1), T(0.5), x, x});
    const auto pick = [&] { return values[values.size() - 1 - engine() % (engine() % 2 == 0 ? 3 : values.size())]; };
    for (int k = 0; k < length; ++k) {
      const T a = pick();
      const T b = pick();
      values.push_back(apply(engine() % kinds, a, b));
    }
    return pick() + values.back();
  }

  /// Each keeps its result of about the size of its arguments.
  template <class T>
  static T apply(std::size_t kind, const T& a, const T& b) {
    // clang-format off
    switch (kind) {
      case 0:  return a * 0.4 + b * 0.5;
      case 1:  return (a - b) * 0.6;
      case 2:  return a * b * 0.7;
      case 3:  return a / (1 + b * b);
      case 4:  return exp(-a * a) * b;
      case 5:  return (a + a - b) / 3;
      case 6:  return a * a * a * 0.3;
      case 7:  return -a;
      case 8:  return sin(a) * cos(a + b);
      case 9:  return max(a, b + 0.123);
      case 10: return select(a > 0.321, sqrt(a - 0.3), b);
      case 11: return pow(1.5 + tanh(a), b) / 3;
      case 12: return (a > 0.234) * atan2(b, T(2));
      default: return a > 0.456 ? a * b : a - b;
    }
    // clang-format on
  }
};

/// Traces at one point, replays at others, and compares. False if the replay declined.
bool check_replay(const Formula& formula, Index rows) {
  CAPTURE(formula.seed, formula.kinds, formula.length, rows);
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(rows, -1, 1.1);
  const Vector<double, size> start{0.3, -0.8, 0.6, 0.9, -0.2, 0.7};
  const Vector<double, size> p = 1.07 * start;
  const std::array<const double*, 1> columns{x.data()};
  Program<double> program;
  trace_curve<Predictors<0>, dynamic>(formula, columns, start.data(), size, program);
  REQUIRE_FALSE(program.is_empty());
  const Buffer<double, 1> found(rows, size + 1);
  if (!program.run(columns.data(), [&](int j) { return ReplayLanes<double>(p[j]); }, found)) return false;

  using T = Forward<OneLane<double>, size>;
  Vector<T, size> seeded;
  for (int j = 0; j < size; ++j) seeded[j] = {p[j], decltype(T::slopes)::unit(j)};
  Eigen::MatrixXd expected(rows, size + 1);
  for (Index i = 0; i < rows; ++i) {
    const T result = formula(T(x[i]), seeded);
    for (int j = 0; j <= size; ++j) expected(i, j) = j < size ? result.slopes[j][0] : result.value[0];
  }
  CHECK((found.matrix() - expected).norm() <= 1e-11 * (1 + expected.norm()));
  return true;
}

TEST_CASE("A replay gives the value and the derivatives of any formula without a branch", "[diff][trace]") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    const Formula formula{seed, seed % 2 == 0 ? 8U : 13U, seed % 40 < 2 ? 600 : static_cast<int>(seed % 30)};
    CHECK(check_replay(formula, seed % 25 == 0 ? 256 : 1 + seed % 21));
  }
}

TEST_CASE("A replay declines rows that take another branch than the trace", "[diff][trace]") {
  int declined = 0;
  for (unsigned seed = 0; seed < 200; ++seed) declined += check_replay({seed, 14, 12}, 19) ? 0 : 1;
  CHECK(declined > 20);
  CHECK(declined < 150);
}

TEST_CASE("A model that is too long is not traced", "[diff][trace]") {
  const std::array<double, size> p{0.3, -0.8, 0.6, 0.9, -0.2, 0.7};
  Program<double> program;
  const Formula formula{1, 8, 100'000};
  trace_curve<Predictors<0>, dynamic>(formula, {p.data()}, p.data(), size, program);
  CHECK(program.is_empty());
}

}  // namespace diff::trace
