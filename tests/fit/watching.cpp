// Callbacks and limits: they can end a fit at any stage, and otherwise they change nothing.

#include <algorithm>
#include <random>

#include "fit/samples.hpp"
#include "fit/zoo.hpp"

namespace fit::watching {

using Eigen::VectorXd;
using residua::curve_fit, residua::Status, residua::Stopping;
using State = residua::Iteration<double>;

/// Whether two fits agree in every bit and every count. NaN equals NaN.
bool are_identical(const residua::Fit<double>& a, const residua::Fit<double>& b) {
  const VectorXd errors = a.standard_errors(), other_errors = b.standard_errors();
  const auto is_same = [](double u, double v) { return u == v || (std::isnan(u) && std::isnan(v)); };
  return a.status == b.status && a.iterations == b.iterations && a.evaluations == b.evaluations &&
         is_same(a.cost, b.cost) && std::ranges::equal(a.parameters, b.parameters, is_same) &&
         std::ranges::equal(errors, other_errors, is_same);
}

/// A case of the zoo with its points repeated under fresh noise, so that it is long enough for a subsample.
zoo::Case lengthened(const zoo::Case& task, unsigned seed) {
  const Eigen::Index copies = 1 + (seed % 2 == 0 ? 1500 : 5000) / task.x.size();
  zoo::Case longer(task.model, task.x.replicate(copies, 1), task.y.replicate(copies, 1), task.start);
  std::mt19937 engine(seed);
  for (double& value : longer.y) value += 0.01 * (double(engine()) / 0x1p32 - 0.5);
  return longer;
}

/// What a callback has seen.
struct Log {
  std::vector<double> costs;  ///< of the new points
  VectorXd first;
  VectorXd last;
  int iteration = 0;
  int calls = 0;
  bool is_in_order = true;  ///< the iterations have never fallen, and each repeat has shown the point before

