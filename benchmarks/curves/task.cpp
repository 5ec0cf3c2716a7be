#include "curves/task.hpp"

#include <cmath>
#include <limits>
#include <random>

namespace bench {

void Task::residuals(const double* p, double* out) const {
  curve->residuals(points(), x.data(), y.data(), p, out, nullptr);
}

void Task::linearise(const double* p, double* out, double* jacobian, Eigen::StorageOptions order) const {
  const bool by_rows = order == Eigen::RowMajor;
  if (!differences) {
    (by_rows ? curve->by_rows : curve->by_columns)(points(), x.data(), y.data(), p, out, jacobian);
    return;
  }
  residuals(p, out);
  const auto centre = Eigen::VectorXd::Map(out, points());
  // Kept between calls, so that a small fit is not charged for allocating them.
  static Eigen::VectorXd moved;
  static Eigen::VectorXd spare;
  moved = Eigen::VectorXd::Map(p, size());
  spare.resize(points());
  for (Eigen::Index j = 0; j < size(); ++j) {
    const double step = std::sqrt(std::numeric_limits<double>::epsilon()) * (p[j] == 0 ? 1 : std::abs(p[j]));
    auto ahead = Eigen::VectorXd::Map(by_rows ? spare.data() : jacobian + j * points(), points());
    moved[j] += step;
    residuals(moved.data(), ahead.data());
    moved[j] = p[j];
    const auto slope = (ahead - centre) * (1 / step);
    if (by_rows) {
      Eigen::MatrixXd::Map(jacobian, size(), points()).row(j) = slope;
    } else {
      ahead = slope;
    }
  }
}

double Task::penalty(double residual) const {
  const double k = loss_scale;
  if (loss == Loss::cauchy) return k * k * std::log1p(residual * residual / (k * k));
  if (loss == Loss::huber && std::abs(residual) > k) return k * (2 * std::abs(residual) - k);
  return residual * residual;
}

double Task::chi_square(const Eigen::VectorXd& p) const {
  long double sum = 0;
  for (int i = 0; i < points(); ++i) sum += penalty(curve->value(x[i], p.data()) - y[i]);
  return static_cast<double>(sum);
}

Task make_task(const Curve& curve, int points) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution offset(0.1, 0.3);
  std::bernoulli_distribution above;
  Task task;
  task.curve = &curve;
  task.start = curve.truth;
  for (int j = 0; j < task.size(); ++j) {
    const double sign = above(random) ? 1 : -1;
    task.start[j] += sign * offset(random) * curve.scale[j];
  }
  task.x = Eigen::VectorXd::LinSpaced(points, curve.low, curve.high);
  task.y = task.x.unaryExpr([&](double x) { return curve.value(x, curve.truth.data()); });
  task.noise = 0.02 * (task.y.maxCoeff() - task.y.minCoeff());
  std::normal_distribution noise(0.0, task.noise);
  for (double& y : task.y) y += noise(random);
  return task;
}

Task with_active_bound(Task task) {
  task.upper.setConstant(task.size(), std::numeric_limits<double>::infinity());
  task.lower = -task.upper;
  const double truth = task.curve->truth[0];
  (task.start[0] < truth ? task.upper : task.lower)[0] = truth + 0.25 * (task.start[0] - truth);
  return task;
}

Task with_outliers(Task task, Loss loss) {
  std::mt19937_64 random(2);
  std::bernoulli_distribution outlier(0.05);
  std::uniform_real_distribution distance(10.0, 30.0);
  for (double& y : task.y) y += outlier(random) ? task.noise * distance(random) : 0;
  task.loss = loss;
  task.loss_scale = 2 * task.noise;
  return task;
}

Task with_counts(Task task) {
  std::mt19937_64 random(3);
  for (int i = 0; i < task.points(); ++i) {
    task.y[i] = std::poisson_distribution(task.curve->value(task.x[i], task.curve->truth.data()))(random);
  }
  return task;
}

}  // namespace bench
