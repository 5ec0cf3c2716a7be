#include "peers/ceres_sparse.hpp"

#include <ceres/ceres.h>

#include <Eigen/Cholesky>
#include <array>
#include <memory>
#include <sstream>

namespace bench {
namespace {

using Eigen::Matrix3d, Eigen::Quaterniond, Eigen::Vector2d, Eigen::Vector3d;
template <int Rows, int Columns>
using Jacobian = Eigen::Map<Eigen::Matrix<double, Rows, Columns, Eigen::RowMajor>>;

Matrix3d hat(const Vector3d& v) { return Matrix3d{{0, -v.z(), v.y()}, {v.z(), 0, -v.x()}, {-v.y(), v.x(), 0}}; }

class Reprojection : public ceres::SizedCostFunction<2, 9, 3> {
 public:
  explicit Reprojection(const Vector2d& pixel) : pixel_{pixel.x(), pixel.y()} {}

  bool Evaluate(const double* const* blocks, double* residuals, double** jacobians) const override {
    const double* camera = blocks[0];
    const Vector3d w(camera), point(blocks[1]);
    const double square = std::max(w.squaredNorm(), 1e-30), angle = std::sqrt(square);
    const double a = std::sin(angle) / angle, b = (1 - std::cos(angle)) / square;
    const Vector3d turned = point + a * w.cross(point) + b * w.cross(w.cross(point));
    const Vector3d seen = turned + Vector3d(camera + 3);
    const Vector2d p = seen.head<2>() / -seen.z();
    const double r = p.squaredNorm(), distortion = 1 + r * (camera[7] + r * camera[8]);
    for (int k = 0; k < 2; ++k) residuals[k] = camera[6] * distortion * p[k] - pixel_.data()[k];
    if (jacobians == nullptr) return true;

    const Eigen::Matrix2d by_p =
        camera[6] / -seen.z() *
        (distortion * Eigen::Matrix2d::Identity() + (2 * camera[7] + 4 * camera[8] * r) * p * p.transpose());
    Eigen::Matrix<double, 2, 3> by_seen;
    by_seen << by_p, by_p * p;
    const Eigen::Matrix<double, 2, 3> by_turn = by_seen * hat(-turned);
    const Matrix3d once = hat(w), twice = once * once;
    Jacobian<2, 9>{jacobians[0]} << by_turn + by_turn * (b * once + (1 - a) / square * twice), by_seen, distortion * p,
        camera[6] * r * p, camera[6] * r * r * p;
    Jacobian<2, 3>{jacobians[1]} = by_seen + by_seen * (a * once + b * twice);
    return true;
  }

 private:
  std::array<double, 2> pixel_;
};

/// A position and a quaternion. PoseError differentiates by the step itself, so the Jacobians here only drop a column.
class PoseManifold : public ceres::Manifold {
 public:
  [[nodiscard]] int AmbientSize() const override { return 7; }
  [[nodiscard]] int TangentSize() const override { return 6; }

  bool Plus(const double* x, const double* step, double* to) const override {
    const Vector3d turn(step + 3);
    Eigen::Map<Vector3d>{to} = Vector3d(x) + Vector3d(step);
    Eigen::Map<Quaterniond>{to + 3} = Quaterniond(x + 3) * Eigen::AngleAxisd(turn.norm(), turn.normalized());
    return true;
  }
  bool PlusJacobian(const double* /*x*/, double* jacobian) const override {
    Jacobian<7, 6>{jacobian}.setIdentity();
    return true;
  }
  bool Minus(const double* /*y*/, const double* /*x*/, double* /*to*/) const override { return false; }
  bool MinusJacobian(const double* /*x*/, double* /*jacobian*/) const override { return false; }
};

class PoseError : public ceres::SizedCostFunction<6, 7, 7> {
 public:
  PoseError(const readers::SpatialPose& measured, const Eigen::Matrix<double, 6, 6>& information)
      : shift_(std::get<0>(measured)), back_(std::get<1>(measured).conjugate()), root_(information.llt().matrixU()) {}

