// How a fit ends when a parameter degenerates: each row of the table in docs/statuses.md, with its advice followed.

#include <functional>
#include <random>

#include "fit/samples.hpp"

namespace fit::endings {

using Eigen::VectorXd;
using residua::Bounds, residua::curve_fit, residua::Fixed, residua::Status;
using samples::list;
using Fit = residua::Fit<double>;

constexpr double open = HUGE_VAL;

/// All the models in one type, so that they are compiled once. In each, p[1] is the parameter that degenerates.
struct Model {
  enum Family { redundant, two_lines, hinge, saturation, bump, step, jump, root, shared_root, peak };
  Family family;

  template <class T, class Parameters>
  T operator()(T x, const Parameters& p) const {
    const auto lorentzian = [](const T& u) { return 1 / (1 + u * u); };
    switch (family) {
      case redundant:
        return p[0] + (p[1] + p[2]) * x;
      case two_lines:
        return p[0] + p[2] * lorentzian((x - 7) / p[1]) + p[3] * lorentzian((x - 3) / p[4]);
      case hinge:
        return p[0] + (x < p[1] ? p[2] : p[3]) * (x - p[1]);
      case saturation:  // It can bend only downward, and becomes a line as p[1] and p[2] grow together.
        return p[0] + p[2] * x / (p[1] * p[1] + x);
      case bump:
        return p[0] + p[2] * x + exp(-(x - p[1]) * (x - p[1]));
      case step:
        return x < p[1] ? p[0] : p[2];
      case jump:
        return x < p[1] ? p[0] : p[0] + 10 + p[2] * (x - p[1]);
      case root:
        return p[0] + p[2] * sqrt(x - p[1]);
      case shared_root:
        return p[0] + sqrt(p[2] * (x + 1) - p[1]);
      default:
        return p[1] + p[0] * exp(-(x - p[2]) * (x - p[2]) / (p[3] * p[3]));
    }
  }
};

/// A model with data on x = 0, 0.25, ..., 10. A ripple stands for noise.
struct Case {
  Case(Model::Family family, const std::function<double(double)>& curve, std::initializer_list<double> its_start)
      : model{family},
        y(x.unaryExpr([&](double at) { return curve(at) + 0.02 * sin(112 * at * at); })),
        start(list(its_start)) {}

  Model model;
  VectorXd x = VectorXd::LinSpaced(41, 0, 10);
  VectorXd y;
  VectorXd start;

  /// Fits by dual numbers, with p[1] called "culprit". Finite differences must come to the same ending.
  [[nodiscard]] Fit fit(const Bounds& bounds = {}) const {
    residua::Names names{"a", "culprit", "c", "d", "e"};
    names.names.resize(static_cast<std::size_t>(start.size()));
    Fit exact = curve_fit(model, x, y, start, bounds, names);
    const Fit rough = curve_fit(residua::numeric(model), x, y, start, bounds, names);
    CAPTURE(exact, rough);
    CHECK(rough.status == exact.status);
    CHECK(rough.has_standard_errors() == exact.has_standard_errors());
    CHECK_THAT(rough.chi_square, WithinRel(exact.chi_square, 1e-4));
    // Nobody wrote these derivatives, so they are not to blame.
    CHECK_FALSE((exact.message() + rough.message()).contains("derivative"));
    return exact;
  }

  /// Follows the advice to fix the parameter that a fit names.
  [[nodiscard]] Fit with_culprit_fixed(const Fit& first) const {
    return curve_fit(model, x, y, first.parameters, Fixed{first.cause.parameter()});
  }
};

/// The textbook's straight line through the data.
struct Line {
  explicit Line(const Case& data) {
    const auto count = static_cast<double>(data.x.size());
    const VectorXd centred = data.x.array() - data.x.mean();
    slope = centred.dot(data.y) / centred.squaredNorm();
    intercept = data.y.mean() - slope * data.x.mean();
    chi_square = (data.y.array() - intercept - slope * data.x.array()).square().sum();
    slope_error = sqrt(chi_square / (count - 2)) / centred.norm();
    intercept_error = slope_error * sqrt(data.x.squaredNorm() / count);
  }

