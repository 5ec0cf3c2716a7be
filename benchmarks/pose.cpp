// A camera's pose from matches between points and pixels, against Ceres's TinySolver with a hand-written Jacobian.
//
//   benchmark_pose [--sizes=100,1000,1e4]

#include <random>
#include <residua/residua.hpp>
#include <vector>

#include "support/arguments.hpp"
#include "support/table.hpp"
#include "support/timing.hpp"

#ifdef RESIDUA_BENCHMARK_CERES
#include <ceres/tiny_solver.h>
#endif

namespace {

using namespace bench;

constexpr double focal_length = 800;

struct Scene {
  std::vector<Eigen::Vector3d> points;
  std::vector<Eigen::Vector2d> pixels;
  Eigen::Isometry3d start;
};

const auto reprojection = [](const auto& point, const auto& pixel, const auto& pose) {
  const auto seen = (pose * point).eval();
  return (seen.template head<2>() * (focal_length / seen.z()) - pixel).eval();
};

/// Pixels with a noise of one half, and a start that is off by about `miss` radians and `miss` of the distance.
Scene make_scene(int matches, double miss) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> anywhere(-2, 2);
  std::normal_distribution<double> noise(0, 0.5);
  const Eigen::Isometry3d truth =
      Eigen::Translation3d(0.3, -0.2, 6) * residua::exp_rotation(Eigen::Vector3d{0.4, -1.1, 0.2});
  Scene scene;
  for (int i = 0; i < matches; ++i) {
    scene.points.push_back({anywhere(random), anywhere(random), anywhere(random)});
    scene.pixels.push_back(reprojection(scene.points.back(), Eigen::Vector2d{noise(random), noise(random)}, truth));
  }
  const Eigen::Vector3d direction = Eigen::Vector3d{2, -1, 2} / 3;
  scene.start = Eigen::Translation3d(6 * miss * direction) * truth * residua::exp_rotation(miss * direction);
  return scene;
}

#ifdef RESIDUA_BENCHMARK_CERES

/// The parameters are the translation and a rotation vector w, which turns the start. All that depends on them alone is
/// computed once, and the rows are ordered so that the compiler can vectorise the loop.
struct HandWritten {
  using Scalar = double;
  enum { NUM_RESIDUALS = Eigen::Dynamic, NUM_PARAMETERS = 6 };

  const Scene* scene;

  [[nodiscard]] int NumResiduals() const { return 2 * static_cast<int>(scene->points.size()); }

  bool operator()(const double* p, double* residuals, double* jacobian) const {
    jacobian != nullptr ? fill<true>(p, residuals, jacobian) : fill<false>(p, residuals, jacobian);
    return true;
  }

  template <bool WithJacobian>
  void fill(const double* p, double* __restrict residuals, double* __restrict jacobian) const {
    const Eigen::Vector3d t{p[0], p[1], p[2]};
    const Eigen::Vector3d w{p[3], p[4], p[5]};
    const Eigen::Matrix3d r = residua::exp_rotation(w) * scene->start.linear();
    const double angle = std::max(w.norm(), 1e-6);
    const Eigen::Matrix3d cross{{0, -w[2], w[1]}, {w[2], 0, -w[0]}, {-w[1], w[0], 0}};
    const Eigen::Matrix3d left = Eigen::Matrix3d::Identity() + (1 - std::cos(angle)) / (angle * angle) * cross +
                                 (angle - std::sin(angle)) / (angle * angle * angle) * cross * cross;
    const auto n = std::ssize(scene->points);
    const double* point = scene->points.front().data();
    const double* pixel = scene->pixels.front().data();
#pragma GCC ivdep
    for (Eigen::Index i = 0; i < n; ++i) {
      double q[3];
      for (int k = 0; k < 3; ++k)
        q[k] = r(k, 0) * point[3 * i] + r(k, 1) * point[3 * i + 1] + r(k, 2) * point[3 * i + 2];
      const double inverse = 1 / (q[2] + t[2]);
      const double scale = focal_length * inverse;
      const double u = (q[0] + t[0]) * scale, v = (q[1] + t[1]) * scale;
      residuals[i] = u - pixel[2 * i];
      residuals[n + i] = v - pixel[2 * i + 1];
      if constexpr (WithJacobian) {
        const double du = -u * inverse, dv = -v * inverse;
        const double by_move[2][3] = {{scale, 0, du}, {0, scale, dv}};
        const double by_turn[2][3] = {{q[1] * du, q[2] * scale - q[0] * du, -q[1] * scale},
                                      {q[1] * dv - q[2] * scale, -q[0] * dv, q[0] * scale}};
        for (int c = 0; c < 2; ++c) {
          for (int k = 0; k < 3; ++k) {
            jacobian[(2 * k + c) * n + i] = by_move[c][k];
            jacobian[(2 * (3 + k) + c) * n + i] =
                by_turn[c][0] * left(0, k) + by_turn[c][1] * left(1, k) + by_turn[c][2] * left(2, k);
          }
        }
      }
    }
  }
};

/// The least time over TinySolver's settings in which its chi-square comes within 1e-8 of `chi_square`.
double time_tiny_solver(const Scene& scene, double chi_square) {
  double best = std::numeric_limits<double>::infinity();
  for (const double radius : {1e4, 1e8, 1e16}) {
    for (double tolerance = 1e6; tolerance > 1e-12; tolerance /= 10) {
      const auto solve = [&] {
        ceres::TinySolver<HandWritten> solver;
        solver.options.function_tolerance = tolerance * chi_square;
        solver.options.initial_trust_region_radius = radius;
        Eigen::Vector<double, 6> p;
        p << scene.start.translation(), 0, 0, 0;
        return 2 * solver.Solve(HandWritten{&scene}, &p).final_cost;
      };
      if (!(solve() <= chi_square * (1 + 1e-8))) continue;
      best = std::min(best, best_seconds(solve));
      break;
    }
  }
  return best;
}

#else

double time_tiny_solver(const Scene& /*scene*/, double /*chi_square*/) { return std::nan(""); }

#endif

}  // namespace

int main(int count, char** words) {
  const Arguments arguments(count, words, {{"--sizes", {{}, {"100", "1000", "1e4"}}}});
  retain_freed_memory();
  print_machine();
  print_header({"Matches", "Start is off by", "Residua", "TinySolver", "Ratio"});
  bool converged = true;
  for (const int matches : arguments.sizes("--sizes")) {
    for (const double miss : {0.01, 0.1, 0.3}) {
      const Scene scene = make_scene(matches, miss);
      const auto solve = [&] {
        return residua::vector_fit(reprojection, std::tie(scene.points, scene.pixels), scene.start);
      };
      const auto fit = solve();
      converged = converged && fit.converged();
      const double own = best_seconds(solve, 0.15);
      const double peer = time_tiny_solver(scene, fit.chi_square);
      print_row({std::to_string(matches), rounded(miss), duration(own), duration(peer), rounded(peer / own)});
    }
  }
  return converged ? EXIT_SUCCESS : EXIT_FAILURE;
}
