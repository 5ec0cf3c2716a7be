#include <random>
#include <residua/residua.hpp>

#include "support/catch.hpp"

namespace vector_fit_tests {

using Eigen::Isometry3d;
using Eigen::Vector2d;
using Eigen::Vector3d;
using residua::vector_fit;

/// Points around (1, 2, 3), whose best centre is their mean.
std::vector<Vector3d> cloud(int count, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<double> noise;
  std::vector<Vector3d> points;
  points.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) points.push_back({1 + noise(random), 2 + noise(random), 3 + noise(random)});
  return points;
}

Vector3d mean_of(const std::vector<Vector3d>& points, const auto& weight) {
  Vector3d sum = Vector3d::Zero();
  double total = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (weight(i) == 0) continue;
    sum += weight(i) * points[i];
    total += weight(i);
  }
  return sum / total;
}
Vector3d mean_of(const std::vector<Vector3d>& points) {
  return mean_of(points, [](std::size_t) { return 1.0; });
}

const auto offset = [](const auto& point, const auto& centre) { return (centre - point).eval(); };

TEST_CASE("Each observation keeps its own sigma, for any number of them", "[geometry]") {
  const int count = GENERATE(1, 3, 80, 81, 163, 5001);
  const auto points = cloud(count);
  const Eigen::ArrayXd sigma = Eigen::ArrayXd::LinSpaced(count, 0.5, 3);
  const auto fit = vector_fit(offset, points, {0, 0, 0}, residua::Sigma{sigma}, residua::Threads{2});
  REQUIRE(fit.converged());
  CHECK(fit.parameters.isApprox(mean_of(points, [&](std::size_t i) { return std::pow(sigma.data()[i], -2); }), 1e-9));
  CHECK_THAT(fit.standard_error(2), WithinRel(1 / sigma.inverse().matrix().norm(), 1e-12));
  CHECK(fit.degrees_of_freedom == 3 * count - 3);
  CHECK(fit.lanes == residua::lane_count<double>);
}

TEST_CASE("A noise matrix is that of one observation", "[geometry]") {
  const auto points = cloud(91);
  const Eigen::Matrix3d covariance{{4, 1, -1}, {1, 2, 0.5}, {-1, 0.5, 3}};
  const Eigen::Matrix3d information = covariance.inverse();
  for (const auto& fit : {vector_fit(offset, points, {0, 0, 0}, residua::NoiseCovariance{covariance}),
                          vector_fit(offset, points, {0, 0, 0}, residua::Information{information})}) {
    CHECK(fit.parameters.isApprox(mean_of(points), 1e-12));
    CHECK(fit.covariance().isApprox(covariance / 91, 1e-12));
    CHECK(fit.noise == residua::NoiseKind::correlated);
  }
  const Eigen::Matrix3d negative = -information;
  CHECK_THAT(vector_fit(offset, points, {0, 0, 0}, residua::Information{negative}).message(),
             ContainsSubstring("3 by 3"));
}

TEST_CASE("A loss judges the length of an observation's residuals", "[geometry]") {
  auto points = cloud(GENERATE(13, 205));
  for (std::size_t i = 0; i < points.size(); i += 4) points[i] += Vector3d{30, 0, -5};
  const auto fit = vector_fit(offset, points, {0, 0, 0}, residua::Cauchy{2});
  REQUIRE(fit.converged());
  const auto squares = [&](std::size_t i) { return (points[i] - fit.parameters).squaredNorm(); };
  double cost = 0, chi_square = 0;
  for (std::size_t i = 0; i < points.size(); ++i) {
    cost += 2 * std::log1p(squares(i) / 4);
    chi_square += squares(i);
  }
  CHECK(fit.parameters.isApprox(mean_of(points, [&](std::size_t i) { return 1 / (4 + squares(i)); }), 1e-7));
  CHECK_THAT(fit.cost, WithinRel(cost, 1e-12));
  CHECK_THAT(fit.chi_square, WithinRel(chi_square, 1e-9));
}