  double slope, intercept, chi_square, slope_error, intercept_error;
};

bool mentions(const Fit& fit, const char* words) { return fit.message().contains(words); }

void check_no_errors(const Fit& fit) {
  CHECK_FALSE(fit.has_standard_errors());
  CHECK_FALSE(fit.standard_errors().array().isFinite().any());
}

TEST_CASE("A redundant parameter costs only its own error, and keeps its start", "[fit][endings]") {
  const Case data(Model::redundant, [](double x) { return 1 + 2 * x; }, {0, 5, 1});
  const Fit fit = data.fit();
  CAPTURE(fit);
  CHECK(fit.converged());
  CHECK((fit.undetermined(1) && fit.undetermined(2)));
  CHECK_THAT(fit.parameters[1] - fit.parameters[2], WithinRel(4.0, 1e-5));
  CHECK_THAT(fit.standard_error(0), WithinRel(Line(data).intercept_error, 1e-6));
}

/// Bounds that keep the heights of two lines positive, and their widths plausible.
const Bounds real_lines{{-open, 0.1, 0, 0, 0.1}, {open, 1, open, open, 1}};

TEST_CASE("The width of an absent line costs only its own error", "[fit][endings]") {
  // The data dip where the second line would be.
  const auto curve = [](double x) { return 1 + 5 / (1 + 4 * (x - 3) * (x - 3)) - 0.05 * exp(-(x - 7) * (x - 7)); };
  const Case data(Model::two_lines, curve, {0.5, 0.5, 1, 4, 0.6});
  const Fit fit = data.fit(real_lines);
  const Fit one_line = curve_fit(data.model, data.x, data.y, list({0.5, 0.5, 0, 4, 0.6}), Fixed{1, 2});
  CAPTURE(fit, one_line);
  CHECK(fit.converged());
  CHECK(fit.at_lower_bound(2));
  CHECK(fit.undetermined(1));
  for (const int j : {0, 3, 4}) CHECK_THAT(fit.standard_error(j), WithinRel(one_line.standard_error(j), 1e-4));
}

TEST_CASE("A breakpoint on a measured x is a minimum, with its uncertainty in the other errors", "[fit][endings]") {
  // The point at the corner is so low that the cost rises to both sides of it.
  const Case data(Model::hinge, [](double x) { return 1 + std::abs(x - 5) - (x == 5 ? 0.2 : 0); }, {2, 4.1, -0.5, 2});
  const Fit fit = data.fit();
  Eigen::MatrixXd design(41, 3);
  design << VectorXd::Ones(41), (data.x.array() - 5).min(0), (data.x.array() - 5).max(0);
  const auto known_corner = residua::linear_fit(design, data.y);
  CAPTURE(fit, known_corner);
  CHECK(fit.converged());
  CHECK_THAT(fit.parameters[1], WithinAbs(5, 1e-6));
  CHECK_THAT(fit.chi_square, WithinRel(known_corner.chi_square, 1e-6));
  CHECK(std::isfinite(fit.standard_error(1)));
  CHECK(fit.standard_error(2) > 1.2 * known_corner.standard_error(1));
}

TEST_CASE("A parameter that runs to infinity ends the fit early, with the errors of the limit", "[fit][endings]") {
  const Case data(Model::saturation, [](double x) { return 1 + 0.5 * x + 0.002 * x * x; }, {0.5, 3, 5});
  const Line line(data);
  const Fit fit = data.fit();
  CAPTURE(fit);
  CHECK(fit.status == Status::flat);
  CHECK(mentions(fit, "runs to infinity"));
  CHECK(fit.iterations < 500);  // of a budget of 5000
  CHECK(fit.has_standard_errors());
  CHECK((fit.undetermined(1) && fit.undetermined(2)));
  CHECK_THAT(fit.chi_square, WithinRel(line.chi_square, 1e-4));
  CHECK_THAT(fit.standard_error(0), WithinRel(line.intercept_error, 1e-3));
  CHECK(data.with_culprit_fixed(fit).converged());

  SECTION("what the limit determines has its error too") {
    const auto slope = residua::propagate(fit, [](const auto& p) { return p[2] / (p[1] * p[1]); });
    CHECK_THAT(slope.value, WithinRel(line.slope, 1e-4));
    CHECK_THAT(slope.error, WithinRel(line.slope_error, 1e-3));
    CHECK_THAT(residua::confidence_band(fit, data.model, 5.0).error, WithinRel(sqrt(line.chi_square / 39 / 41), 1e-3));
  }
  SECTION("a loss whose scale is estimated does not hold the fit up") {
    const Fit robust = curve_fit(data.model, data.x, data.y, data.start, residua::Huber{});
    CHECK(robust.status == Status::flat);
    CHECK(robust.iterations < 1000);
  }
  SECTION("a profile shows how far back the data allow it") {
    const auto interval = residua::profile_interval(fit, 2, data.model, data.x, data.y);
    CAPTURE(interval);
    CHECK(interval.lower_limit == residua::Limit::data);
    CHECK(interval.upper_limit == residua::Limit::open);
  }
}

TEST_CASE("A parameter that does nothing here is moved to where it helps", "[fit][endings]") {
  const auto with_bump = [](double x) { return 1 + 0.1 * x + exp(-(x - 6.1) * (x - 6.1)); };
  const auto with_corner = [](double x) { return 1 + std::abs(x - 6.1); };
  for (const Case& data :
       {Case(Model::bump, with_bump, {0, 100, 1}), Case(Model::hinge, with_corner, {1, -50, 1, 1})}) {
    const Fit fit = data.fit();
    CAPTURE(fit);
    CHECK(fit.converged());
    CHECK_THAT(fit.parameters[1], WithinAbs(6.1, 0.05));
  }
}

TEST_CASE("A parameter that does nothing here and helps nowhere makes the fit flat", "[fit][endings]") {
  // The data have a dip at each end, so that not even the tail of a bump improves the line.
  const Case data(Model::bump, [](double x) { return 1 + 0.1 * x - (x == 0 || x == 10 ? 0.2 : 0); }, {0, 100, 1});
  const Fit fit = data.fit();
  CAPTURE(fit);
  CHECK_THAT(fit.message(), StartsWith("flat: the model does not respond to culprit"));
  check_no_errors(fit);
  CHECK_THAT(data.with_culprit_fixed(fit).standard_error(0), WithinRel(Line(data).intercept_error, 1e-6));
}

TEST_CASE("A parameter that acts only through a branch makes the fit flat", "[fit][endings]") {
  const Case data(Model::step, [](double x) { return x < 3.9 ? 1 : 3; }, {1, 5.1, 3});
  const Fit fit = data.fit();
  CAPTURE(fit);
  CHECK_THAT(fit.message(), StartsWith("flat: the model depends on culprit, but has no slope in it"));
  check_no_errors(fit);
  const Fit fixed = data.with_culprit_fixed(fit);
  CHECK(fixed.converged());
  CHECK_THAT(fixed.parameters[0], WithinRel(data.y.head(16).mean(), 1e-9));
}

TEST_CASE("A parameter at a jump stalls the fit, which converges once it is fixed", "[fit][endings]") {
  // The ramp would begin at x = 3, but the jump cannot be before x = 5.
  const Case data(Model::jump, [](double x) { return x < 5.1 ? 1 : 11 + (x - 3); }, {1, 5.2, 1});
  const Fit fit = data.fit();
  CAPTURE(fit);
  CHECK_THAT(fit.message(), StartsWith("stalled: the cost jumps at this value of culprit"));
  check_no_errors(fit);
  const Fit fixed = data.with_culprit_fixed(fit);
  CHECK(fixed.converged());
  CHECK_THAT(fixed.chi_square, WithinRel(fit.chi_square, 1e-6));  // The others had been finished.
}

TEST_CASE("A parameter at the edge of the domain stalls the fit, which names the bound to give", "[fit][endings]") {
  const Case data(Model::root, [](double x) { return x == 0 ? -1 : 1 + sqrt(x); }, {0, -1, 1});
  const Fit fit = data.fit();
  CAPTURE(fit);
  CHECK_THAT(fit.message(),
             StartsWith("stalled: the cost is not defined just above this value of culprit; give it an upper bound"));
  check_no_errors(fit);
  Eigen::MatrixXd design(41, 2);
  design << VectorXd::Ones(41), data.x.cwiseSqrt();
  for (const double edge : {0.0, fit.parameters[1]}) {
    const Fit bounded = data.fit(Bounds{{}, {open, edge, open}});
    CAPTURE(bounded);
    CHECK(bounded.converged());
    CHECK_THAT(bounded.chi_square, WithinRel(residua::linear_fit(design, data.y).chi_square, 1e-4));
  }
}

TEST_CASE("No bound is advised for an edge that two parameters share", "[fit][endings]") {
  const Case data(Model::shared_root, [](double x) { return x == 0 ? -1 : 1 + sqrt(x); }, {0, 0.2, 1});
  const Fit fit = data.fit();
  CAPTURE(fit);
  CHECK(fit.status == Status::stalled);
  CHECK(mentions(fit, "shares with other parameters; rewrite the model"));
}

TEST_CASE("Empty bins put the background of any model on zero", "[fit][endings]") {
  const Model model{Model::peak};
  const VectorXd x = VectorXd::LinSpaced(16, 0, 15), start = list({25, 1, 6.5, 3});
  const VectorXd counts = list({0, 0, 0, 0, 1, 6, 19, 33, 27, 11, 2, 0, 0, 0, 0, 0});
  const Fit fit = curve_fit(model, x, counts, start, residua::Poisson{});
  CAPTURE(fit);
  CHECK(fit.converged());
  CHECK(fit.at_lower_bound(1));
  // With no background, the most likely centre of a Gaussian is the mean of the events.
  CHECK_THAT(fit.parameters[2], WithinRel(x.dot(counts) / counts.sum(), 1e-6));
}

TEST_CASE("A background that empty bins pull well below zero is left to the user to bound", "[fit][endings]") {
  const Model model{Model::peak};
  const VectorXd x = VectorXd::LinSpaced(9, -4, 4), start = list({100, 1, 0.1, 3});
  const VectorXd counts = list({0, 41, 93, 148, 171, 139, 101, 37, 0});
  const Fit fit = curve_fit(model, x, counts, start, residua::Poisson{});
  CAPTURE(fit);
  CHECK(fit.status == Status::stalled);
  CHECK(mentions(fit, "give p[1] a lower bound of 0"));
  CHECK(curve_fit(model, x, counts, start, residua::Poisson{}, Bounds{{-open, 0, -open, -open}, {}}).converged());
}

TEST_CASE("Counts that stall for another reason do not blame empty bins", "[fit][endings]") {
  // The ramp would begin at x = -7, but the jump cannot be before x = -5.
  const VectorXd x = VectorXd::LinSpaced(41, -10, 10), start = list({100, -4.8, 10});
  const VectorXd counts = x.unaryExpr([](double at) { return at < -4.9 ? 100 : 110 + 10 * (at + 7); });
  const Fit fit = curve_fit(Model{Model::jump}, x, counts, start, residua::Poisson{});
  CAPTURE(fit);
  CHECK_THAT(fit.message(), !ContainsSubstring("empty bins"));
  CHECK(fit.parameters[1] < 0);
}

/// The residuals of a line, with the wrong sign in the derivative by its slope.
struct MistakenLine {
  const Case* data;

