// The program fit_file, run as its users run it. Expected values are closed forms.

#include <cmath>
#include <numbers>
#include <sstream>

#include "files/scratch.hpp"
#include "support/catch.hpp"

#ifndef RESIDUA_FIT_FILE
#define RESIDUA_FIT_FILE ""
#endif

namespace fit_file_tests {

bool is_built() {
  if (std::filesystem::exists(RESIDUA_FIT_FILE)) return true;
  std::cout << "skipped: the tests of fit_file: it is not built for this machine\n";
  return false;
}

/// All that it prints for a file `data` with this text, and then a line with its exit status.
std::string run(const std::string& model, const std::string& text, const std::string& options = "",
                const std::string& environment = "") {
  std::ofstream("data") << text;
  const std::string command =
      environment + " '" RESIDUA_FIT_FILE "' " + model + " data --digits " + options + " >out 2>&1; echo exit $? >>out";
  REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor): it runs the program as a user does
  return files::contents_of("out");
}

/// The values, and the first one's error if it is given.
void check_fit(const std::string& output, const std::vector<double>& values, double first_error = NAN) {
  CAPTURE(output);
  REQUIRE(output.ends_with("exit 0\n"));
  std::istringstream list(output.substr(output.find("value error\n") + 12));
  std::string name, error;
  for (std::size_t j = 0; j < values.size(); ++j) {
    double value = NAN;
    list >> name >> value >> error;
    CHECK(value == Approx(values[j]).epsilon(1e-6));
    if (j == 0 && !std::isnan(first_error)) CHECK(std::stod(error) == Approx(first_error));
  }
}

std::string table_of(double (*curve)(double)) {
  std::string text;
  for (int k = 1; k <= 80; ++k) text += plots::row({k / 8.0, curve(k / 8.0)});
  return text;
}

double square(double x) { return x * x; }

TEST_CASE("fit_file finds every stock model, and sums of them", "[files]") {
  if (!is_built()) return;
  const files::Scratch scratch;
  using std::exp, std::pow;
  const std::tuple<const char*, double (*)(double), std::vector<double>> cases[] = {
      {"constant", [](double) { return 4.0; }, {4}},
      {"quadratic", [](double x) { return 1 + 2 * x - x * x; }, {1, 2, -1}},
      {"polynomial6", [](double x) { return pow(x - 1, 6); }, {1, -6, 15, -20, 15, -6, 1}},
      {"exponential+constant", [](double x) { return 5 * exp(-0.7 * x) + 1; }, {5, 0.7, 1}},
      {"PowerLaw", [](double x) { return 3 * pow(x, 1.5); }, {3, 1.5}},
      {"gaussian+gaussian+line",
       [](double x) { return 4 * exp(-2 * square(x - 3)) + 9 * exp(-square(x - 7) / 2) + 1 - x; },
       {4, 3, 0.5, 9, 7, 1, 1, -1}},
      {"lorentzian", [](double x) { return 2 / (1 + square((x - 4) / 3)); }, {2, 4, 3}},
      {"pseudo_voigt", [](double x) { return 1 / (1 + square(x - 4)) + 3 * pow(2, -square(x - 4)); }, {4, 4, 1, 0.25}},
      {"logistic", [](double x) { return 6 / (1 + exp(-2 * (x - 5))); }, {6, 5, 2}},
      {"damped-sinusoid", [](double x) { return 2 * exp(-x / 4) * cos(std::numbers::pi * x + 1); }, {2, 0.25, 0.5, 1}},
  };
  for (const auto& [model, curve, values] : cases) check_fit(run(model, table_of(curve)), values);

  std::string image = "x y counts\n";
  for (int x = 0; x < 12; ++x) {
    for (int y = 0; y < 12; ++y)
      image += plots::row({1.0 * x, 1.0 * y, 9 * exp(-square(x - 5) / 2 - square(y - 6) / 8) + 2});
  }
  check_fit(run("gaussian2d+constant", image), {9, 5, 6, 1, 2, 2});
}

