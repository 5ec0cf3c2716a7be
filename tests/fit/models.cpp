// Each way of writing a model.

#include <Eigen/LU>
#include <algorithm>
#include <functional>
#include <optional>
#include <random>

#include "fit/samples.hpp"

namespace fit::models {

using namespace samples;
using Eigen::VectorXd;
using residua::curve_fit;
using residua::Derivatives;

/// Fits values that the model gives on plain numbers, at shuffled x. The errors, which rest on the derivatives, must be
/// those that finite differences on plain numbers give.
template <class Start>
void check_recovers(auto model, const Start& truth) {
  VectorXd x = VectorXd::LinSpaced(67, 0.1, 5);
  std::shuffle(x.begin(), x.end(), std::mt19937(1));  // NOLINT(cert-*)
  const VectorXd y = x.unaryExpr([&](double at) { return model(at, truth); });
  const Start start = 1.03 * truth;
  const auto fit = curve_fit(model, x, y, start, residua::Sigma{0.1});
  check_close(fit.parameters, truth, 1e-9);
  CHECK(fit.lanes == residua::lane_count<double>);
  CHECK(fit.derivatives == Derivatives::dual_numbers);
  const std::function<double(double, const Start&)> plain = [&](double at, const Start& p) { return model(at, p); };
  check_same(fit, curve_fit(plain, x, y, start, residua::Sigma{0.1}), 1e-6);
}

template <class T>
T peak(T x, T centre) {
  return 1 / (1 + (x - centre) * (x - centre));
}

template <class T>
T line(T x, const T* coefficients) {
  return coefficients[0] + coefficients[1] * x;
}

TEST_CASE("A model may call helpers, choose with ?: and return early", "[fit][models]") {
  const auto model = [](auto x, const auto& p) {
    using T = decltype(x);
    if (x > 4.5 || (x > 1 && !(x >= 1.2))) return T(0);
    T sum = peak(x, p[0]);
    sum += x < p[1] ? 0 : (x - p[1]) * (x - p[1]);
    sum *= 2 < x ? p[2] : 1.5;
    return sum + (x > 3) * line(x, &p[3]);
  };
  check_recovers(model, list({1.5, 2.5, 0.7, 1, -2}));
}

TEST_CASE("A model may loop as often as its data say", "[fit][models]") {
  // Doses at x = 0, 1, 2, ... that each decay, and a square root by Heron's rule.
  const auto model = [](auto x, const auto& p) {
    decltype(x) level = 0;
    for (auto since = x; since >= 0; since -= 1) level += p[0] * exp(-p[1] * since);
    auto root = x + p[2];
    while (abs(root * root - (x + p[2])) > 1e-14) root = (root + (x + p[2]) / root) / 2;
    return level + root;
  };
  check_recovers(model, list({2, 0.6, 1.5}));
}

TEST_CASE("A model may use namespace std, and take its arguments in any way", "[fit][models]") {
  const auto model = [](auto& x, auto& p) {
    using namespace std;
    using T = remove_cvref_t<decltype(x)>;
    return max(p[0] * sin(x), T(0)) + min(x, p[1]) * clamp(x, T(1), T(4)) + pow(x, p[2]) + pow(2, -x) * abs(p[3]) +
           pow(x - p[0], 2);
  };
  check_recovers(model, list({2, 3.1, 0.4, -1.5}));
}

TEST_CASE("A model may use Eigen's fixed-size algebra", "[fit][models]") {
  const auto model = [](auto x, const auto& p) {
    using T = decltype(x);
    Eigen::Matrix2<T> matrix;
    matrix << p[0], x, 1, -p[1];
    const Eigen::Vector2<T> v = matrix.inverse() * Eigen::Vector2<T>(x, 1);
    const Eigen::Vector3d weights{1, 2, 3};
    return v.norm() + weights.dot(p) * x + (-x * p).array().exp().sum() + (0.5 * p - weights).cwiseAbs().maxCoeff();
  };
  check_recovers(model, Eigen::Vector3d{2, 1.2, 0.4});
}

double plain_decay(double x, const VectorXd& p) { return decay(x, p); }

struct WithPlainJacobian {
  double operator()(double x, const VectorXd& p) const { return decay(x, p); }
  [[nodiscard]] static Eigen::Vector3d jacobian(double x, const VectorXd& p) {
    return {exp(-p[1] * x), -p[0] * x * exp(-p[1] * x), 1};
  }
};

struct WithGenericJacobian {
  double sign = -1;

