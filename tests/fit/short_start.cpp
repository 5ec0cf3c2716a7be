// A start with fewer entries than the model reads is refused by every call, and legal ways to read p keep working.

#include <complex>

#include "fit/samples.hpp"

namespace fit::short_start {

using Eigen::Vector2d;
using Eigen::VectorXd;
using residua::curve_fit;
using samples::decay;
using samples::list;

void check_names(const std::string& message, int index) {
  CHECK_THAT(message, ContainsSubstring("reads p[" + std::to_string(index) + "], but the start has no such entry"));
}

void check_refused(const auto& fit, int index) {
  CHECK(fit.status == residua::Status::invalid_input);
  CHECK(fit.bad_index() == index);
  CHECK(fit.parameters.array().isNaN().all());
  check_names(fit.message(), index);
}

TEST_CASE("A curve fit refuses a short start, of fixed or run-time size", "[fit][start]") {
  const samples::Decay data(GENERATE(6, 5000));
  check_refused(curve_fit(decay, data.x, data.y, {1, 1}), 2);
  check_refused(curve_fit(decay, data.x, data.y, list({1, 1})), 2);
  check_refused(curve_fit(decay, data.x, data.y, list({1, 1}), residua::Poisson{}, residua::Huber{}), 2);
  check_refused(curve_fit(residua::numeric(decay), data.x, data.y, list({1, 1})), 2);
}

TEST_CASE("Every way of reading outside p is caught", "[fit][start]") {
  const samples::Decay data(300);
  int way = 0;
  const auto model = [&](auto x, const auto& p) -> decltype(x) {
    if (way == 0) return x < p[2] ? p[0] : p[1];           // only in a comparison
    if (way == 1) return x < 4.99 ? p[0] : p[1] * p(700);  // only in the last row
    if (way == 2) return p[-1] + p[0];
    if (way == 3) return p.template segment<2>(1).sum() * x;
    if (way == 4) return p.head(5).sum() * x;
    if (way == 5) return (p[0] > 1.5 ? p[6] : p[0]) + p[1] * x;  // only once the solve has moved
    return p.segment(3, 2).sum() * x;
  };
  for (const int index : {2, 700, -1, 2, 4, 6, 4}) {
    check_refused(curve_fit(model, data.x, data.y, list({1, 1})), index);
    ++way;
  }
  const auto too_long = [](auto x, const auto& p) { return p.template head<3>().sum() * x; };
  check_refused(curve_fit(too_long, data.x, data.y, {1, 1}), 2);
}

TEST_CASE("The other calls that take a curve refuse a short start", "[fit][start]") {
  const samples::Decay data;
  const VectorXd start = list({1, 1});
  check_refused(residua::orthogonal_fit(decay, data.x, data.y, start, residua::SigmaX{0.1}), 2);
  check_refused(residua::multi_start(decay, data.x, data.y, start, residua::Bounds{{0, 0}, {9, 9}}).best, 2);
  check_names(residua::check_jacobian(decay, data.x, start).message(), 2);
  CHECK(residua::evaluate(decay, data.x, start).array().isNaN().all());

  const auto fits = residua::curve_fit_batch(decay, data.x, data.y.replicate(1, 20), Vector2d(1, 1));
  CHECK(fits.converged_count() == 0);
  check_names(fits.message(19), 2);

  residua::DataSets sets;
  sets.add(decay, data.x, data.y, data.start).add(decay, data.x, data.y, start);
  check_refused(curve_fit(sets), 2);
  CHECK(curve_fit(sets).bad_set == 1);

  using namespace std::complex_literals;
  const auto spiral = [](auto x, const auto& p) { return p[0] + 1i * p[2] * x; };
  check_refused(curve_fit(spiral, data.x, data.y.cast<std::complex<double>>(), start), 2);

  const auto fit = curve_fit(decay, data.x, data.y, data.start);
  check_names(residua::confidence_band(fit, [](auto x, const auto& p) { return p[3] * x; }, data.x).message(), 3);
  check_names(residua::propagate(fit, [](const auto& p) { return p[3]; }).message(), 3);
}

TEST_CASE("Functors, objectives and vector fits refuse a short start", "[fit][start]") {
  const auto residuals = [](const auto& p) { return std::array{p[0] - 1, p[1] - p[2]}; };
  check_refused(residua::LevenbergMarquardt<>{}.solve(residuals, list({0, 0})), 2);
  check_refused(residua::LevenbergMarquardt<>{}.solve(residuals, {0, 0}), 2);
  check_refused(residua::LinearLeastSquares<>{}.solve(residuals, list({0, 0})), 2);
  const auto bowl = residua::objective([](const auto& p) { return p[0] * p[0] + p[4] * p[4]; });
  check_refused(residua::Lbfgs<>{}.solve(bowl, list({1, 1})), 4);

  // This one reads too far only once the solve has moved.
  const auto later = [](const auto& p) { return std::array{p[0] > 3 ? p[1] : p[0] - 5}; };
  check_refused(residua::LevenbergMarquardt<>{}.solve(later, list({1})), 1);

  const VectorXd x = list({1, 2, 3});
  check_refused(residua::vector_fit([](auto t, const auto& p) { return p[0] + p[2] - t; }, x, list({0, 0})), 2);
  const auto declared = [](double t, const Eigen::Vector3d& p) { return p[0] + p[2] - t; };
  CHECK_THAT(residua::vector_fit(declared, x, list({0, 0})).message(), ContainsSubstring("the start has 2 entries"));
}

TEST_CASE("A model that gets round the checks meets marked entries past the end", "[fit][start]") {
  const samples::Decay data;
  // Eigen's own assertion would stop p[2] here, so these read as a release build does.
  const auto plain = [](double x, const VectorXd& p) { return p[0] * exp(-p.data()[3] * x); };
  check_refused(curve_fit(plain, data.x, data.y, list({1, 1})), 3);
  check_refused(curve_fit([](auto x, const auto& p) { return p.data()[2] * x; }, data.x, data.y, list({1, 1})), 2);
  const auto functor = [](const VectorXd& p) { return std::array{p[0], 2 * p.data()[2]}; };
  check_refused(residua::LevenbergMarquardt<>{}.solve(functor, list({1, 1})), 2);
  // An ordinary NaN is not taken for a mark.
  const auto undefined = [](auto x, const auto& p) { return sqrt(-p[0] * x) + log(-p[1]); };
  CHECK_THAT(curve_fit(undefined, data.x, data.y, list({1, 1})).message(), ContainsSubstring("residual 0 is not"));
}

template <class T, int N>
T first_of(const Eigen::Matrix<T, N, 1>& p) {
  return p[0];
}

template <class Derived>
auto last_of(const Eigen::MatrixBase<Derived>& p) {
  return p[p.size() - 1];
}

TEST_CASE("The p of a model still serves as an Eigen vector", "[fit][start]") {
  const auto roundabout = [](auto x, auto p) {
    using T = decltype(x);
    auto doubled = p;
    doubled = 2 * p;
    doubled.template tail<1>() /= T(2);
    doubled.head(2) /= T(2);
    const Eigen::Matrix<T, 3, 1> copy(doubled);
    const T rate = p.dot(Eigen::Vector3d(0, 1, 0)) + copy.segment(1, 1).sum() - p.head(Eigen::fix<2>).y();
    return first_of(p) * exp(-rate * x) + (last_of(p) + p.tail(1)[0] + doubled(2) - 2 * p(2, 0));
  };
  const samples::Decay data;
  const auto expected = curve_fit(decay, data.x, data.y, data.start);
  samples::check_same(curve_fit(roundabout, data.x, data.y, data.start), expected);
  const auto itself = residua::LevenbergMarquardt<>{}.solve([](const auto& p) { return p; }, list({1, 2}));
  CHECK(itself.parameters.isZero(1e-15));
}

}  // namespace fit::short_start
