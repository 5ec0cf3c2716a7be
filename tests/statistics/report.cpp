#include "residua/statistics/report.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <string>

#include "statistics/samples.hpp"
#include "support/printed.hpp"

namespace report {

using namespace samples;
using residua::curve_fit;

TEST_CASE("A value is rounded to the second digit of its error", "[report]") {
  const auto rounded = [](double value, double error) { return residua::detail::with_error(value, error, 15); };
  CHECK(rounded(2.01738857, 0.00441) == "2.0174 +/- 0.0044");
  CHECK(rounded(2.01738857e-170, 0.00441e-170) == "2.0174e-170 +/- 4.4e-173");
  CHECK(rounded(-2.01738857e170, 0.00441e170) == "-2.0174e+170 +/- 4.4e+167");
  CHECK(rounded(1700000009.29961, 0.0098) == "1700000009.2996 +/- 0.0098");
  CHECK(rounded(3994.2, 175.2) == "3990 +/- 180");
  CHECK(rounded(9.996, 0.0996) == "10.00 +/- 0.10");
  CHECK(rounded(9.9996e20, 1e19) == "1.000e+21 +/- 1.0e+19");
  CHECK(rounded(3, 1e-200) == "3.0000000000000000e+00 +/- 1.0e-200");
  CHECK(rounded(0.1, 0) == "0.1 +/- 0");
  CHECK(rounded(2.5, infinity) == "2.5 +/- inf");
  CHECK(rounded(2.5, -missing) == "2.5 +/- nan");
}

TEST_CASE("A value far below its error keeps two digits of its own", "[report]") {
  const auto rounded = [](double value, double error) { return residua::detail::with_error(value, error, 15); };
  CHECK(rounded(77.2, 1.7e8) == "77 +/- 1.7e+08");
  CHECK(rounded(-7.04, 1730) == "-7.0 +/- 1700");
  CHECK(rounded(0.000996, 0.5) == "0.0010 +/- 0.50");
  CHECK(rounded(-1e-9, 0.06) == "-1.0e-09 +/- 0.060");
  CHECK(rounded(1e-20, 3e-10) == "1.0e-20 +/- 3.0e-10");
  CHECK(rounded(0, 0.06) == "0.000 +/- 0.060");
}

TEST_CASE("The report gives values, goodness of fit and the kind of errors", "[report]") {
  const Line line;
  const std::string scaled = printed(curve_fit(polynomial, line.x, line.y, line.start, residua::Names{"a", "slope"}));
  CHECK_THAT(scaled, StartsWith("converged"));
  CHECK_THAT(scaled, ContainsSubstring("  a     = 3.5 +/- 1.8\n  slope = 1.40 +/- 0.65\n"));
  CHECK_THAT(scaled, ContainsSubstring("chi-square 4.2 on 2 degrees of freedom, reduced 2.1, R^2 0.7\n"));
  CHECK_THAT(scaled, ContainsSubstring("scaled by the scatter"));
  CHECK_THAT(scaled, ContainsSubstring("dual numbers on " + std::to_string(residua::lane_count<double>) + " lane"));
  CHECK_THAT(scaled, ContainsSubstring("a and slope are strongly correlated (-0.913)"));

  const std::string absolute = printed(curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{1}));
  CHECK_THAT(absolute, ContainsSubstring("p[1] = 1.40 +/- 0.45"));
  CHECK_THAT(absolute, ContainsSubstring("p-value 0.12"));
  CHECK_THAT(absolute, ContainsSubstring("absolute"));
}

TEST_CASE("The report notes what needs care", "[report]") {
  const Decay data(30);
  const std::string held = printed(curve_fit(decay, data.x, data.y, list({5, 0.5, 1}), residua::Fixed{2},
                                             residua::Bounds{{}, {10, 0.6, 10}}, residua::Huber{0.25}));
  CHECK_THAT(held, ContainsSubstring("p[1] = 0.6\n  p[2] = 1 (fixed)\n"));
  CHECK_THAT(held, ContainsSubstring("p[1] is on its upper bound"));
  CHECK_THAT(held, ContainsSubstring("loss has the scale 0.25"));

  const std::string loose = printed(curve_fit(redundant, data.x, data.y, list({2, 0.5, 0.2})));
  CHECK_THAT(loose, ContainsSubstring("p[0] is undetermined") && ContainsSubstring("p[1] is undetermined"));
  CHECK_THAT(loose, !ContainsSubstring("p[2] is undetermined"));

  const VectorXd counts = Random(1).counts(data.exact);
  CHECK_THAT(printed(curve_fit(decay, data.x, counts, data.truth, residua::Poisson{})), ContainsSubstring("too low"));

  const auto unfinished = curve_fit(decay, data.x, data.y, list({1, 3, 0}), residua::Stopping{.max_iterations = 1});
  CHECK_THAT(printed(unfinished), ContainsSubstring("did not converge") && !ContainsSubstring("+/-"));
}