  VectorXd operator()(const VectorXd& p) const { return p[0] + p[1] * data->x.array() - data->y.array(); }
  [[nodiscard]] Eigen::MatrixXd jacobian(const VectorXd& /*p*/) const {
    return (Eigen::MatrixXd(41, 2) << VectorXd::Ones(41), -data->x).finished();
  }
};

TEST_CASE("A stall blames the derivatives that the user wrote", "[fit][endings]") {
  const Case data(Model::redundant, [](double x) { return 1 + 2 * x; }, {0.5, 1});
  const Fit fit = residua::LevenbergMarquardt{}.solve(MistakenLine{&data}, data.start);
  CAPTURE(fit);
  CHECK(fit.status == Status::stalled);
  CHECK(mentions(fit, "derivative"));
  CHECK(mentions(fit, "p[1]"));
}

/// Fits noisy copies of the true curve, and checks that the 95% intervals of the parameters `kept` cover the truth.
void check_coverage(const Model& model, const VectorXd& truth, const Bounds& bounds, std::initializer_list<int> kept,
                    const std::function<bool(const Fit&)>& is_degenerate) {
  // Three standard deviations of the share that covers are then 3.3%.
  constexpr int trials = 400;
  const VectorXd x = VectorXd::LinSpaced(41, 0, 10), exact = residua::evaluate(model, x, truth);
  std::mt19937 engine(1);
  std::normal_distribution<double> noise(0, 0.1);
  VectorXd covered = VectorXd::Zero(truth.size());
  int degenerate = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const VectorXd y = exact.unaryExpr([&](double value) { return value + noise(engine); });
    const Fit fit = curve_fit(model, x, y, VectorXd(truth.array() + 0.1), bounds);
    degenerate += is_degenerate(fit) ? 1 : 0;
    for (const int j : kept)
      covered[j] += std::isfinite(fit.standard_error(j)) && fit.confidence_interval(j).contains(truth[j]) ? 1 : 0;
  }
  CHECK(degenerate > trials / 20);
  for (const int j : kept) {
    CAPTURE(j);
    CHECK_THAT(covered[j] / trials, WithinAbs(0.95, 0.04));
  }
}

