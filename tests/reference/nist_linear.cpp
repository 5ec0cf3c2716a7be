// NIST's 11 linear regressions, against the certified values.

#include <residua/residua.hpp>

#include "readers/nist.hpp"
#include "reference/agreement.hpp"
#include "support/data.hpp"

namespace reference {

TEST_CASE("The NIST linear problems reach eleven digits, and Filip seven", "[reference][nist]") {
  const auto folder = support::data_path("nist/linear");
  if (!folder) return;
  for (const std::string name : {"Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", "Wampler1", "Wampler2",
                                 "Wampler3", "Wampler4", "Wampler5"}) {
    const auto file = readers::read_nist(*folder + '/' + name + ".dat");
    INFO(name << ' ' << file.error);
    REQUIRE(file.error.empty());
    const readers::NistProblem& problem = file.contents;
    const auto check = [&](const auto& fit) {
      check_converged(fit);
      CHECK(fit.rank() == problem.parameters.size());
      check_relative(fit.parameters, problem.parameters, name == "Filip" ? 1e-7 : 1e-11);
      if (problem.chi_square == 0) {
        // An exact fit: what is left of the errors is rounding.
        check_within(fit.standard_errors(), problem.standard_errors, 1e-8 * problem.parameters.cwiseAbs());
      } else {
        check_relative(fit.standard_errors(), problem.standard_errors, 1e-5);
        CHECK_THAT(fit.chi_square, WithinRel(problem.chi_square, 1e-6));
      }
    };
    const Eigen::MatrixXd design = problem.design();
    check(residua::linear_fit(design, problem.y));
    check(residua::LinearLeastSquares<double>{}.solve(design, problem.y));
  }
}

}  // namespace reference
