#include "residua/procedures/multi_start.hpp"

#include <array>
#include <cmath>

#include "residua/solvers/lbfgs.hpp"
#include "statistics/samples.hpp"

namespace multi_start {

using namespace samples;
using residua::Bounds;
using residua::Starts;

TEST_CASE("Multi-start finds a frequency that one start misses", "[multi_start]") {
  const auto wave = [](auto x, const auto& p) { return p[0] * sin(p[1] * x); };
  const VectorXd x = VectorXd::LinSpaced(200, 0, 10), start = list({1, 1});
  const VectorXd y = residua::evaluate(wave, x, list({2, 7.3})) + 0.1 * Random(1).normal(200);
  const Bounds bounds{{-infinity, 0.5}, {infinity, 10}};
  CHECK(residua::curve_fit(wave, x, y, start, bounds).r_squared < 0.5);

  const auto search = residua::multi_start(wave, x, y, start, bounds);
  check_same_fit(search.best, residua::curve_fit(wave, x, y, list({2, 7.3})));
  REQUIRE(search.minima.size() > 5);
  int runs = search.failures + search.minima[0].hits;
  for (std::size_t k = 1; k < search.minima.size(); ++k) {
    runs += search.minima[k].hits;
    CHECK(search.minima[k - 1].fit.cost <= search.minima[k].fit.cost);
    CHECK(std::abs(search.minima[k - 1].fit.parameters[1] - search.minima[k].fit.parameters[1]) > 0.01);
  }
  CHECK(runs == Starts().count);

  // The time limit is for the whole search, so no start but the caller's own is even evaluated.
  const auto late = residua::multi_start(wave, x, y, start, bounds, residua::Stopping{.max_seconds = 0});
  CHECK(late.best.status == residua::Status::out_of_budget);
  CHECK(late.best.parameters == start);
  CHECK(late.failures == Starts().count);
}

TEST_CASE("Multi-start finds Himmelblau's four minima, as residuals or as an objective", "[multi_start]") {
  const auto residuals = [](const auto& p) { return std::array{p[0] * p[0] + p[1] - 11, p[0] + p[1] * p[1] - 7}; };
  const auto sum = [&](const auto& p) { return pow(residuals(p)[0], 2) + pow(residuals(p)[1], 2); };
  const auto check = [](const auto& search) {
    CHECK(search.minima.size() == 4);
    for (const VectorXd& known :
         {list({3, 2}), list({-2.805118, 3.131312}), list({-3.779310, -3.283186}), list({3.584428, -1.848126})}) {
      const auto is_known = [&](const auto& minimum) { return (minimum.fit.parameters - known).norm() < 1e-5; };
      CHECK(std::ranges::count_if(search.minima, is_known) == 1);
    }
  };
  const Bounds bounds{{-5, -5}, {5, 5}};
  check(residua::multi_start(residua::LevenbergMarquardt<double>{}, residuals, list({0, 0}), bounds));
  check(residua::multi_start(residua::Lbfgs<double>{}, residua::objective(sum), list({0, 0}), bounds, Starts{40, 7}));
}

TEST_CASE("One minimum is counted once, with exact data or undetermined parameters too", "[multi_start]") {
  const Decay data(30);
  const Bounds bounds{{1, 0.1, 0.1}, {10, 2, 2}};
  const VectorXd start = list({2, 1, 1});
  CHECK(residua::multi_start(decay, data.x, data.y, start, bounds).minima.size() == 1);
  CHECK(residua::multi_start(decay, data.x, data.exact, start, bounds).minima.size() == 1);
  CHECK(residua::multi_start(redundant, data.x, data.y, start, bounds).minima.size() == 1);
  const auto held = residua::multi_start(decay, data.x, data.y, start, bounds, residua::Fixed{2}, residua::SigmaX{0.1});
  check_same_fit(held.best,
                 residua::orthogonal_fit(decay, data.x, data.y, start, residua::Fixed{2}, residua::SigmaX{0.1}));
}

TEST_CASE("Starts depend on the seed alone, and fill every slice of the box", "[multi_start]") {
  const VectorXd start = list({0.5, 1, 3});
  residua::detail::Box<double, residua::dynamic> box(3);
  REQUIRE_FALSE(box.set_bounds(Bounds{{0, 1e-6, 0}, {100, 1e6, infinity}}));
  const MatrixXd points = residua::detail::draw_starts(start, box, {101, 5});
  CHECK(points == residua::detail::draw_starts(start, box, {101, 5}));
  CHECK(points != residua::detail::draw_starts(start, box, {101, 6}));
  CHECK(points.col(0) == start);
  CHECK((points.row(2).array() == 3).all());
  for (int k = 0; k < 100; ++k) CHECK((points.row(0).tail(100).array().floor() == k).count() == 1);
  for (int k = -6; k < 6; ++k) CHECK((points.row(1).array().log10().floor() == k).any());
}

TEST_CASE("The pseudo-random numbers are the same on every platform", "[multi_start]") {
  // The expected values come from the definition of the hash, evaluated in Python's integers.
  CHECK(residua::detail::pseudo_random_bits(0) == 11268219732070812276U);
  CHECK(residua::detail::pseudo_random<double>(1000) == 52644.0 / 32768 - 1);
  residua::detail::RandomStream random(7);
  CHECK(random.uniform() == 0x1.e26f427cdbea8p-4);
  CHECK(random.below(1000) == 613);
}

TEST_CASE("The starts of two parameters are independent, whatever the seed", "[multi_start]") {
  constexpr int seeds = 50, draws = 400, side = 5;
  residua::detail::Box<double, residua::dynamic> box(2);
  REQUIRE_FALSE(box.set_bounds(Bounds{{0, 0}, {side, side}}));
  double chi_square = 0;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const MatrixXd points = residua::detail::draw_starts(list({1, 1}), box, {draws + 1, seed});
    MatrixXd counts = MatrixXd::Zero(side, side);
    for (int k = 1; k <= draws; ++k) ++counts(static_cast<int>(points(0, k)), static_cast<int>(points(1, k)));
    constexpr double expected = double{draws} / (side * side);
    chi_square += (counts.array() - expected).square().sum() / expected;
  }
  // A Latin hypercube fixes the sums of the rows and columns, as in a contingency table.
  constexpr double freedom = seeds * (side - 1) * (side - 1);
  CHECK(chi_square == Approx(freedom).margin(4 * std::sqrt(2 * freedom)));
}

TEST_CASE("Multi-start refuses bad input", "[multi_start]") {
  Line line;
  const auto message = [&](const Bounds& bounds, Starts starts) {
    const auto search = residua::multi_start(polynomial, line.x, line.y, line.start, bounds, starts);
    CHECK(search.minima.empty());
    CHECK(search.best.parameters.array().isNaN().all());
    return search.best.message();
  };
  CHECK_THAT(message({{0, 0}, {}}, {}), ContainsSubstring("two finite bounds"));
  CHECK_THAT(message({{0, 0}, {9, 9}}, {.count = 0}), ContainsSubstring("at least 1"));
  CHECK_THAT(message({{0, 2}, {9, 9}}, {}), ContainsSubstring("start[1] is outside"));
  line.y[3] = missing;
  CHECK_THAT(message({{0, 0}, {9, 9}}, {}), ContainsSubstring("y[3]"));
}

}  // namespace multi_start