TEST_CASE("The intervals that a degenerate fit keeps cover the truth", "[fit][endings]") {
  SECTION("beside an absent line") {
    check_coverage({Model::two_lines}, list({1, 0.5, 0, 5, 0.5}), real_lines, {0, 3, 4},
                   [](const Fit& fit) { return fit.undetermined(1); });
  }
  SECTION("at a kink") {
    check_coverage({Model::hinge}, list({1, 5, -0.2, 0.3}), {}, {0, 1, 2, 3},
                   [](const Fit& fit) { return std::abs(std::remainder(fit.parameters[1], 0.25)) < 1e-5; });
  }
}

TEST_CASE("Differences find a breakpoint in Unix time as dual numbers do near the origin", "[fit][endings]") {
  constexpr double origin = 1.7e9;
  const double second = GENERATE(6.0, 8640.0);
  for (int trial = 0; trial < 20; ++trial) {
    const double knee = 3 + 0.11 * trial;
    const Case data(Model::hinge, [&](double x) { return 1 + std::abs(x - knee); }, {1.1, knee + 0.2, -1.1, 0.9});
    const Fit near = curve_fit(data.model, data.x, data.y, data.start);
    const VectorXd times = origin + second * data.x.array();
    const VectorXd start = list({1.1, origin + second * data.start[1], -1.1 / second, 0.9 / second});
    const Fit far = curve_fit(residua::numeric(data.model), times, data.y, start);
    CAPTURE(trial, near, far);
    CHECK(far.converged());
    CHECK_THAT((far.parameters[1] - origin) / second, WithinAbs(near.parameters[1], 0.01 * near.standard_error(1)));
    CHECK_THAT(far.standard_error(1) / second, WithinRel(near.standard_error(1), 0.1));
  }
}

}  // namespace fit::endings
