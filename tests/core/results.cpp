#include <set>

#include "residua/core/options.hpp"
#include "residua/core/result.hpp"
#include "support/catch.hpp"

namespace core::results {

using namespace residua;

TEST_CASE("Each status has its own message, and only one counts as converged", "[core]") {
  std::set<std::string> causes;
  Summary summary;
  for (int k = 0; k <= static_cast<int>(Status::invalid_input); ++k) {
    summary.status = static_cast<Status>(k);
    CHECK(summary.converged() == (to_string(summary.status) == "converged"));
    CHECK(causes.insert(summary.message().substr(to_string(summary.status).size())).second);
  }
}

TEST_CASE("A refusal has its cause, its index and NaN parameters", "[core]") {
  Result<float> result;
  result.refuse(Cause::at("entry # of # is bad", 7, 9), 3);
  CHECK(result.message() == "invalid input: entry 7 of 9 is bad");
  CHECK(result.bad_index() == 7);
  CHECK(result.parameters.array().isNaN().count() == 3);
}

TEST_CASE("Stopping names the field that is out of range", "[core]") {
  CHECK_FALSE(Stopping{}.fault());
  CHECK_FALSE(Stopping{.max_iterations = 0, .tolerance = 0}.fault());
  CHECK_THAT(Stopping{.max_evaluations = 0}.fault().message(), ContainsSubstring("max_evaluations"));
  CHECK_THAT(Stopping{.tolerance = 1}.fault().message(), ContainsSubstring("::tolerance"));
  CHECK_THAT(Stopping{.gradient_tolerance = NAN}.fault().message(), ContainsSubstring("gradient_tolerance"));
  CHECK_THAT(Stopping{.step_tolerance = -1}.fault().message(), ContainsSubstring("step_tolerance"));
}

TEST_CASE("A callback may keep state, and goes on unless it returns false", "[core]") {
  const Iteration<double> state{0, 1, 1, 1, 0, {nullptr, 0}};
  const OnIteration countdown{[left = 2](const auto&) mutable { return --left > 0; }};
  CHECK(countdown(state));
  CHECK_FALSE(countdown(state));
  CHECK(OnIteration{[](const auto&) {}}(state));
}

}  // namespace core::results