TEST_CASE("The scale of a loss is estimated from the lengths, even where some residuals always vanish", "[geometry]") {
  auto points = cloud(3000);
  const double expected = residua::Cauchy::tuning * std::sqrt(3);
  CHECK_THAT(vector_fit(offset, points, {0, 0, 0}, residua::Cauchy{}).loss_scale, WithinRel(expected, 0.04));
  for (Vector3d& point : points) point.tail<2>().setZero();
  // The medians of chi with one degree of freedom and with three.
  CHECK_THAT(vector_fit(offset, points, {0, 0, 0}, residua::Cauchy{}).loss_scale,
             WithinRel(expected * 0.6745 / 1.5382, 0.06));
}

TEST_CASE("The errors of a robust fit match the scatter of its answers", "[geometry]") {
  const bool is_stated = GENERATE(false, true);
  double squares = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    const auto points = cloud(100, seed);
    const auto fit = is_stated ? vector_fit(offset, points, {0, 0, 0}, residua::Cauchy{1.5}, residua::Sigma{1})
                               : vector_fit(offset, points, {0, 0, 0}, residua::Cauchy{});
    squares += (fit.parameters - Vector3d{1, 2, 3}).cwiseQuotient(fit.standard_errors()).squaredNorm();
  }
  CHECK_THAT(squares / 900, WithinAbs(1, 0.15));
}

TEST_CASE("Bad data are refused by the observation's index, or left out on request", "[geometry]") {
  auto points = cloud(300);
  std::vector<double> sigma(300, 1.0);
  sigma[170] = -1;
  CHECK(vector_fit(offset, points, {0, 0, 0}, residua::Sigma{sigma}).bad_index() == 170);
  sigma.pop_back();
  CHECK_THAT(vector_fit(offset, points, {0, 0, 0}, residua::Sigma{sigma}).message(),
             ContainsSubstring("299 entries for 300"));
  CHECK_THAT(vector_fit(offset, std::vector<Vector3d>(), {0, 0, 0}).message(), ContainsSubstring("no observations"));
  points[290][1] = std::nan("");
  CHECK(vector_fit(offset, points, {0, 0, 0}).bad_index() == 290);
  const auto fit = vector_fit(offset, points, {0, 0, 0}, residua::OmitMissing{});
  CHECK(fit.parameters.isApprox(mean_of(points, [](std::size_t i) { return i == 290 ? 0.0 : 1.0; }), 1e-12));
  CHECK(fit.observations == 3 * 299);
}

TEST_CASE("A functor may branch, or fail", "[geometry]") {
  auto points = cloud(160);
  const auto branching = [](const auto& point, const auto& c) {
    using Residuals = std::array<std::remove_cvref_t<decltype(c[0])>, 2>;
    if (point[0] > 50) return std::optional<Residuals>();
    return std::optional(point[0] < 1 ? Residuals{c[0] - point[0], c[2] - 7} : Residuals{c[2] - 7, c[1] - point[1]});
  };
  const auto fit = vector_fit(branching, points, {0, 0, 0});
  CHECK_THAT(fit.parameters[0],
             WithinRel(mean_of(points, [&](std::size_t i) { return points[i][0] < 1 ? 1. : 0.; })[0], 1e-10));
  CHECK_THAT(fit.parameters[1],
             WithinRel(mean_of(points, [&](std::size_t i) { return points[i][0] < 1 ? 0. : 1.; })[1], 1e-10));
  points[101][0] = 60;
  CHECK(vector_fit(branching, points, {0, 0, 0}).bad_index() == 101);
}

