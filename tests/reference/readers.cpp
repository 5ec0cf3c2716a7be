// The readers of the reference files, on small texts made up here.

#include <sstream>

#include "readers/nist_models.hpp"
#include "readers/spectrum.hpp"
#include "reference/agreement.hpp"

namespace reference::files {
namespace {

constexpr const char* nist_text = R"(Dataset Name: DanWood
Procedure: Nonlinear Least Squares Regression
Data: 1 Response
  1 Predictor
  3 Observations
  Lower Level of Difficulty
  2 Parameters (b1 and b2)
  Start 1  Start 2  Parameter  Standard Deviation
  b1 = 1 0.5 2.0E+00 0.1
  b2 = 5 4   3.0E+00 0.2
Residual Sum of Squares: 1.5E-03
Data: y x
  2 1
  16 2
  54 3
)";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

auto nist_from(const std::string& text) {
  std::istringstream stream(text);
  return readers::parse_nist(stream);
}

auto spectrum_from(const std::string& text, readers::Range range = {}) {
  std::istringstream stream(text);
  return readers::parse_spectrum(stream, range);
}

}  // namespace

TEST_CASE("A NIST file is read with any line ending", "[reference][readers]") {
  for (const char* ending : {"\n", "\r\n", "\r"}) {
    const auto file = nist_from(replaced(nist_text, "\n", ending));
    REQUIRE(file.error.empty());
    check_relative(file.contents.starts.at(1), Values{0.5, 4}, 0);
    check_relative(file.contents.standard_errors, Values{0.1, 0.2}, 0);
    check_relative(file.contents.x, Values{1, 2, 3}, 0);
    check_relative(file.contents.y, Values{2, 16, 54}, 0);
    CHECK(file.contents.chi_square == 1.5e-3);
  }
}

TEST_CASE("A damaged NIST file is refused with its line number", "[reference][readers]") {
  CHECK_THAT(nist_from("").error, StartsWith("line 1:"));
  CHECK_THAT(nist_from(replaced(nist_text, "3 Obs", "-3 Obs")).error, StartsWith("line 5:"));
  CHECK_THAT(nist_from(replaced(nist_text, "5 4 ", "5 ")).error, StartsWith("line 10:"));
  CHECK_THAT(nist_from(replaced(nist_text, "16 2", "16 2x")).error, StartsWith("line 14:"));
  CHECK_THAT(nist_from(replaced(nist_text, "  54 3\n", "")).error, StartsWith("line 15: the file ends"));
  CHECK_THAT(nist_from(std::string(nist_text) + "128 4\n").error, StartsWith("line 16:"));
  CHECK(readers::read_nist("no such file").error == "no such file: cannot be read");
}

TEST_CASE("A NIST model is offered only to a problem of its name and shape", "[reference][readers]") {
  const auto has_model = [](const std::string& name) {
    return readers::nist::visit_model(nist_from(replaced(nist_text, "DanWood", name)).contents, [](const auto&...) {});
  };
  CHECK(has_model("DanWood"));
  CHECK_FALSE(has_model("Gauss1"));
  CHECK_FALSE(has_model("Unknown"));
}

TEST_CASE("A spectrum keeps its range and refuses a damaged row", "[reference][readers]") {
  const std::string text = "# X Y E\r\n\r\n1 10 0.1\r\n2\t20\t0.2\r\n3 30 0.3";
  CHECK(spectrum_from(text, {2, 3}).contents.sigma == std::vector{0.2, 0.3});
  CHECK_FALSE(spectrum_from(text, {4, 5}).error.empty());
  CHECK_THAT(spectrum_from(replaced(text, "\t0.2", "")).error, StartsWith("line 4:"));
}

}  // namespace reference::files