  /// The callback stops the solve at this call.
  auto callback(int last_call = -1) {
    return residua::OnIteration<std::function<bool(const State&)>>([this, last_call](const State& state) {
      is_in_order = is_in_order && state.iteration >= iteration && (!state.is_repeat || state.parameters == last);
      iteration = state.iteration;
      last = state.parameters;
      if (calls == 0) first = last;
      if (!state.is_repeat) costs.push_back(state.cost);
      return ++calls != last_call;
    });
  }
};

TEST_CASE("A callback, and limits that are not reached, change no bit of a fit", "[fit][watching]") {
  int converged = 0;
  for (unsigned seed = 0; seed < 144; ++seed) {
    const zoo::Case drawn(seed, seed % 5 == 0 ? 8 : 2);
    const zoo::Case task = seed < 108 ? drawn : lengthened(drawn, seed);
    const auto compare = [&](const auto& model, const auto&... options) {
      const auto fit = [&](const auto&... more) {
        return curve_fit(model, task.x, task.y, task.start, options..., more...);
      };
      const auto plain = fit();
      CAPTURE(seed, plain);
      Log log;
      CHECK(are_identical(fit(log.callback()), plain));
      if (plain.status == Status::out_of_budget || plain.status == Status::invalid_input) return;
      CHECK(log.first == task.start);
      CHECK(log.is_in_order);
      if (plain.converged()) CHECK(log.last == plain.parameters);
      converged += plain.converged() ? 1 : 0;
      // An attempt that ends in a failed step has begun one more than it counts.
      CHECK(are_identical(fit(Stopping{.max_iterations = plain.iterations + 1, .max_evaluations = 1'000'000}), plain));
      CHECK(are_identical(fit(Stopping{.max_evaluations = plain.evaluations + 1}), plain));
      CHECK(are_identical(fit(Stopping{.max_iterations = 1'000'000, .max_seconds = 1e9}), plain));
    };
    if (seed / 12 % 3 == 0) compare(task.model);
    if (seed / 12 % 3 == 1) compare(residua::numeric(task.model));
    if (seed / 12 % 3 == 2) compare(task.model, residua::Huber{0.05});
  }
  CHECK(converged > 100);
}

TEST_CASE("A fit stops at whichever call its callback chooses, at the lowest point shown", "[fit][watching]") {
  int stops = 0;
  for (unsigned seed = 0; seed < 48; ++seed) {
    const zoo::Case drawn(seed, 2);
    const zoo::Case task = seed < 24 ? drawn : lengthened(drawn, seed);
    Log whole;
    static_cast<void>(curve_fit(task.model, task.x, task.y, task.start, whole.callback()));
    for (int last_call = 1; last_call <= std::min(whole.calls, 8); ++last_call) {
      Log log;
      const auto fit = curve_fit(task.model, task.x, task.y, task.start, log.callback(last_call));
      CAPTURE(seed, last_call, fit);
      // A busy machine may have added a repeated call to the whole solve.
      if (log.calls < last_call) continue;
      CHECK(fit.status == Status::stopped);
      CHECK(log.calls == last_call);
      CHECK_THAT(fit.chi_square,
                 WithinRel((residua::evaluate(task.model, task.x, fit.parameters) - task.y).squaredNorm(), 1e-9));
      CHECK(fit.cost <= std::ranges::min(log.costs) * (1 + 1e-9));
      ++stops;
    }
  }
  CHECK(stops > 150);
}

TEST_CASE("A long fit keeps to a small budget, and never ends above its start", "[fit][watching]") {
  const samples::Decay data(6000);
  const VectorXd minimum = curve_fit(samples::decay, data.x, data.y, data.start).parameters;
  const VectorXd start = GENERATE(true, false) ? data.start : VectorXd(minimum * (1 + 1e-7));
  const double at_start = (residua::evaluate(samples::decay, data.x, start) - data.y).squaredNorm();
  for (int limit = 0; limit <= 3; ++limit) {
    const auto fit = curve_fit(samples::decay, data.x, data.y, start, Stopping{.max_iterations = limit});
    const auto counted = curve_fit(samples::decay, data.x, data.y, start, Stopping{.max_evaluations = limit + 1});
    CAPTURE(limit, fit, counted);
    CHECK(fit.iterations <= limit);
    CHECK(counted.evaluations <= limit + 1);
    CHECK(std::max(fit.chi_square, counted.chi_square) <= at_start * (1 + 1e-12));
    if (limit == 0) CHECK(fit.parameters == start);
  }
}

/// Residuals with a Jacobian, which count their evaluations.
struct Counted {
  std::function<VectorXd(const VectorXd&)> residuals;
  std::function<Eigen::MatrixXd(const VectorXd&)> derivatives;
  int* calls;

  VectorXd operator()(const VectorXd& p) const { return ++*calls, residuals(p); }
  [[nodiscard]] Eigen::MatrixXd jacobian(const VectorXd& p) const { return derivatives(p); }
};

TEST_CASE("A callback can stop a solve while it only rejects steps, or checks a minimum", "[fit][watching]") {
  int evaluations = 0;
  // The first Jacobian has the wrong sign, so no step is accepted. In the second problem only the first of many
  // parameters has any effect, and the solve tries other values of the rest.
  const Counted uphill{
      [](const VectorXd& p) { return VectorXd(p.array() - 3); },
      [](const VectorXd& p) { return Eigen::MatrixXd(-Eigen::MatrixXd::Identity(p.size(), p.size())); }, &evaluations};
  const Counted idle{[](const VectorXd& p) { return samples::list({p[0] - 1, p[0] - 2}); },
                     [](const VectorXd& p) {
                       return Eigen::MatrixXd(Eigen::Vector2d::Ones() * Eigen::RowVectorXd::Unit(p.size(), 0));
                     },
                     &evaluations};
  const Counted& problem = GENERATE(true, false) ? uphill : idle;
  const VectorXd start = VectorXd::Constant(12, 2.5);
  const residua::LevenbergMarquardt solver;

  int last_call_at = 0;
  int longest_silence = 0;
  const auto note_silence = [&](const State& /*state*/) {
    longest_silence = std::max(longest_silence, evaluations - std::exchange(last_call_at, evaluations));
  };
  static_cast<void>(solver.solve(problem, start, residua::OnIteration{note_silence}));
  CHECK(evaluations > 50);
  CHECK(std::max(longest_silence, evaluations - last_call_at) <= 25);

  const auto stop_at_repeat = [&](const State& state) { return last_call_at = evaluations, !state.is_repeat; };
  const auto stopped = solver.solve(problem, start, residua::OnIteration{stop_at_repeat});
  CHECK(stopped.status == Status::stopped);
  CHECK(evaluations - last_call_at <= 4);
  CHECK_THAT(stopped.chi_square, WithinRel(problem(stopped.parameters).squaredNorm(), 1e-12));
}

TEST_CASE("A model that cancels internally is not taken for one that the callback has changed", "[fit][watching]") {
  const auto model = [](auto x, const auto& p) { return (p[0] * exp(-p[1] * x) + 1e4) / p[2] - 1e4 / p[2] + p[2] * x; };
  const VectorXd x = VectorXd::LinSpaced(30, 0.1, 5), truth = samples::list({5, 0.7, 1.3});
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 engine(seed);
    VectorXd y = residua::evaluate(model, x, truth);
    for (double& value : y) value += 1e-6 * (double(engine()) / 0x1p32 - 0.5);
    Log log;
    CAPTURE(seed);
    CHECK(are_identical(curve_fit(model, x, y, VectorXd(1.1 * truth), log.callback()),
                        curve_fit(model, x, y, VectorXd(1.1 * truth))));
  }
}