TEST_CASE("fit_file keeps the background of counts from going below zero", "[files]") {
  if (!is_built()) return;
  const files::Scratch scratch;
  // The counts are symmetric about x = 10, and all other bins are empty. With no background, the likelihood is greatest
  // for a Gaussian with the sum, the mean and the variance of the counts: 160, 10 and 1.
  std::string counts;
  for (int x = 0; x <= 20; ++x) {
    const int distance = std::abs(x - 10);
    counts += plots::row({1.0 * x, distance == 0 ? 60.0 : distance == 1 ? 40.0 : distance == 2 ? 10.0 : 0.0});
  }
  const std::string output = run("gaussian+constant", counts, "--poisson");
  check_fit(output, {160 / std::sqrt(2 * std::numbers::pi), 10, 1, 0});
  CHECK_THAT(output, ContainsSubstring("\nbackground 0 NaN\n"));
}

constexpr const char* points = "1,6\n2,5\n3,7\n4,10\n";

TEST_CASE("Each option of fit_file has its effect", "[files]") {
  if (!is_built()) return;
  const files::Scratch scratch;
  check_fit(run("line", points), {3.5, 1.4}, std::sqrt(2.1 * 1.5));
  check_fit(run("line", "t,x\n" + std::string(points)), {3.5, 1.4});
  check_fit(run("line", points, "--noise 2"), {3.5, 1.4}, 2 * std::sqrt(1.5));
  check_fit(run("line", points, "--origin=2.5 --start slope=9"), {7, 1.4});
  check_fit(run("line", points, "--range 3:"), {-2, 3});
  check_fit(run("line", points, "--fix intercept=0"), {0, 77.0 / 30});
  check_fit(run("line", points, "--bound Slope=:1"), {4.5, 1});
  check_fit(run("constant", points, "--poisson"), {7}, std::sqrt(7.0 / 4));
  check_fit(run("constant", "1 0\n2 0\n3 0\n4 0\n5 100\n", "--loss huber:1"), {0.25});

  const std::string weighted = "t,v,Error\n1,0,1\n2,5,2\n";
  check_fit(run("constant", weighted), {1}, std::sqrt(0.8));
  check_fit(run("constant", weighted, "--sigma none"), {2.5}, 2.5);
  check_fit(run("constant", weighted, "--x 2 --y ERROR --sigma t"), {1.2});
}

TEST_CASE("fit_file says what it leaves out and what it refuses", "[files]") {
  if (!is_built()) return;
  const files::Scratch scratch;
  CHECK_THAT(run("line", "A title\na,b,c\n1,2,0\n2,,0\n3,4,0\n4,4,0\n9,1,0\n", "--skip-missing --range :5"),
             StartsWith("3 rows: x is column 1 (a), y is column 2 (b)\nleft out: 1 title line, ending with 'A title'\n"
                        "left out: 1 column, from column 3 (c)\nleft out: 1 row with a missing value\n"
                        "left out: 1 row out of range\n"));
  CHECK_THAT(run("line", "t,site,v\n1,north,2\n2,south,3\n3,east,5\n"),
             ContainsSubstring("left out: 1 column of words, from column 2 (site) with 'north'\n"));
  const std::tuple<const char*, const char*, const char*, const char*> cases[] = {
      {"line", "1,2\n2,abc\n3,4\n", "", "data: line 2: column 2 holds 'abc'"},
      {"line", "x,y,sigma\n\n1,2,1\n2,3,0\n3,4,1\n", "", "data: line 4: "},
      {"line", "1,2\n2,-3\n3,4\n", "--poisson", "data: line 2: "},
      {"exponential", "2020,8\n2021,4\n2022,2\n", "", "--origin"},
      {"line+", points, "", "no model called ''"},
      {"gaussian2d+line", points, "", "cannot be added to 'line'"},
      {"line", points, "--range 7:", "no point lies in the range"},
      {"line", points, "--range 3:1", "the lower end first"},
      {"line", points, "--noise 1,5", "takes numbers"},
      {"line", points, "--noise 1 --poisson", "only one of"},
      {"line", points, "--fix width=1", "It has intercept slope"},
      {"line", points, "--fix slope=1 --bound slope=2:", "no value of slope"},
      {"line", points, "--loss mean", "takes huber"},
      {"line", points, "--plot data", "takes a .png"},
      {"line", points, "--decimal point --thousands point", "cannot be the same mark"},
      {"line", "x,y,sigma\n1,2,$1\n2,3,$1\n3,5,$2\n", "", "line 2: column 3 (sigma) holds '$1'"},
      {"line", ",counts,sigma\n,2,1\n,3,2\n,5,2\n", "", "for y, and column 1 has no value in any row"},
      {"line", points, "--x", "takes a value"},
      {"line", points, "--colour red", "no option '--colour'"},
  };
  for (const auto& [model, text, options, message] : cases) {
    CHECK_THAT(run(model, text, options), ContainsSubstring(message) && EndsWith("exit 2\n"));
  }
  CHECK_THAT(run("--help", ""), StartsWith("Usage: ") && EndsWith("exit 0\n"));
  CHECK(scratch.file_count() == 2);
}