TEST_CASE("Records and functors of plain numbers run one at a time", "[geometry]") {
  struct Record {
    Vector3d point;
  };
  const auto points = cloud(100);
  std::vector<Record> records;
  records.reserve(points.size());
  for (const Vector3d& point : points) records.push_back({point});
  const auto by_duals =
      vector_fit([](const Record& r, const auto& c) { return offset(r.point, c); }, records, {0, 0, 0});
  const auto plain = vector_fit([](const Vector3d& x, const Vector3d& c) { return offset(x, c); }, points, {0, 0, 0});
  CHECK(by_duals.derivatives == residua::Derivatives::dual_numbers);
  CHECK(plain.derivatives == residua::Derivatives::finite_differences);
  CHECK(by_duals.parameters.isApprox(mean_of(points), 1e-12));
  CHECK(plain.parameters.isApprox(mean_of(points), 1e-8));
}

TEST_CASE("A plane through points has the normal along which they vary least", "[geometry]") {
  // The corners of a box, which is thinnest along its own first axis.
  const Eigen::Quaterniond frame = residua::exp_rotation(Vector3d{0.3, 2, -1});
  Eigen::Matrix<double, 8, 3> corners;
  for (int k = 0; k < 8; ++k)
    corners.row(k) = frame * Vector3d{k % 2 == 0 ? 4.9 : 5.1, k % 4 < 2 ? -1. : 1., k < 4 ? -2. : 2.};
  const auto distance = [](const auto& point, const auto& plane) {
    return std::get<0>(plane).dot(point) - std::get<1>(plane);
  };
  const auto fit = vector_fit(distance, corners, std::tuple{residua::UnitVector{0.0, 0.0, -3.0}, 0.0});
  REQUIRE(fit.converged());
  const auto& [normal, height] = fit.parameters;
  CHECK((normal * height).isApprox(frame * Vector3d{5, 0, 0}, 1e-7));
  CHECK_THAT(fit.chi_square, WithinRel(0.08, 1e-10));
}

TEST_CASE("A pose comes back from its projections", "[geometry]") {
  const auto reprojection = [](const auto& point, const auto& pixel, const auto& pose) {
    return ((pose * point).hnormalized() - pixel).eval();
  };
  const Isometry3d truth = Eigen::Translation3d(0.3, -0.2, 12) * residua::exp_rotation(Vector3d{0.4, -2.9, 0.2});
  const auto points = cloud(GENERATE(6, 2001));
  std::vector<Vector2d> pixels;
  pixels.reserve(points.size());
  for (const Vector3d& point : points) pixels.emplace_back((truth * point).hnormalized());
  Isometry3d start = Eigen::Translation3d(1, 1, 2) * truth * residua::exp_rotation(Vector3d{0.2, 0.2, -0.3});
  start.linear() = (start.linear() * 1000).array().round() / 1000;
  const auto fit = vector_fit(reprojection, std::tie(points, pixels), start);
  CHECK(fit.converged());
  CHECK(fit.parameters.isApprox(truth, 1e-12));

  const auto refusal = [&](double factor) {
    Isometry3d scaled = start;
    scaled.linear() *= factor;
    return vector_fit(reprojection, std::tie(points, pixels), scaled).message();
  };
  CHECK_THAT(refusal(2), ContainsSubstring("not a rotation"));
  CHECK_THAT(refusal(-1), ContainsSubstring("reflection"));
  pixels.pop_back();
  CHECK_THAT(refusal(1), ContainsSubstring("and another"));
}

TEST_CASE("Many parameters, counted at run time, take several passes", "[geometry]") {
  const auto harmonics = [](auto x, auto y, const auto& p) {
    std::array<decltype(x), 2> residuals{-y, -2 * y};
    for (int j = 0; j < 10; ++j) residuals.data()[j % 2] += p[j] * cos((j / 2) * x);
    return residuals;
  };
  const Eigen::ArrayXd x = Eigen::ArrayXd::LinSpaced(70, 0, 3);
  const Eigen::ArrayXd y = 1 + 3 * cos(4 * x);
  const auto fit = vector_fit(harmonics, std::tie(x, y), Eigen::VectorXd::Zero(10));
  CHECK(fit.parameters.isApprox(Eigen::VectorXd{{1, 2, 0, 0, 0, 0, 0, 0, 3, 6}}, 1e-12));
}

}  // namespace vector_fit_tests
