// What must not matter to a fit: units, the order of the rows, lanes and threads.

#include <algorithm>
#include <numeric>
#include <random>

#include "fit/samples.hpp"

namespace fit::properties {

using namespace samples;
using Eigen::Index;
using Eigen::VectorXd;
using residua::curve_fit;

TEST_CASE("Rescaling x, y or a parameter rescales the answer and nothing else", "[fit][properties]") {
  const Decay data;
  const auto expected = curve_fit(decay, data.x, data.y, data.start);
  std::mt19937 engine(2);  // NOLINT(cert-*)
  const auto unit = [&] { return pow(10, double(engine() % 800) / 10 - 40); };
  for (int trial = 0; trial < 30; ++trial) {
    const double of_x = unit();
    const double of_y = unit();
    const double of_offset = unit();
    CAPTURE(of_x, of_y, of_offset);
    const auto model = [&](auto x, const auto& p) { return p[0] * exp(-p[1] * x) + p[2] / of_offset; };
    const VectorXd units = list({of_y, 1 / of_x, of_y * of_offset});
    const VectorXd start = data.start.cwiseProduct(units);
    const auto exact = curve_fit(model, of_x * data.x, of_y * data.y, start);
    CHECK(exact.iterations == expected.iterations);
    for (const auto& fit : {exact, curve_fit(residua::numeric(model), of_x * data.x, of_y * data.y, start)}) {
      check_close(fit.parameters.cwiseQuotient(units), expected.parameters, 1e-7);
      check_close(fit.standard_errors().cwiseQuotient(units), expected.standard_errors(), 1e-5);
      CHECK_THAT(fit.chi_square / of_y / of_y, WithinRel(expected.chi_square, 1e-10));
    }
  }
}

TEST_CASE("The order of the rows does not matter", "[fit][properties]") {
  const Decay data(700);
  const VectorXd sigmas = 0.02 * data.y;
  const auto expected = curve_fit(decay, data.x, data.y, data.start, residua::Sigma{sigmas});
  std::vector<Index> order(700);
  std::iota(order.begin(), order.end(), 0);
  for (unsigned seed = 0; seed < 5; ++seed) {
    std::shuffle(order.begin(), order.end(), std::mt19937(seed));
    check_same(curve_fit(decay, data.x(order), data.y(order), data.start, residua::Sigma{sigmas(order)}), expected,
               1e-11);
  }
}

TEST_CASE("Lanes agree with one lane for every length of the tail", "[fit][properties]") {
  const auto one_lane = [](double x, const auto& p) { return p[0] * exp(-p[1] * x) + p[2]; };
  for (const Index first : {5, 250}) {
    for (Index size = first; size <= first + 32; ++size) {
      CAPTURE(size);
      const Decay data(size);
      const auto expected = curve_fit(one_lane, data.x, data.y, data.start);
      check_same(curve_fit(decay, data.x, data.y, data.start), expected, 1e-10);
      check_same(curve_fit(decay, data.x, data.y, {3, 1, 0.5}), expected, 1e-10);
    }
  }
}

TEST_CASE("The bits of a fit do not depend on the number of threads", "[fit][properties]") {
  const Decay data(50001);
  const auto check = [&](const auto& model, const auto&... options) {
    const auto alone = curve_fit(model, data.x, data.y, data.start, options...);
    CHECK(alone.converged());
    CHECK(alone.threads == 1);
    for (const int count : {2, 5}) {
      const auto shared = curve_fit(model, data.x, data.y, data.start, residua::Threads{count}, options...);
      CHECK(shared.parameters == alone.parameters);
      CHECK(shared.covariance() == alone.covariance());
#ifdef _OPENMP
      CHECK(shared.threads > 1);
#else
      CHECK(shared.threads == 1);
#endif
    }
  };
  check(decay);
  check(decay, residua::Huber{0.02});
  check(residua::numeric(decay));
}

}  // namespace fit::properties
