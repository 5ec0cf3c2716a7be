#include <sstream>

#include "sparse/networks.hpp"

namespace refusal_tests {

using namespace residua;
using namespace networks;

template <class... Options>
std::string refusal(const Network& network, const Options&... options) {
  SparseProblem problem;
  const auto points = network.add_to(problem, options...);
  const auto fit = problem.solve();
  CHECK(fit.status == Status::invalid_input);
  CHECK(fit[points][0].array().isNaN().all());
  return fit.message();
}

TEST_CASE("A mistake in a sparse problem is named with its place", "[sparse]") {
  Network network(5);
  SECTION("indices") {
    network.to[3] = GENERATE(5, -1);
    CHECK_THAT(refusal(network),
               ContainsSubstring("residual 3 of group 0 names block " + std::to_string(network.to[3])));
    network.to[3] = network.from[3];
    CHECK_THAT(refusal(network), ContainsSubstring("twice"));
    network.to.pop_back();
    CHECK_THAT(refusal(network), ContainsSubstring("7 indices for 8 residuals"));
  }
  SECTION("numbers") {
    network.steps[6][1] = 1e200;
    CHECK_THAT(refusal(network), ContainsSubstring("residual 6 of group 0 is not finite"));
    for (Vector2d& step : network.steps) step.setConstant(1e-200);
    CHECK_THAT(refusal(network), ContainsSubstring("other units"));
    network.steps[2][1] = NAN;
    CHECK_THAT(refusal(network), ContainsSubstring("datum 2"));
    network.start[4][0] = HUGE_VAL;
    CHECK_THAT(refusal(network), ContainsSubstring("block 4 of array 0"));
  }
  SECTION("options") {
    CHECK_THAT(refusal(network, Sigma{0}), ContainsSubstring("sigma of residual 0"));
    CHECK_THAT(refusal(network, Sigma{std::vector{1, 2}}), ContainsSubstring("2 entries for 8 residuals"));
    CHECK_THAT(refusal(network, Huber()), ContainsSubstring("needs a positive and finite scale"));
    std::vector<Eigen::Matrix2d> each(8, Eigen::Matrix2d{{1, 0}, {0, 0}});
    each[5] =
        GENERATE(Eigen::Matrix2d{{1, 2}, {2, 1}}, Eigen::Matrix2d{{1, 0.5}, {0, 1}}, Eigen::Matrix2d{{-1, 0}, {0, 1}});
    CHECK_THAT(refusal(network, InformationEach{each}), ContainsSubstring("information of residual 5"));
  }
  SECTION("blocks") {
    SparseProblem problem, other;
    const auto points = network.add_to(problem);
    const auto fit = problem.solve();
    CHECK_THAT(problem.covariance(fit, points[5]).message(), ContainsSubstring("block 5 is out of range"));
    CHECK(problem.covariance(SparseFit<double>(), points[1]).matrix.array().isNaN().all());
    CHECK_THAT(other.solve().message(), ContainsSubstring("no residuals"));
    other.hold(points[0]);
    CHECK_THAT(other.solve().message(), ContainsSubstring("not this problem's"));
    problem.hold(points);
    CHECK(problem.solve().converged());
    CHECK(problem.solve().parameters.isZero(0));
    problem.hold(points[7]);
    CHECK(problem.solve().bad_index() == 7);
  }
  SECTION("the blocks or the fit of another problem of the same shape") {
    SparseProblem problem, twin;
    const auto points = network.add_to(problem);
    const auto twin_points = network.add_to(twin);
    const auto fit = problem.solve();
    CHECK(std::ssize(fit[points]) == points.size());
    CHECK(fit[twin_points].empty());
    CHECK_THAT(problem.covariance(fit, twin_points[1]).message(), ContainsSubstring("not this problem's"));
    CHECK_THAT(twin.covariance(fit, twin_points[1]).message(), ContainsSubstring("a converged fit of this problem"));
    // A copy of a problem keeps its arrays.
    CHECK(SparseProblem(problem).solve()[points] == fit[points]);
  }
}

template <class Parser>
auto parsed(Parser parse, const std::string& text) {
  std::istringstream stream(text);
  return parse(stream);
}

TEST_CASE("A BAL file is read in any layout, or refused with its line", "[sparse]") {
  const auto error = [](const std::string& text) { return parsed(readers::parse_bal, text).error; };
  const std::string blocks = "0 0 0\n0 0 0 500 0 0\n1\n2\n-3e0";
  const auto scene =
      parsed(readers::parse_bal, "\xEF\xBB\xBF# made up\r\n1 1 1\r\n\r\n0\t0 +1.5 2\r\n" + blocks).contents;
  REQUIRE(scene.points.size() == 1);
  CHECK(scene.pixels[0] == Vector2d(1.5, 2));
  CHECK(scene.points[0] == Eigen::Vector3d(1, 2, -3));
  CHECK_THAT(error(""), StartsWith("line 1: expected the number of cameras"));
  CHECK_THAT(error("2000000000 1 1\n"), StartsWith("line 1: the counts are far too large"));
  CHECK_THAT(error("1 1 1\n0 1 1 2\n" + blocks), StartsWith("line 2: 1 is not a point's index"));
  CHECK_THAT(error("1 1 1\n0 0 1 nan\n" + blocks), StartsWith("line 2: expected a pixel"));
  CHECK_THAT(error("1 1 1\n0 0 1 2 3\n" + blocks), StartsWith("line 2: expected the end of the line"));
  CHECK_THAT(error("1 2 1\n0 0 1 2\n" + blocks), StartsWith("line 7") && EndsWith("the end of the file"));
  CHECK_THAT(error("1 1 1\n0 0 1 2\n" + blocks + "\n4"), StartsWith("line 8: the file holds more"));
}

TEST_CASE("A g2o file is read in any order, or refused with its line", "[sparse]") {
  const auto error = [](const std::string& text) { return parsed(readers::parse_g2o, text).error; };
  const std::string edge = "EDGE_SE2 7 3 1 0 0 4 1 0 5 0 6\n", poses = "VERTEX_SE2 3 0 0 0\nVERTEX_SE2 7 1 2 3\n";
  const auto graph = std::get<readers::PlanarGraph>(parsed(readers::parse_g2o, edge + poses + "FIX 7").contents);
  CHECK(graph.from == std::vector{1});
  CHECK(graph.fixed == std::vector{1});
  CHECK(graph.information.at(0) == Eigen::Matrix3d{{4, 1, 0}, {1, 5, 0}, {0, 0, 6}});
  CHECK_THAT(error(poses), ContainsSubstring("without an edge"));
  CHECK_THAT(error("\n" + edge), StartsWith("line 2: pose 7 has no VERTEX line"));
  CHECK_THAT(error(poses + poses), StartsWith("line 3: pose 3 is given twice"));
  CHECK_THAT(error(poses + edge.substr(0, 20)), StartsWith("line 3: expected an entry of the information"));
  CHECK_THAT(error(poses + "VERTEX_SE3:QUAT 1 0 0 0 0 0 0 1"), StartsWith("line 3: the file mixes"));
  CHECK_THAT(error("VERTEX_SE3:QUAT 1 0 0 0 0 0 0 0"), StartsWith("line 1: the quaternion"));
  CHECK_THAT(error(poses + "VERTEX_XY 1 0 0"), EndsWith("'VERTEX_XY'"));
}

}  // namespace refusal_tests
