// Small fits begin with the lane solver. The general loop is its oracle.

#include <thread>

#include "fit/samples.hpp"
#include "fit/zoo.hpp"

namespace fit::small_fit {

using Eigen::VectorXd;
using residua::curve_fit;

/// A textbook tolerance is left to the general loop. This one is too small ever to be met.
constexpr residua::Stopping general_loop{.step_tolerance = 1e-300};

TEST_CASE("The lane solver ends where the general loop does, in about as many evaluations", "[fit][small]") {
  int evaluations = 0;
  int general_evaluations = 0;
  int told_apart = 0;
  for (unsigned seed = 0; seed < 240; ++seed) {
    const zoo::Case task(seed, 1.3);
    const VectorXd start = task.start.cwiseAbs();
    const residua::Bounds box{0.95 * start, VectorXd::Constant(start.size(), seed % 5 == 0 ? 4 : INFINITY)};
    const residua::Bounds bounds = seed / 12 % 2 == 0 ? residua::Bounds() : box;
    const auto fit = curve_fit(task.model, task.x, task.y, start, bounds);
    const auto general = curve_fit(task.model, task.x, task.y, start, bounds, general_loop);
    CAPTURE(seed, fit, general);
    REQUIRE(fit.status == general.status);
    if (!fit.converged()) continue;
    // The last bits show that a default fit has not run the general loop.
    told_apart += general.parameters != fit.parameters ? 1 : 0;
    evaluations += fit.evaluations;
    general_evaluations += general.evaluations;
    CHECK(fit.rank() == general.rank());
    CHECK_THAT(fit.chi_square, WithinRel(general.chi_square, 1e-9));
    for (Eigen::Index j = 0; j < start.size(); ++j) {
      const double error = general.standard_error(j);
      CHECK(std::isnan(fit.standard_error(j)) == std::isnan(error));
      if (!std::isfinite(error)) continue;
      CHECK(std::abs(fit.parameters[j] - general.parameters[j]) <= 1e-4 * error);
      CHECK_THAT(fit.standard_error(j), WithinRel(error, 1e-3));
    }
  }
  CHECK(told_apart > 100);
  CHECK(general_evaluations > 1000);
  CHECK(evaluations < 1.1 * general_evaluations);
}

/// The residuals of a case, with the least chi-square that they have given.
struct Recorded {
  const zoo::Case& task;
  double& least;

  template <class Parameters>
  auto operator()(const Parameters& p) const {
    using T = typename Parameters::Scalar;
    Eigen::VectorX<T> residuals(task.x.size());
    for (Eigen::Index i = 0; i < task.x.size(); ++i) residuals[i] = task.model(T(task.x[i]), p) - task.y[i];
    least = std::fmin(least, residua::detail::first_lane_value(residuals.dot(residuals)));
    return residuals;
  }
};

TEST_CASE("A small fit that runs out of budget holds the lowest point that it saw", "[fit][small]") {
  int unfinished = 0;
  for (unsigned seed = 0; seed < 60; ++seed) {
    const zoo::Case task(seed, 3);
    for (int limit = 1; limit <= 8; ++limit) {
      for (const residua::Stopping& budget : {residua::Stopping{.max_iterations = limit}, {.max_evaluations = limit}}) {
        double least = INFINITY;
        const auto fit = residua::LevenbergMarquardt<>{}.solve(Recorded{task, least}, task.start, budget);
        if (fit.status != residua::Status::out_of_budget) continue;
        CAPTURE(seed, limit, fit);
        // A trust region rejects a step that gains less than 1e-4 of what it promised.
        CHECK_THAT(fit.chi_square, WithinRel(least, 1e-4));
        ++unfinished;
      }
    }
  }
  CHECK(unfinished > 500);
}

TEST_CASE("Fits on the caller's own threads give the bits that they give alone", "[fit][small]") {
  const auto fit_all = [](std::vector<double>& found) {
    for (unsigned seed = 0; seed < 200; ++seed) {
      const zoo::Case task(seed, 1.3);
      const auto fit = curve_fit(task.model, task.x, task.y, VectorXd(task.start.cwiseAbs()));
      found.insert(found.end(), fit.parameters.begin(), fit.parameters.end());
    }
  };
  std::vector<double> alone, first, second;
  fit_all(alone);
  std::thread other([&] { fit_all(first); });
  fit_all(second);
  other.join();
  CHECK(first == alone);
  CHECK(second == alone);
}

/// log p - log 3, which fails where a long step overshoots.
struct Logarithm {
  int* failures;
  int* calls_outside;

  VectorXd operator()(const VectorXd& p) const {
    *failures += p[0] <= 0 ? 1 : 0;
    return VectorXd::Constant(1, log(p[0] / 3));
  }
  [[nodiscard]] Eigen::MatrixXd jacobian(const VectorXd& p) const {
    *calls_outside += p[0] <= 0 ? 1 : 0;
    return Eigen::MatrixXd::Constant(1, 1, 1 / p[0]);
  }
};

TEST_CASE("A functor is not asked for its Jacobian where its residuals fail", "[fit][small]") {
  int failures = 0;
  int calls_outside = 0;
  const auto fit = residua::LevenbergMarquardt<>{}.solve(Logarithm{&failures, &calls_outside}, samples::list({40}));
  CHECK_THAT(fit.parameters[0], WithinRel(3, 1e-12));
  CHECK(failures > 0);
  CHECK(calls_outside == 0);
}

TEST_CASE("A sum of many peaks has the errors that its Jacobian in long double gives", "[fit][small]") {
  const auto model = [](auto x, const auto& p) {
    decltype(x) sum = p[0];
    for (Eigen::Index k = 1; k < p.size(); k += 3) sum += p[k] * exp(-pow((x - p[k + 1]) / p[k + 2], 2));
    return sum;
  };
  const Eigen::Index peaks = GENERATE(5, 9);
  VectorXd truth = VectorXd::Constant(1 + 3 * peaks, 0.2);
  for (Eigen::Index k = 0; k < peaks; ++k) truth.segment(1 + 3 * k, 2) << double(3 + k % 3), double(k + 1);
  const VectorXd x = VectorXd::LinSpaced(900, 0, double(peaks + 1));
  const VectorXd y = x.unaryExpr([&](double at) { return model(at, truth); });
  const auto fit = curve_fit(model, x, y, VectorXd(truth.array() + 0.03), residua::Sigma{1.0});
  samples::check_close(fit.parameters, truth, 1e-9);
  const auto values = [&](const support::PreciseVector& p) -> support::PreciseVector {
    return x.unaryExpr([&](double at) { return model(static_cast<long double>(at), p); });
  };
  const support::PreciseMatrix jacobian = support::central_differences(values, truth.cast<long double>());
  const Eigen::MatrixXd information = jacobian.transpose().lazyProduct(jacobian).cast<double>();
  CHECK(fit.covariance().lazyProduct(information).isIdentity(1e-6));
}

}  // namespace fit::small_fit
