#pragma once

#include <Eigen/Core>
#include <string>

namespace bench {

/// Writes model - y for `points` points, and the Jacobian if the function is one that has it.
using Kernel = void (*)(Eigen::Index points, const double* x, const double* y, const double* p, double* residuals,
                        double* jacobian);

/// A model behind function pointers. Each holds the whole loop over the points, with the model inlined into it.
struct Curve {
  std::string name;
  Eigen::VectorXd truth;
  Eigen::VectorXd scale;  ///< what a start's error is a share of: the truth, or a peak's width for its centre
  double low;
  double high;
  double (*value)(double x, const double* p);  ///< the user's form, which no peer runs
  Kernel residuals;
  Kernel by_columns;
  Kernel by_rows;
};

/// The curve of that name. Ends the program if its hand-written form disagrees with the user's form.
const Curve& curve_named(const std::string& name);

enum class Loss { squares, huber, cauchy };

/// One fit, as every solver gets it.
struct Task {
  const Curve* curve = nullptr;
  Eigen::VectorXd x;
  Eigen::VectorXd y;
  Eigen::VectorXd start;
  double noise = 0;  ///< the standard deviation of y
  bool differences = false;
  Eigen::VectorXd lower;  ///< empty without bounds
  Eigen::VectorXd upper;
  Loss loss = Loss::squares;
  double loss_scale = 0;

  [[nodiscard]] int points() const { return static_cast<int>(x.size()); }
  [[nodiscard]] int size() const { return static_cast<int>(start.size()); }
  [[nodiscard]] bool plain() const { return loss == Loss::squares && lower.size() == 0; }

  void residuals(const double* p, double* out) const;

  /// Residuals and Jacobian: the hand-written one, or forward differences if `differences` is set.
  void linearise(const double* p, double* out, double* jacobian, Eigen::StorageOptions order) const;

  /// Twice the loss of one residual.
  [[nodiscard]] double penalty(double residual) const;

  /// The sum of the penalties, from the user's form of the model. This judges every solver; none of them runs it.
  [[nodiscard]] double chi_square(const Eigen::VectorXd& p) const;
};

/// Evenly spaced points with seeded Gaussian noise of 2% of the curve's span, and a start with each parameter
/// off by 10 to 30% of its scale. The start does not depend on the number of points.
Task make_task(const Curve& curve, int points);

/// Adds one bound between the start and the truth, so that it is active at the minimum.
Task with_active_bound(Task task);

/// Moves one point in twenty by 10 to 30 standard deviations, and sets a loss with a scale of two.
Task with_outliers(Task task, Loss loss);

/// Replaces y with Poisson counts whose mean is the curve.
Task with_counts(Task task);

}  // namespace bench
