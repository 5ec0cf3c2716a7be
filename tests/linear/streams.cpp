#include <array>
#include <random>
#include <vector>

#include "readers/nist.hpp"
#include "residua/linear/linear_fit.hpp"
#include "residua/streams/accumulator.hpp"
#include "residua/streams/recursive_least_squares.hpp"
#include "support/catch.hpp"
#include "support/data.hpp"

namespace stream_tests {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using residua::Forgetting;
using residua::Index;
using residua::ResidualWeights;
using residua::Sigma;
using Accumulator = residua::LinearAccumulator<double>;
using Tracker = residua::RecursiveLeastSquares<double>;

/// Uniform noise of variance 1, cheap enough for 10^7 updates.
struct Noise {
  std::mt19937_64 generator{1};
  double operator()() { return (static_cast<double>(generator() >> 11U) * 0x1p-52 - 1) * std::sqrt(3.0); }
  MatrixXd operator()(Index rows, Index columns) {
    MatrixXd result(rows, columns);
    for (Index i = 0; i < result.size(); ++i) result(i) = (*this)();
    return result;
  }
};

void check_same(const residua::Fit<double>& fit, const residua::Fit<double>& expected) {
  REQUIRE(fit.converged());
  CHECK(fit.parameters.isApprox(expected.parameters, 1e-10));
  CHECK(fit.standard_errors().isApprox(expected.standard_errors(), 1e-10));
  CHECK_THAT(fit.correlation(0, 1), WithinAbs(expected.correlation(0, 1), 1e-10));
  CHECK_THAT(fit.chi_square, WithinRel(expected.chi_square, 1e-10));
  CHECK(fit.observations == expected.observations);
  CHECK(fit.degrees_of_freedom == expected.degrees_of_freedom);
  CHECK(fit.noise == expected.noise);
}

TEST_CASE("The accumulator fits the textbook line") {
  residua::LinearAccumulator<double, 2> line;
  for (const auto& [x, y] : {std::pair{1.0, 6}, {2.0, 5}, {3.0, 7}, {4.0, 10}}) CHECK(line.add({1, x}, y));
  const auto fit = line.fit();
  CHECK(fit.parameters.isApprox(Eigen::Vector2d(3.5, 1.4), 1e-14));
  CHECK_THAT(fit.chi_square, WithinRel(4.2, 1e-14));
  CHECK_THAT(fit.r_squared, WithinRel(0.7, 1e-14));
  CHECK_THAT(fit.standard_error(1), WithinRel(std::sqrt(2.1 / 5), 1e-14));
  line.clear();
  CHECK(line.fit().status == residua::Status::invalid_input);
}

TEST_CASE("Rows, blocks and merged parts give the fit of the whole") {
  Noise noise;
  const Index rows = 1200, block = GENERATE(3, 100, 400);
  const MatrixXd A = noise(rows, 5);
  const VectorXd b = A.rowwise().sum() + noise(rows, 1);
  const VectorXd sigma = noise(rows, 1).array() + 2;
  const VectorXd weights = (sigma.array() - 1).max(0);
  const auto check = [&](auto noise_of) {
    Accumulator by_row(5), by_block(5), merged(5);
    Tracker tracker(5);
    for (Index i = 0; i < rows; ++i) {
      by_row.add(A.row(i), b[i], noise_of(i, 1));
      tracker.update(A.row(i), b[i], noise_of(i, 1));
    }
    for (Index i = 0; i < rows; i += block) {
      Accumulator part(5);
      for (Accumulator* to : {&by_block, &part})
        to->add(A.middleRows(i, block), b.segment(i, block), noise_of(i, block));
      merged.merge(part);
    }
    const auto expected = residua::linear_fit(A, b, noise_of(0, rows));
    for (const Accumulator* accumulator : {&by_row, &by_block, &merged}) {
      check_same(accumulator->fit(), expected);
      CHECK_THAT(accumulator->fit().r_squared, WithinRel(expected.r_squared, 1e-10));
    }
    check_same(tracker.fit(), expected);
    CHECK(tracker.parameters().isApprox(expected.parameters, 1e-10));
    CHECK(merged.merge(merged));
    CHECK_THAT(merged.fit().chi_square, WithinRel(2 * expected.chi_square, 1e-10));
  };
  check([&](Index, Index) { return residua::OmitMissing{}; });
  check([&](Index first, Index count) { return Sigma{sigma.segment(first, count)}; });
  check([&](Index first, Index count) { return ResidualWeights{weights.segment(first, count)}; });
}

TEST_CASE("Streams with any number of columns give the fit of the whole") {
  Noise noise;
  const Index size = GENERATE(2, 6, 7, 8, 9, 14, 37);
  const MatrixXd A = noise(601, size);
  const VectorXd b = A.rowwise().sum() + noise(601, 1);
  Accumulator accumulator(size);
  Tracker tracker(size);
  accumulator.add(A, b);
  for (Index i = 0; i < A.rows(); ++i) tracker.update(A.row(i), b[i]);
  check_same(accumulator.fit(), residua::linear_fit(A, b));
  check_same(tracker.fit(), residua::linear_fit(A, b));
}

TEST_CASE("Streams reach the certified values of NIST's hardest linear problems") {
  const auto [name, tolerance] =
      GENERATE(std::pair{"Longley", 1e-10}, std::pair{"Wampler5", 1e-5}, std::pair{"Filip", 1e-6});
  const auto path = support::data_path(std::string("nist/linear/") + name + ".dat");
  if (!path) return;
  const auto file = readers::read_nist(*path);
  REQUIRE(file.error.empty());
  const MatrixXd A = file.contents.design();
  Accumulator accumulator(A.cols());
  Tracker tracker(A.cols());
  for (Index i = 0; i < A.rows(); ++i) {
    accumulator.add(A.row(i), file.contents.y[i]);
    tracker.update(A.row(i), file.contents.y[i]);
  }
  for (const auto& fit : {accumulator.fit(), tracker.fit()}) {
    CHECK((fit.parameters.array() / file.contents.parameters.array() - 1).abs().maxCoeff() < tolerance);
    CHECK((fit.standard_errors().array() / file.contents.standard_errors.array() - 1).abs().maxCoeff() < 5e-5);
  }
}

TEST_CASE("Streams keep their digits where the normal equations have none") {
  Accumulator accumulator(12);
  Tracker tracker(12);
  VectorXd powers = VectorXd::Ones(12);
  for (int i = 0; i < 5000; ++i) {
    for (Index j = 1; j < 12; ++j) powers[j] = powers[j - 1] * i / 5000;
    accumulator.add(powers, powers.sum());
    tracker.update(powers, powers.sum());
  }
  CHECK((accumulator.fit().parameters.array() - 1).abs().maxCoeff() < 1e-6);
  CHECK((tracker.parameters().array() - 1).abs().maxCoeff() < 1e-5);

  Tracker clock(2, Forgetting{0.99});
  for (int second = 0; second < 3000; ++second) clock.update({1, 1.7e9 + second}, second < 500 ? 0 : 2 * second);
  CHECK_THAT(clock.parameters()[1], WithinRel(2, 1e-6));
}

TEST_CASE("The units of a stream change its fit by those factors alone") {
  Noise noise;
  const MatrixXd A = noise(700, 3);
  const VectorXd b = A.rowwise().sum() + noise(700, 1);
  const auto expected = residua::linear_fit(A, b);
  const double unit = GENERATE(1e-200, 1e200);
  const Eigen::Array3d units(unit, unit * 1e-90, unit * 1e90);
  const MatrixXd scaled = A * units.matrix().asDiagonal();
  Accumulator first(3), second(3);
  Tracker tracker(3);
  for (Index i = 0; i < 700; ++i) {
    (i < 20 ? first : second).add(scaled.row(i), b[i] * unit);
    tracker.update(scaled.row(i), b[i] * unit);
  }
  first.merge(second);
  for (const auto& fit : {first.fit(), tracker.fit()}) {
    CHECK((fit.parameters.array() * (units / unit)).isApprox(expected.parameters.array(), 1e-12));
    CHECK((fit.standard_errors().array() * (units / unit)).isApprox(expected.standard_errors().array(), 1e-12));
  }
}

TEST_CASE("An accumulator with too few or dependent rows gives the answer of least norm") {
  Accumulator accumulator(3);
  accumulator.add({1, 2, 2}, 9);
  CHECK(accumulator.fit().parameters.isApprox(Eigen::Vector3d(1, 2, 2), 1e-14));
  CHECK(accumulator.fit().rank() == 1);
  accumulator.clear();
  Noise noise;
  for (int i = 0; i < 1000000; ++i) {
    const double u = noise(), v = noise();
    accumulator.add({u, 3 * u, v}, 10 * u + v);
  }
  const auto fit = accumulator.fit();
  CHECK(fit.rank() == 2);
  CHECK(fit.parameters.isApprox(Eigen::Vector3d(1, 3, 1), 1e-11));
  CHECK(std::isinf(fit.standard_error(0)));
  CHECK(std::isfinite(fit.standard_error(2)));
}

TEST_CASE("A stream refuses a bad row with its cause and keeps its state") {
  Noise noise;
  MatrixXd A = noise(900, 2);
  const VectorXd b = noise(900, 1);
  const double missing = std::nan("");
  Accumulator accumulator(2), other(2);
  Tracker tracker(2, Forgetting{0.9});
  accumulator.add(A.middleRows(0, 50), b.segment(0, 50));
  for (Index i = 0; i < 50; ++i) tracker.update(A.row(i), b[i]);
  const auto before = accumulator.fit(), tracked = tracker.fit();

  const auto refuse = [&](const char* cause, const std::vector<double>& row, double y, const auto&... options) {
    CHECK_THAT(accumulator.add(row, y, options...).message(), ContainsSubstring(cause));
    CHECK_THAT(tracker.update(row, y, options...).message(), ContainsSubstring(cause));
  };
  refuse("not finite in column 1", {1, missing}, 1);
  refuse("y of row 0", {1, 2}, HUGE_VAL);
  refuse("3 entries for 2", {1, 2, 3}, 1);
  refuse("negative", {1, 2}, 1, ResidualWeights{-1});
  refuse("overflows", {1, 1e300}, 1, ResidualWeights{1e10});
  refuse("cannot be mixed", {1, 2}, 1, Sigma{1});
  CHECK(tracker.refusals() == 6);
  A(800, 1) = missing;
  CHECK(accumulator.add(A, b).bad_index() == 800);
  CHECK(accumulator.add(A.middleRows(790, 20), b.segment(790, 20)).bad_index() == 10);
  CHECK_THAT(accumulator.add(A, b.segment(0, 3)).message(), ContainsSubstring("900 rows"));
  CHECK_THAT(other.add({1, 2}, 1, Sigma{0}).message(), ContainsSubstring("positive"));
  CHECK(other.add({1, 2}, 1, Sigma{2}));
  CHECK_FALSE(accumulator.merge(other));
  CHECK_FALSE(accumulator.merge(Accumulator(3)));
  check_same(accumulator.fit(), before);
  check_same(tracker.fit(), tracked);

  CHECK(accumulator.add(A, b, residua::OmitMissing{}));
  CHECK(accumulator.add({missing, 1}, 1, ResidualWeights{0}));
  CHECK(accumulator.observations() == 50 + 899);

  CHECK_THAT(Accumulator(-1).fit().message(), ContainsSubstring("at least 1"));
  CHECK_THAT(Tracker(0).fit().message(), ContainsSubstring("at least 1"));
  CHECK_THAT(Tracker(1, Forgetting{1.5}).update({1}, 1).message(), ContainsSubstring("factor"));
}

TEST_CASE("Recursive least squares is the fit of the rows weighted by their age") {
  Noise noise;
  const double factor = GENERATE(0.5, 0.9, 0.995);
  MatrixXd A = noise(300, 4);
  A.block(280, 1, 8, 2).setZero();
  const VectorXd b = A.rowwise().sum() + noise(300, 1);
  Tracker tracker(4, Forgetting{factor});
  VectorXd weights = VectorXd::Zero(300);
  for (Index i = 0; i < 300; ++i) {
    const double error = b[i] - A.row(i).dot(tracker.parameters());
    CHECK_THAT(tracker.update(A.row(i), b[i]).error, WithinAbs(error, 1e-12));
    weights *= std::sqrt(factor);
    weights[i] = 1;
    if (i % 8 != 3) continue;
    CHECK(tracker.parameters().isApprox(residua::linear_fit(A, b, ResidualWeights{weights}).parameters, 1e-9));
  }
}

TEST_CASE("Recursive least squares holds its estimate while the input says little, and then tracks again") {
  const int shape = GENERATE(range(0, 7));
  const double deviation = GENERATE(0.0, 0.01);
  CAPTURE(shape, deviation);
  Noise noise;
  const auto lively = [&](int, int) { return noise(); };
  const auto dull = [&](int t, int j) {
    const double wave = std::sin(0.3 * (t - j));
    return std::array{0.0,
                      1e-9 * noise(),
                      0.1 * (j + 1),
                      j % 2 * noise(),
                      (1 - j % 2) * noise(),
                      wave,
                      std::pow(0.995, t) * noise()}[static_cast<std::size_t>(shape)];
  };
  Tracker tracker(4, Forgetting{0.98});
  const auto worst_miss = [&](int count, const Eigen::Vector4d& truth, auto input) {
    double worst = 0;
    for (int t = 0; t < count; ++t) {
      const Eigen::Vector4d x(input(t, 0), input(t, 1), input(t, 2), input(t, 3));
      tracker.update(x, x.dot(truth) + deviation * noise());
      worst = std::max((tracker.parameters() - truth).norm(), worst);
    }
    return worst;
  };
  const Eigen::Vector4d early(1, -2, 3, 0.5), late(-1, 0, 2, 4);
  worst_miss(500, early, lively);
  // A fading input passes through every strength, so the error may reach 100 times its least.
  CHECK(worst_miss(100000, early, dull) < (shape == 6 ? 60 : 6) * deviation + 1e-8);
  CHECK(tracker.fit().standard_errors().allFinite());
  worst_miss(1200, late, lively);
  CHECK((tracker.parameters() - late).norm() < deviation + 1e-8);
  CHECK(tracker.refusals() == 0);
}

TEST_CASE("The rounding of a lone tone excites no further direction") {
  Noise noise;
  Tracker tracker(4, Forgetting{0.99});
  for (int t = 0; t < 300000; ++t) {
    const auto wave = [&](int delay) { return std::sin(12.3 * (t - delay)); };
    tracker.update({wave(0), wave(1), wave(2), wave(3)}, wave(0) - 2 * wave(1) + 0.01 * noise());
  }
  CHECK(tracker.parameters().isApprox(Eigen::Vector4d(1, -2, 0, 0), 0.02));
  CHECK(tracker.fit().rank() == 2);

  residua::RecursiveLeastSquares<float> long_filter(32, Forgetting{0.99});
  Eigen::VectorXf recent(32);
  for (int t = 0; t < 6000; ++t) {
    for (int j = 0; j < 32; ++j) recent[j] = static_cast<float>(std::sin(0.1 * (t - j)));
    long_filter.update(recent, recent[0] + 0.01 * noise());
  }
  CHECK(long_filter.parameters().tail(30).isZero(0));
}

TEST_CASE("The fit of a stream takes bounds, and knows the noise of one observation") {
  Noise noise;
  const MatrixXd A = noise(300, 3);
  const VectorXd b = A * Eigen::Vector3d(1, -1, 2) + noise(300, 1);
  const residua::Bounds positive{{0, 0, 0}, {}};
  Accumulator accumulator(3);
  accumulator.add(A, b, Sigma{0.5});
  const auto fit = accumulator.fit(positive), expected = residua::linear_fit(A, b, Sigma{0.5}, positive);
  CHECK(fit.at_lower_bound(1));
  CHECK(fit.parameters.isApprox(expected.parameters, 1e-12));
  CHECK_THAT(fit.chi_square, WithinRel(expected.chi_square, 1e-10));
  CHECK_THAT(fit.scatter.of_observation, WithinRel(0.5, 1e-14));
  accumulator.add({1, 1, 1}, 2, Sigma{0.6});
  CHECK(std::isnan(accumulator.fit().scatter.of_observation));
}

TEST_CASE("Recursive least squares follows a signal that has become faint, and gets over a spike") {
  Noise noise;
  Tracker tracker(3, Forgetting{0.95});
  const auto follow = [&](double level, const Eigen::Vector3d& truth) {
    for (int t = 0; t < 8000; ++t) {
      const Eigen::Vector3d x = level * Eigen::Vector3d(noise(), noise(), noise());
      tracker.update(x, x.dot(truth) + 0.01 * level * noise());
    }
    CHECK((tracker.parameters() - truth).norm() < 0.01);
  };
  follow(1, {1, 2, 3});
  follow(1e-8, {3, -1, 0});
  tracker.update({1, 1, 1}, 50);
  follow(1e-8, {0, 4, 1});
}

TEST_CASE("Streams of floats stay accurate over ten million rows") {
  Noise noise;
  residua::RecursiveLeastSquares<float, 3> tracker(Forgetting{0.999});
  residua::LinearAccumulator<float, 3> accumulator;
  const Eigen::Vector3f truth(1, -2, 0.5F);
  float worst = 0, u = 0, v = 0, w = 0;
  for (int t = 0; t < 10000000; ++t) {
    w = std::exchange(v, std::exchange(u, static_cast<float>(0.9 * u + 0.3 * noise())));
    const int phase = t / 1000000 % 5;  // 1 is silent, and 3 has one direction only
    const std::array x = phase == 1   ? std::array<float, 3>{}
                         : phase == 3 ? std::array{u, 0.3F * u, 0.7F * u}
                                      : std::array{u, v, w};
    const float y = x[0] - 2 * x[1] + 0.5F * x[2] + static_cast<float>(0.01 * noise());
    tracker.update(x, y);
    accumulator.add(x, y);
    if (t > 2000 && t % 64 == 0) worst = std::max((tracker.parameters() - truth).norm(), worst);
  }
  CHECK(worst < 0.1F);
  CHECK((tracker.parameters() - truth).norm() < 0.005F);
  const auto fit = accumulator.fit();
  CHECK(fit.observations == 10000000);
  CHECK(((fit.parameters - truth).array().abs() < 4 * fit.standard_errors().array()).all());
  CHECK_THAT(fit.chi_square, WithinRel(1000.0F, 0.002F));
}

}  // namespace stream_tests
