// Compiles each model's hand-written form into the loops that the peers call, and verifies it.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>

#include "curves/models.hpp"
#include "curves/task.hpp"

namespace bench {
namespace {

enum class Layout { none, columns, rows };

/// With `restrict` and local copies the compiler hoists what depends on p alone, and vectorises where it can.
/// Without a Jacobian it drops the derivatives as dead code.
template <class Model, Layout Jacobian>
[[gnu::flatten]] void kernel(Eigen::Index points, const double* __restrict x, const double* __restrict y,
                             const double* p, double* __restrict residuals, double* __restrict jacobian) {
  constexpr int size = parameter_count<Model>;
  Eigen::Vector<double, size> parameters;
  std::copy_n(p, size, parameters.data());
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (Eigen::Index i = 0; i < points; ++i) {
    std::array<double, Model::truth.size()> derivatives{};
    residuals[i] = Model::by_hand(x[i], parameters.data(), derivatives.data()) - y[i];
    if constexpr (Jacobian != Layout::none) {
      for (Eigen::Index j = 0; j < size; ++j) {
        jacobian[Jacobian == Layout::rows ? i * size + j : j * points + i] = derivatives[static_cast<std::size_t>(j)];
      }
    }
  }
}

/// Compares the hand-written value and derivatives with the user's form and its central differences.
bool agrees_with_differences(const Curve& curve) {
  const Task task = make_task(curve, 37);
  const auto values = [&](const Eigen::VectorXd& p) -> Eigen::VectorXd {
    return task.x.unaryExpr([&](double x) { return curve.value(x, p.data()); });
  };
  Eigen::VectorXd residuals(task.points());
  Eigen::MatrixXd columns(task.points(), task.size());
  Eigen::MatrixXd rows(task.size(), task.points());
  task.linearise(task.start.data(), residuals.data(), columns.data(), Eigen::ColMajor);
  task.linearise(task.start.data(), residuals.data(), rows.data(), Eigen::RowMajor);
  task.residuals(task.start.data(), residuals.data());
  bool agrees = residuals.isApprox(values(task.start) - task.y, 1e-12) && columns.isApprox(rows.transpose(), 1e-12);
  for (int j = 0; j < task.size(); ++j) {
    const Eigen::VectorXd step = 1e-6 * task.start[j] * Eigen::VectorXd::Unit(task.size(), j);
    const Eigen::VectorXd slope = (values(task.start + step) - values(task.start - step)) / (2 * step[j]);
    agrees = agrees && columns.col(j).isApprox(slope, 1e-6);
  }
  return agrees;
}

std::map<std::string, Curve> verified_curves() {
  std::map<std::string, Curve> curves;
  for_each_model<Models>([&]<class Model>(Model) {
    const Curve curve{Model::name,
                      Eigen::VectorXd::Map(Model::truth.data(), parameter_count<Model>),
                      Model::range[0],
                      Model::range[1],
                      [](double x, const double* p) { return Model{}(x, p); },
                      kernel<Model, Layout::none>,
                      kernel<Model, Layout::columns>,
                      kernel<Model, Layout::rows>};
    if (!agrees_with_differences(curve)) {
      std::cerr << "The hand-written form of " << curve.name << " is wrong.\n";
      std::exit(EXIT_FAILURE);
    }
    curves.emplace(curve.name, curve);
  });
  return curves;
}

}  // namespace

const Curve& curve_named(const std::string& name) {
  static const auto curves = verified_curves();
  return curves.at(name);
}

}  // namespace bench