/// The number that follows `words` in a report.
double number_after(const std::string& report, const std::string& words) {
  REQUIRE_THAT(report, ContainsSubstring(words));
  return std::stod(report.substr(report.find(words) + words.size()));
}

TEST_CASE("The report warns of stated noise that is far from the scatter, and its advice works", "[report]") {
  const Decay data(200);
  const double stated = GENERATE(5e-5, 0.02, 0.2);  // The true noise is 0.05.
  const auto fit = curve_fit(decay, data.x, data.y, data.truth, residua::Sigma{stated});
  const double factor = number_after(printed(fit), "standard deviation by ");
  CHECK_THAT(factor * stated, WithinRel(0.05, 0.15));
  CHECK_THAT(printed(fit), ContainsSubstring(stated < 0.05 ? "times too small" : "times too large"));

  const auto mended = curve_fit(decay, data.x, data.y, data.truth, residua::Sigma{factor * stated});
  CHECK_THAT(printed(mended), !ContainsSubstring("the scatter is"));
  const double change = mended.standard_error(1) / fit.standard_error(1);
  CHECK_THAT(number_after(printed(fit), "the errors are "), WithinRel(std::max(change, 1 / change), 0.05));
}

TEST_CASE("The report warns of counts that have been multiplied by a gain", "[report]") {
  const Decay data(200);
  const double gain = GENERATE(0.1, 8.0);
  const VectorXd y = gain * Random(2).counts(100 * data.exact), start = 100 * gain * list({5, 0, 1}) + list({0, 1, 0});
  const double divisor = number_after(printed(curve_fit(decay, data.x, y, start, residua::Poisson{})), "divide y by ");
  CHECK_THAT(divisor, WithinRel(gain, 0.3));
  const VectorXd counts = y / divisor;
  CHECK_THAT(printed(curve_fit(decay, data.x, counts, start, residua::Poisson{})),
             !ContainsSubstring("the scatter is"));
}

TEST_CASE("With a loss, outliers are not taken for wrong noise", "[report]") {
  const Decay data(200);
  const VectorXd y = data.exact + 0.05 * Random(3).contaminated(200, 0.1);
  const auto report = [&](double sigma) {
    return printed(curve_fit(decay, data.x, y, data.truth, residua::Huber{1.345}, residua::Sigma{sigma}));
  };
  CHECK_THAT(report(0.05), !ContainsSubstring("the scatter is"));
  const double stated = GENERATE(0.001, 0.5);
  const double factor = number_after(report(stated), "standard deviation by ");
  CHECK_THAT(factor * stated, WithinRel(0.05, 0.3));
  CHECK_THAT(report(factor * stated), !ContainsSubstring("the scatter is"));
}

TEST_CASE("The report is silent on a scatter that chance explains, or that barely matters", "[report]") {
  const auto is_silent = [](const auto& fit) { return !printed(fit).contains("the scatter is"); };
  const Line line;  // With 2 degrees of freedom, the tail beyond chi-square is exp(-chi-square / 2).
  CHECK(is_silent(curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{0.6})));   // 0.003
  CHECK(!is_silent(curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{0.5})));  // 0.0002
  CHECK(is_silent(curve_fit(polynomial, line.x, line.y, line.start, residua::Sigma{20})));    // 0.995
  CHECK(is_silent(curve_fit(polynomial, line.x, line.x, line.start, residua::Sigma{1})));     // exact data

  const Decay many(5000);
  const auto slightly_off = curve_fit(decay, many.x, many.y, many.truth, residua::Sigma{0.045});
  CHECK(slightly_off.p_value() < 1e-9);
  CHECK(is_silent(slightly_off));

  const VectorXd rare = Random(4).counts(many.exact / 100);
  const auto sparse = curve_fit(decay, many.x, rare, list({0.05, 0.7, 0.01}), residua::Poisson{});
  CHECK(sparse.reduced_chi_square() < 0.2);
  CHECK(is_silent(sparse));
}

TEST_CASE("A refused fit prints only its cause", "[report]") {
  Line line;
  line.y[2] = missing;
  CHECK(printed(curve_fit(polynomial, line.x, line.y, line.start)) == "invalid input: y[2] is not finite\n");
}

TEST_CASE("The report neither reads nor changes the stream's formatting", "[report]") {
  const Decay data(30);
  const auto fit = curve_fit(decay, data.x, data.y, data.truth);
  std::ostringstream out;
  out << std::hex << std::showpos << std::fixed << std::setprecision(1) << std::setfill('*') << std::setw(999);
  const auto flags = out.flags();
  out << fit;
  CHECK(out.str() == printed(fit));
  CHECK(out.flags() == flags);
  CHECK(out.precision() == 1);
  CHECK(out.width() == 999);
}

}  // namespace report
