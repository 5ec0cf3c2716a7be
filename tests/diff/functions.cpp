// Each function of dual numbers, against the standard library in long double.

#include <functional>
#include <vector>

#include "residua/model/curve_trace.hpp"
#include "support/catch.hpp"

namespace diff::functions {

using namespace residua::detail;

template <class Scalar>
using Number = Forward<NativeLanes<Scalar>, 2>;

template <class Scalar>
Number<Scalar> variable(long double value, int j) {
  return {value, decltype(Number<Scalar>::slopes)::unit(j)};
}

using Traced = Dual<Symbol<double>, SymbolTape<double>::Partials>;

template <class Scalar>
struct Function {
  Function(const char* its_name, long double its_low, long double its_high, auto function)
      : name(its_name), low(its_low), high(its_high), dual(function), plain(function) {
    if constexpr (std::same_as<Scalar, double>) traced = function;
  }

  const char* name;
  long double low;  ///< the range of the first argument; the second lies in [0.3, 2.3]
  long double high;
  Number<Scalar> (*dual)(Number<Scalar>, Number<Scalar>);
  long double (*plain)(long double, long double);
  Traced (*traced)(Traced, Traced) = nullptr;
};

#define OF(low, high, formula) \
  {#formula, low, high, []<class T>([[maybe_unused]] T a, [[maybe_unused]] T b) -> T { return formula; }}

template <class Scalar>
std::vector<Function<Scalar>> all_functions() {
  using std::clamp, std::hypot, std::max, std::min;
  // clang-format off
  return {OF(-9, 9, a + b),     OF(-9, 9, a - b),     OF(-9, 9, -a * b),    OF(-9, 9, a / b),     OF(1, 9, 2 / a - 3),
          OF(-9, 9, exp(a)),    OF(-9, 9, exp2(a)),   OF(-2, 2, expm1(a)),  OF(0, 9, log(a)),     OF(0, 9, log2(a)),
          OF(0, 9, log10(a)),   OF(-1, 9, log1p(a)),  OF(0, 9, sqrt(a)),    OF(-9, 9, cbrt(a)),   OF(-9, 9, sin(a)),
          OF(-9, 9, cos(a)),    OF(-1, 1, tan(a)),    OF(-1, 1, asin(a)),   OF(-1, 1, acos(a)),   OF(-9, 9, atan(a)),
          OF(-9, 9, sinh(a)),   OF(-9, 9, cosh(a)),   OF(-3, 3, tanh(a)),   OF(-9, 9, asinh(a)),  OF(1, 9, acosh(a)),
          OF(-1, 1, atanh(a)),  OF(-2, 2, erf(a)),    OF(-2, 5, erfc(a)),   OF(-3, 30, lgamma(a)), OF(-3, 9, tgamma(a)),
          OF(-9, 9, abs(a)),    OF(-9, 9, fabs(a)),   OF(-9, 9, floor(a)),  OF(-9, 9, ceil(a)),   OF(-9, 9, trunc(a)),
          OF(-9, 9, round(a)),  OF(-2, 4, min(a, b)), OF(-2, 4, max(a, b)), OF(-2, 4, fmin(a, b)), OF(-2, 4, fmax(a, b)),
          OF(-3, 3, clamp(a, -b, b)), OF(-9, 9, copysign(b, a)), OF(-9, 9, fma(a, b, a)), OF(-9, 9, fmod(a, b)),
          OF(-3, 3, fdim(a, b)),      OF(-9, 9, hypot(a, b)),    OF(-9, 9, a * hypot(b, b * b, T(2))), OF(-9, 9, atan2(b, a)),
          OF(0, 9, pow(a, b)),  OF(-9, 9, pow(2, a)), OF(-9, 9, pow(a, 3)), OF(-9, 9, pow(a, -2.0)),
          OF(0, 9, pow(a, 2.5)), OF(0, 9, pow(a, -0.5)), OF(0, 9, pow(a, 0.75)), OF(-2, 2, pow(a, 21))};
  // clang-format on
}

#undef OF

/// The five-point difference.
long double slope(const std::function<long double(long double)>& f) {
  constexpr long double h = 0x1p-16L;
  return (8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h);
}

TEMPLATE_TEST_CASE("Each function has the standard value and an independent derivative", "[diff]", float, double) {
  constexpr double rounding = 256 * double{epsilon<TestType>};
  for (const auto& function : all_functions<TestType>()) {
    for (int k = 1; k <= 20; ++k) {
      const auto spread = [k](long double stride) { return 0.03L + 0.94L * fmod(k * stride, 1.0L); };
      const long double a = TestType(function.low + (function.high - function.low) * spread(0.618034L));
      const long double b = TestType(0.3L + 2 * spread(0.414214L));
      CAPTURE(function.name, a, b);
      const auto result = function.dual(variable<TestType>(a, 0), variable<TestType>(b, 1));
      CHECK(double(result.value[0]) == Approx(double(function.plain(a, b))).epsilon(rounding).margin(rounding));
      const auto near = [](long double expected) {
        return Approx(double(expected)).epsilon(rounding + 1e-10).margin(rounding + 1e-11);
      };
      CHECK(double(result.slopes[0][0]) == near(slope([&](auto h) { return function.plain(a + h, b); })));
      CHECK(double(result.slopes[1][0]) == near(slope([&](auto h) { return function.plain(a, b + h); })));
    }
  }
}

TEST_CASE("Each function gives the same when it is traced at one point and replayed at another", "[diff]") {
  for (const auto& function : all_functions<double>()) {
    CAPTURE(function.name);
    const auto within = [&](double share) { return double(function.low + share * (function.high - function.low)); };
    const std::array start{within(0.81), 0.7};
    const std::array p{within(0.63), 1.9};
    const double one = 1;
    const std::array x{&one};
    const auto model = [&](const Traced& at, const auto& q) { return function.traced(at * q[0], q[1]); };
    Program<double> program;
    trace_curve<Predictors<0>, 2>(model, x, start.data(), 2, program);
    const Buffer<double, 1> row(1, 3);
    REQUIRE(program.run(x.data(), [&](int j) { return ReplayLanes<double>(p.data()[j]); }, row));
    const auto expected = function.dual(variable<double>(p[0], 0), variable<double>(p[1], 1));
    for (int j = 0; j < 2; ++j) CHECK(row(0, j) == Approx(expected.slopes[j][0]).epsilon(1e-13));
    CHECK(row(0, 2) == Approx(expected.value[0]).epsilon(1e-13));
  }
}

TEST_CASE("Each function has the standard value at zero, infinity and NaN", "[diff]") {
  for (const auto& function : all_functions<double>()) {
    for (const double a : {0.0, 1.0, -1.0, 800.0, -800.0, 1e300, infinity<double>, not_a_number<double>}) {
      CAPTURE(function.name, a);
      const double found = function.dual(variable<double>(a, 0), variable<double>(2, 1)).value[0];
      const auto expected = static_cast<double>(function.plain(a, 2));
      if (std::isnan(expected)) CHECK(std::isnan(found));
      else CHECK(found == Approx(expected).epsilon(1e-13).margin(1e-15));
    }
  }
}

TEMPLATE_TEST_CASE("exp is right to a few units in the last place over its whole range, whatever the other lanes hold",
                   "[diff]", float, double) {
  using V = UnrolledLanes<TestType, 2>;
  using Limits = std::numeric_limits<TestType>;
  for (int k = -5000; k <= 5000; ++k) {
    const auto a = static_cast<TestType>(k * std::abs(k) * 3e-8 * Limits::max_exponent);
    const TestType found = exp(V(a))[0];
    const long double expected = std::exp(static_cast<long double>(a));
    CAPTURE(a, found);
    if (expected > Limits::max()) REQUIRE(std::isinf(found));
    else REQUIRE(std::abs(found - expected) <= 4 * (Limits::epsilon() * expected + Limits::denorm_min()));
    REQUIRE(exp(select(V::first(1), V(a), k % 2 == 0 ? V(-1e4) : V(1e4)))[0] == found);
  }
}

TEMPLATE_TEST_CASE("log is right to a few units in the last place, whatever the other lanes hold", "[diff]", float,
                   double) {
  using V = UnrolledLanes<TestType, 2>;
  using Limits = std::numeric_limits<TestType>;
  for (int k = -4980; k < 4900; ++k) {
    const auto a = static_cast<TestType>(std::exp2(k * k * (k * 8.4e-12L) * Limits::max_exponent));
    const TestType found = log(V(a))[0];
    const long double expected = std::log(static_cast<long double>(a));
    CAPTURE(a, found);
    REQUIRE(std::abs(found - expected) <= 4 * Limits::epsilon() * std::abs(expected));
    REQUIRE(log(select(V::first(1), V(a), V(-1)))[0] == found);
  }
}

TEST_CASE("Derivatives are right at the edges", "[diff]") {
  const auto at = [](double value) { return variable<double>(value, 0); };
  const auto slope_of = [](const Number<double>& number) { return number.slopes[0][0]; };
  const Number<double> zero = 0;

  CHECK(slope_of(sqrt(at(0))) == infinity<double>);
  CHECK(slope_of(sqrt(at(3) * zero)) == 0);
  CHECK(slope_of(cbrt(at(3) * zero)) == 0);
  CHECK(slope_of(pow(zero, at(0.5))) == 0);
  CHECK(slope_of(pow(at(3) * zero, at(0.5))) == 0);
  CHECK(slope_of(pow(at(0), 0)) == 0);
  CHECK(slope_of(pow(at(0), 1)) == 1);
  CHECK(slope_of(pow(at(0), 1.5)) == 0);
  CHECK(slope_of(pow(at(0), Number<double>(1))) == 1);
  CHECK(slope_of(pow(at(-2), Number<double>(3))) == Approx(12));
  CHECK(slope_of(hypot(at(0), zero)) == 0);
  CHECK(slope_of(atan2(at(0), zero)) == 0);
  CHECK(std::abs(slope_of(abs(at(0)))) == 1);

  CHECK(slope_of(hypot(at(3e200), 4e200)) == Approx(0.6));
  CHECK(slope_of(atan2(at(3e-200), 4e-200)) == Approx(0.16e200));
  CHECK(slope_of(asinh(at(1e200))) == Approx(1e-200));
  CHECK(slope_of(acosh(at(1e200))) == Approx(1e-200));
  CHECK(slope_of(tanh(at(30))) == Approx(4 * std::exp(-60.0)));
  CHECK(slope_of(pow(at(1e100), Number<double>(3))) == Approx(3e200));
  for (const double far : {-800.0, -infinity<double>}) {
    for (const auto& level : {exp(at(far)), expm1(at(far)), tanh(at(far)), erf(at(far)), erfc(at(far))}) {
      CHECK(slope_of(level) == 0);
    }
  }
  CHECK(slope_of(atan(at(infinity<double>))) == 0);
  CHECK(slope_of(select(at(-1) > 0, sqrt(at(-1)), at(-1))) == 1);
}

}  // namespace diff::functions