TEST_CASE("A fit that a limit cuts short says so, and holds the lowest point shown", "[fit][watching]") {
  int cut_short = 0;
  for (unsigned seed = 0; seed < 72; ++seed) {
    const zoo::Case drawn(seed, 5);
    const zoo::Case task = seed % 2 == 0 ? drawn : lengthened(drawn, seed / 2);
    const auto whole = curve_fit(task.model, task.x, task.y, task.start, Stopping{.max_iterations = 40});
    // The last step is not evaluated, so it needs no budget.
    for (int limit = 0; whole.converged() && limit < whole.iterations - 1; ++limit) {
      Log log;
      const auto fit =
          curve_fit(task.model, task.x, task.y, task.start, Stopping{.max_iterations = limit}, log.callback());
      CAPTURE(seed, limit, fit);
      if (fit.converged()) continue;
      CHECK(fit.status == Status::out_of_budget);
      CHECK(fit.cost <= std::ranges::min(log.costs) * (1 + 1e-9));
      ++cut_short;
    }
  }
  CHECK(cut_short > 200);
}

TEST_CASE("A budget beyond the default goes on where both attempts have run out", "[fit][watching]") {
  // The slope is stated 200 times too steep, so each step gains a steady hundredth of the cost, and no more.
  int evaluations = 0;
  const Counted slow{[](const VectorXd& p) { return VectorXd(p.array() - 1); },
                     [](const VectorXd& /*p*/) { return Eigen::MatrixXd::Constant(1, 1, 200).eval(); }, &evaluations};
  const residua::LevenbergMarquardt solver;
  const auto usual = solver.solve(slow, samples::list({1e30}));
  const auto longer = solver.solve(slow, samples::list({1e30}), Stopping{.max_iterations = 8000});
  REQUIRE(usual.status == Status::out_of_budget);
  CHECK(longer.iterations > usual.iterations);
  CHECK(longer.cost < usual.cost);
}

TEST_CASE("A limit that ends the second attempt leaves the minimum of the first", "[fit][watching]") {
  // The first attempt has to reverse the sign of a parameter, and takes so long that a second is made.
  const zoo::Case task(6, 2);
  const auto whole = curve_fit(task.model, task.x, task.y, task.start);
  REQUIRE(whole.converged());
  const auto limit = GENERATE_COPY(Stopping{.max_iterations = whole.iterations - 20},
                                   Stopping{.max_evaluations = whole.evaluations - 20});
  const auto fit = curve_fit(task.model, task.x, task.y, task.start, limit);
  CAPTURE(whole, fit);
  CHECK(fit.evaluations <= limit.max_evaluations.value_or(whole.evaluations - 1));
  CHECK(fit.converged());
  CHECK(fit.parameters == whole.parameters);
  CHECK(fit.standard_errors() == whole.standard_errors());
}

}  // namespace fit::watching