  bool Evaluate(const double* const* blocks, double* residuals, double** jacobians) const override {
    const Quaterniond from = Quaterniond(blocks[0] + 3).conjugate(), between = from * Quaterniond(blocks[1] + 3);
    const Vector3d move = from * (Vector3d(blocks[1]) - Vector3d(blocks[0]));
    Quaterniond turn = back_ * between;
    if (turn.w() < 0) turn.coeffs() *= -1;
    const Vector3d shift = back_ * (move - shift_);
    const Eigen::Vector<double, 6> error(shift.x(), shift.y(), shift.z(), turn.x(), turn.y(), turn.z());
    Eigen::Map<Eigen::Vector<double, 6>>{residuals} = root_ * error;
    if (jacobians == nullptr) return true;

    const Matrix3d by_position = (back_ * from).matrix();
    const Matrix3d by_turn = (turn.w() * Matrix3d::Identity() + hat(turn.vec())) / 2;
    std::array<Eigen::Matrix<double, 6, 7>, 2> by;
    for (auto& part : by) part.setZero();
    by[0].block<3, 6>(0, 0) << -by_position, back_.matrix() * hat(move);
    by[0].block<3, 3>(3, 3) = -by_turn * between.matrix().transpose();
    by[1].block<3, 3>(0, 0) = by_position;
    by[1].block<3, 3>(3, 3) = by_turn;
    for (std::size_t k = 0; k < 2; ++k) {
      if (jacobians[k] != nullptr) Jacobian<6, 7>{jacobians[k]} = root_.lazyProduct(by[k]);
    }
    return true;
  }

 private:
  Vector3d shift_;
  Quaterniond back_;
  Eigen::Matrix<double, 6, 6> root_;
};

SparseRun solve(ceres::Problem& problem, ceres::Solver::Options options, const std::string& settings) {
  std::istringstream parts(settings);
  std::string solver, strategy;
  std::getline(std::getline(parts, solver, '/'), strategy, '/') >> options.initial_trust_region_radius;
  if (solver == "LAPACK_SCHUR") options.dense_linear_algebra_library_type = ceres::LAPACK;
  ceres::StringToLinearSolverType(solver == "LAPACK_SCHUR" ? "DENSE_SCHUR" : solver, &options.linear_solver_type);
  ceres::StringToTrustRegionStrategyType(strategy, &options.trust_region_strategy_type);
  options.preconditioner_type = ceres::SCHUR_JACOBI;
  options.max_num_iterations = 100;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  return {summary.total_time_in_seconds, summary.IsSolutionUsable() ? summary.final_cost : HUGE_VAL,
          summary.num_successful_steps + summary.num_unsuccessful_steps - 1};
}

}  // namespace

SparseRun run_ceres(readers::Scene scene, const std::string& settings) {
  ceres::Problem problem;
  for (std::size_t k = 0; k < scene.pixels.size(); ++k) {
    problem.AddResidualBlock(new Reprojection(scene.pixels[k]), nullptr,
                             scene.cameras.data()[scene.camera_of[k]].data(),
                             scene.points.data()[scene.point_of[k]].data());
  }
  ceres::Solver::Options options;
  options.linear_solver_ordering = std::make_shared<ceres::ParameterBlockOrdering>();
  for (auto& point : scene.points) options.linear_solver_ordering->AddElementToGroup(point.data(), 0);
  for (auto& camera : scene.cameras) options.linear_solver_ordering->AddElementToGroup(camera.data(), 1);
  return solve(problem, options, settings);
}

SparseRun run_ceres(const readers::SpatialGraph& graph, const std::string& settings) {
  std::vector<Eigen::Vector<double, 7>> poses;
  poses.reserve(graph.poses.size());
  for (const auto& [at, turn] : graph.poses)
    poses.emplace_back(at.x(), at.y(), at.z(), turn.x(), turn.y(), turn.z(), turn.w());
  ceres::Problem problem;
  auto* manifold = new PoseManifold;
  for (auto& pose : poses) problem.AddParameterBlock(pose.data(), 7, manifold);
  for (const int fixed : graph.fixed) problem.SetParameterBlockConstant(poses.data()[fixed].data());
  for (std::size_t k = 0; k < graph.from.size(); ++k) {
    problem.AddResidualBlock(new PoseError(graph.measurements[k], graph.information[k]), nullptr,
                             poses.data()[graph.from[k]].data(), poses.data()[graph.to[k]].data());
  }
  return solve(problem, {}, settings);
}

}  // namespace bench
