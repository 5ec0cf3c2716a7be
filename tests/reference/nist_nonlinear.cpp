// NIST's 27 nonlinear regressions from both starts, against the certified values.

#include <filesystem>
#include <functional>
#include <residua/residua.hpp>

#include "readers/nist_models.hpp"
#include "reference/agreement.hpp"
#include "support/data.hpp"
#include "support/stationary.hpp"

namespace reference::nonlinear {
namespace {

namespace nist = readers::nist;
using readers::NistProblem;

/// Calls `visit(problem, start, model, x, y)` for each start of each data set of these models, and counts the calls.
template <class Models>
int for_each_start(const std::string& folder, auto visit) {
  std::vector<std::string> names;
  std::apply([&](auto... model) { (names.insert(names.end(), model.names.begin(), model.names.end()), ...); },
             Models{});
  int count = 0;
  for (const std::string& name : names) {
    const auto file = readers::read_nist((std::filesystem::path(folder) / name).concat(".dat"));
    INFO(name << ' ' << file.error);
    REQUIRE(file.error.empty());
    for (const Eigen::VectorXd& start : file.contents.starts) {
      INFO("from " << start.transpose());
      const auto call = [&](auto model, const auto& x, const auto& y) { visit(file.contents, start, model, x, y); };
      count += nist::visit_model<Models>(file.contents, call) ? 1 : 0;
    }
  }
  return count;
}

void check_certified(const auto& fit, const NistProblem& problem) {
  check_converged(fit);
  check_relative(fit.parameters, problem.parameters, 1e-6);
  // Lanczos1's residuals are about 1e-13, of which double keeps two or three digits.
  const bool rounding_limited = problem.name == "Lanczos1";
  check_relative(fit.standard_errors(), problem.standard_errors, rounding_limited ? 1e-2 : 1e-4);
  CHECK_THAT(fit.chi_square, WithinRel(problem.chi_square, rounding_limited ? 2e-2 : 1e-8));
}

/// The model at one row of the data, in the parameters' scalar type.
template <class Model, class Scalar>
Scalar value_at(Model model, const auto& x, Eigen::Index row, const Eigen::VectorX<Scalar>& p) {
  if constexpr (Model::predictors == 1) {
    return model(Scalar(x[row]), p);
  } else {
    return model(Eigen::Vector<Scalar, Model::predictors>(x.row(row).template cast<Scalar>()), p);
  }
}

/// A double-only model whose x is a row number, so that every data set runs through one compiled fit.
struct BlackBox {
  std::function<double(Eigen::Index, const Eigen::VectorXd&)> value;

  double operator()(double row, const Eigen::VectorXd& p) const { return value(static_cast<Eigen::Index>(row), p); }
};

}  // namespace

TEST_CASE("Every NIST nonlinear start reaches the certified values", "[reference][nist]") {
  const auto folder = support::data_path("nist/nonlinear");
  if (!folder) return;
  const int starts = for_each_start<nist::Models>(
      *folder, [](const NistProblem& problem, const Eigen::VectorXd& start, auto model, const auto& x, const auto& y) {
        check_certified(residua::curve_fit(model, x, y, start), problem);
      });
  CHECK(starts == 54);
}

TEST_CASE("The lower-difficulty NIST problems reach the certified values on SIMD lanes", "[reference][nist]") {
  const auto folder = support::data_path("nist/nonlinear");
  if (!folder) return;
  using Easier = std::tuple<nist::Chwirut, nist::DanWood, nist::Gauss, nist::Lanczos, nist::Misra1a, nist::Misra1b>;
  int starts = 0;
  for_each_start<Easier>(
      *folder, [&](const NistProblem& problem, const Eigen::VectorXd& start, auto model, const auto& x, const auto& y) {
        if (!problem.lower_difficulty) return;
        const auto fit = residua::curve_fit(model, x, y, Eigen::Vector<double, decltype(model)::size>(start));
        check_certified(fit, problem);
        CHECK((fit.lanes > 1) == (residua::lane_count<double> > 1));
        ++starts;
      });
  CHECK(starts == 16);
}

TEST_CASE("Double-only NIST models nearly all reach four digits, and none claims a false minimum",
          "[reference][nist]") {
  const auto folder = support::data_path("nist/nonlinear");
  if (!folder) return;
  int solved = 0;
  std::string missed;
  for_each_start<nist::Models>(*folder, [&](const NistProblem& problem, const Eigen::VectorXd& start, auto model,
                                            const auto& x, const Eigen::VectorXd& y) {
    const BlackBox box{[&](Eigen::Index row, const Eigen::VectorXd& p) { return value_at(model, x, row, p); }};
    const Eigen::VectorXd rows = Eigen::VectorXd::LinSpaced(y.size(), 0, static_cast<double>(y.size() - 1));
    const auto fit = residua::curve_fit(box, rows, y, start);
    const auto residuals = [&](const support::PreciseVector& p) {
      support::PreciseVector result(y.size());
      for (Eigen::Index row = 0; row < y.size(); ++row) result[row] = value_at(model, x, row, p) - y[row];
      return result;
    };
    if (fit.converged()) CHECK(support::is_stationary(residuals, fit.parameters));
    if (fit.converged() && ((fit.parameters.array() / problem.parameters.array() - 1).abs() <= 1e-4).all()) {
      ++solved;
    } else {
      missed += problem.name + ": " + fit.message() + '\n';
    }
  });
  INFO(missed);
  CHECK(solved >= 52);
}

}  // namespace reference::nonlinear