  auto operator()(auto x, const auto& p) const { return decay(x, p); }
  template <class T>
  [[nodiscard]] std::array<T, 3> jacobian(T x, const Eigen::VectorX<T>& p) const {
    return {exp(-p[1] * x), (x > 4.9 ? sign : -1) * p[0] * x * exp(-p[1] * x), 1};
  }
};

TEST_CASE("Every kind of callable gives the same fit, and says how it was differentiated", "[fit][models]") {
  const Decay data;
  const auto expected = curve_fit(decay, data.x, data.y, data.start);
  const auto check = [&](auto&& model, Derivatives derivatives) {
    const auto fit = curve_fit(model, data.x, data.y, data.start);
    check_same(fit, expected, 1e-6);
    CHECK(fit.derivatives == derivatives);
    return fit.lanes;
  };
  const auto differences = Derivatives::finite_differences;
  CHECK(check(plain_decay, differences) == 1);
  check(&plain_decay, differences);
  check([](double x, const Eigen::Vector3d& p) { return decay(x, p); }, differences);
  check([](double x, const Eigen::Ref<const VectorXd>& p) { return decay(x, p); }, differences);
  check(residua::numeric([](auto x, const auto& p) { return p[0] * std::exp(-p[1] * x) + p[2]; }), differences);
  CHECK(check([](double x, const auto& p) { return p[0] * exp(-p[1] * x) + p[2] * std::pow(x, 0); },
              Derivatives::dual_numbers) == 1);
  check(WithPlainJacobian{}, Derivatives::supplied);
  CHECK(check(WithGenericJacobian{}, Derivatives::supplied) == residua::lane_count<double>);
}

TEST_CASE("An unqualified abs in a model of plain numbers is not the one for int", "[fit][models]") {
  CHECK(residua::evaluate([](double x, const VectorXd& p) { return abs(x * p[0]); }, -0.7, {1}) == 0.7);
}

TEST_CASE("An evaluation that fails shortens the step, and refuses a start", "[fit][models]") {
  const VectorXd x = VectorXd::LinSpaced(9, 1, 9);
  const VectorXd y = 2 * (x.array() - 0.9).log();
  int failures = 0;
  const auto model = [&failures](auto at, const auto& p) -> std::optional<decltype(at)> {
    if (at > p[1]) return p[0] * log(at - p[1]);
    ++failures;
    return std::nullopt;
  };
  check_close(curve_fit(model, x, y, list({1, -2})).parameters, list({2, 0.9}), 1e-9);
  CHECK(failures > 0);
  CHECK(curve_fit(model, x.reverse(), y, list({1, 2.5})).bad_index() == 7);
}

TEST_CASE("A logistic curve is fitted where its exponential overflows", "[fit][models]") {
  const auto logistic = [](auto x, const auto& p) { return 1 / (1 + exp(-p[0] * (x - p[1]))); };
  const VectorXd x = list({-2000, -900, -1, 0, 1, 2, 900});
  const VectorXd y = list({0, 0, 0.06, 0.26, 0.74, 0.95, 1});
  const residua::Sigma sigma{0.01};
  check_same(curve_fit(logistic, x, y, list({1, 0}), sigma),
             curve_fit(logistic, x.segment(2, 4), y.segment(2, 4), list({1, 0}), sigma));
}

TEST_CASE("check_jacobian names the wrong entry of a model's Jacobian", "[fit][models]") {
  const Decay data;
  CHECK(residua::check_jacobian(WithGenericJacobian{}, data.x, data.start).passed());
  const auto check = residua::check_jacobian(WithGenericJacobian{1}, data.x, data.start);
  CHECK(check.wrong_entries == 1);
  CHECK_THAT(check.message(), ContainsSubstring("row 40, column 1"));
  CHECK_THAT(double(check.expected), WithinRel(-15 * exp(-5.0), 1e-6));
  CHECK(residua::check_jacobian(WithPlainJacobian{}, data.x, {3, 1, 0.5}).passed());
  CHECK_THAT(residua::check_jacobian(plain_decay, data.x, data.start).message(), ContainsSubstring("no jacobian"));
  CHECK_THAT(curve_fit(WithPlainJacobian{}, data.x, data.y, list({1, 1, 1, 1})).message(),
             ContainsSubstring("3 entries for 4 parameters"));
}

}  // namespace fit::models
