// Compiles each model's hand-written form into the loops that the peers call, and verifies it.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <utility>

#include "curves/models.hpp"
#include "curves/peaks.hpp"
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

/// Goes through the Jacobian in the order of memory: a point at a time for rows, else a peak at a time, in a loop that
/// the compiler can vectorise.
template <class Shape, int Size, Layout Jacobian>
[[gnu::flatten]] void spectrum_kernel(Eigen::Index points, const double* __restrict x, const double* __restrict y,
                                      const double* p, double* __restrict residuals, double* __restrict jacobian) {
  Eigen::Vector<double, Size> q = Eigen::Vector<double, Size>::Map(p);
  for (int k = 4; k < Size; k += 3) q[k] = 1 / q[k];
  const auto put = [&](Eigen::Index i, int j, double derivative) {
    if constexpr (Jacobian != Layout::none)
      jacobian[Jacobian == Layout::rows ? i * Size + j : j * points + i] = derivative;
  };
  const auto baseline = [&](Eigen::Index i) {
    put(i, 0, 1);
    put(i, 1, x[i]);
    return q[0] + q[1] * x[i] - y[i];
  };
  const auto peak = [&](Eigen::Index i, int k) {
    const double z = (x[i] - q[k + 1]) * q[k + 2];
    double fall = 0;
    const double shape = Shape::by_hand(z, fall);
    const double slope = q[k] * q[k + 2] * fall * z;
    put(i, k, shape);
    put(i, k + 1, slope);
    put(i, k + 2, slope * z);
    return q[k] * shape;
  };
  for (Eigen::Index i = 0; i < points; ++i) {
    double sum = baseline(i);
    for (int k = 2; Jacobian == Layout::rows && k < Size; k += 3) sum += peak(i, k);
    residuals[i] = sum;
  }
  for (int k = 2; Jacobian != Layout::rows && k < Size; k += 3) {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (Eigen::Index i = 0; i < points; ++i) residuals[i] += peak(i, k);
  }
}

template <class Model, int Size>
double value_of(double x, const double* p) {
  return Model{}(x, Eigen::Vector<double, Size>::Map(p));
}

template <class Model>
Curve curve_of() {
  const Eigen::VectorXd truth = Eigen::VectorXd::Map(Model::truth.data(), parameter_count<Model>);
  return {Model::name,
          truth,
          truth,
          Model::range[0],
          Model::range[1],
          value_of<Model, parameter_count<Model>>,
          kernel<Model, Layout::none>,
          kernel<Model, Layout::columns>,
          kernel<Model, Layout::rows>};
}

/// Uneven peaks about five widths apart, so that each overlaps its neighbours.
template <class Shape, int Size>
Curve spectrum_of() {
  constexpr int peaks = (Size - 2) / 3;
  Eigen::VectorXd truth(Size);
  truth.head<2>() << 10, 1.0 / peaks;
  Eigen::VectorXd scale = truth;
  for (int k = 0; k < peaks; ++k) {
    const double height = 70 + 30 * sin(1.7 * k);
    const double width = 1 + 0.25 * cos(2.3 * k);
    truth.segment<3>(2 + 3 * k) << height, 5 * (k + 1) + 0.7 * sin(2.9 * k), width;
    scale.segment<3>(2 + 3 * k) << height, width, width;
  }
  return {spectrum_name<Shape>(Size),
          truth,
          scale,
          0,
          5 * (peaks + 1),
          value_of<Spectrum<Shape>, Size>,
          spectrum_kernel<Shape, Size, Layout::none>,
          spectrum_kernel<Shape, Size, Layout::columns>,
          spectrum_kernel<Shape, Size, Layout::rows>};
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
  const auto add = [&](const Curve& curve) {
    if (!agrees_with_differences(curve)) {
      std::cerr << "The hand-written form of " << curve.name << " is wrong.\n";
      std::exit(EXIT_FAILURE);
    }
    curves.emplace(curve.name, curve);
  };
  for_each_model<Models>([&]<class Model>(Model) { add(curve_of<Model>()); });
  for_each_model<Shapes>([&]<class Shape>(Shape) {
    [&]<std::size_t... K>(std::index_sequence<K...>) {
      (add(spectrum_of<Shape, spectrum_sizes[K]>()), ...);
    }(std::make_index_sequence<spectrum_sizes.size()>());
  });
  return curves;
}

}  // namespace

const Curve& curve_named(const std::string& name) {
  static const auto curves = verified_curves();
  return curves.at(name);
}

}  // namespace bench