TEST_CASE("The option that a refusal advises gives the fit that was meant", "[files]") {
  if (!is_built()) return;
  const files::Scratch scratch;
  // Each table lies on a line through the origin. Its refusal holds the advice, and the options follow that advice.
  const std::tuple<const char*, const char*, const char*, double> cases[] = {
      {"8\t800\n9\t900\n11\t1.100\n", "--thousands point", "--thousands point", 100},
      {"800 400\n900 450\n2.002 1.001\n", "--decimal point", "--decimal point", 0.5},
      {"8;800\n9;900\n11;1'100\n", "--thousands apostrophe", "--thousands apostrophe", 100},
      {"202401 404802\n202402 404804\n202405 404810\n", "--no-dates", "--no-dates", 2},
      {"1 3 m\n2 6 m\n3 9 ft\n", "--no-units", "--no-units", 3},
      {"n,price,volume\n1,$8,4\n2,$9,8\n3,$5,12\n", "--x and --y", "--y volume", 4},
      {"1,,4\n2,,8\n3,,12\n", "--y", "--y 3", 4},
  };
  for (const auto& [text, advice, options, slope] : cases) {
    CHECK_THAT(run("line", text, "--fix intercept=0"), ContainsSubstring(advice) && EndsWith("exit 2\n"));
    check_fit(run("line", text, std::string("--fix intercept=0 ") + options), {0, slope});
  }
}

TEST_CASE("fit_file draws when asked, and runs without gnuplot", "[files]") {
  if (!is_built()) return;
  const files::Scratch scratch;
  CHECK_THAT(run("line", points, "--plot a.svg", "PATH=."), EndsWith("gnuplot was not found.\nexit 0\n"));
  std::filesystem::create_symlink("data", "link.svg");
  CHECK_THAT(run("line", points, "--plot link.svg"), ContainsSubstring("would replace the data"));
  if (!files::has_gnuplot()) return;
  CHECK_THAT(run("line", "t_0,`v`\n" + std::string(points), "--plot a.svg"), EndsWith("is in a.svg\nexit 0\n"));
  for (const char* text : {">t_0<", ">`v`<", ">95% band<", ">residual<"}) {
    CHECK_THAT(files::contents_of("a.svg"), ContainsSubstring(text));
  }
}

TEST_CASE("fit_file gives the errors of a fit at a limit, and fails until its advice is followed", "[files]") {
  if (!is_built()) return;
  const files::Scratch scratch;
  // Only one point lies on the rise, so the best rate is infinite. The top is the mean of the last four.
  const char* step = "0 0\n1 0\n2 0\n3 0\n4 1.4\n5 2.1\n6 2.1\n7 2\n8 1.8\n";
  const std::string output = run("logistic", step);
  CHECK_THAT(output, ContainsSubstring("flat: ") && ContainsSubstring("amplitude = 2.000 +/- 0.046"));
  CHECK_THAT(output, !ContainsSubstring("try --start") && EndsWith("exit 1\n"));
  CHECK_THAT(run("logistic", step, "--fix rate=20"), EndsWith("exit 0\n"));
}

}  // namespace fit_file_tests
