#pragma once

#include <array>
#include <random>
#include <residua/residua.hpp>

#include "support/stationary.hpp"

/// Random fits of everyday models from far starts, and a judge of what they claim.
namespace zoo {

/// Many models in one type, so that they are compiled once.
struct Model {
  static constexpr std::array sizes{3, 4, 3, 4, 4, 3, 3, 4, 3, 3, 4, 3};
  std::size_t kind = 0;

  template <class T, class Parameters>
  T operator()(T x, const Parameters& p) const {
    switch (kind) {
      case 0:
        return p[0] * exp(-p[1] * x) + p[2];
      case 1:
        return p[0] * exp(-p[1] * x) + p[2] * exp(-3 * p[3] * x);
      case 2:
        return p[0] * exp(-(x - p[1]) * (x - p[1]) / (p[2] * p[2]));
      case 3:
        return p[0] / (1 + exp(-p[1] * (x - p[2]))) + p[3];
      case 4:
        return p[0] * exp(-p[3] * x / 4) * sin(p[1] * x + p[2]);
      case 5:
        return p[0] * pow(x, p[1]) + p[2];
      case 6:
        return p[0] * x / (p[1] + x + x * x / p[2]);
      case 7:
        return p[0] / (1 + (x - p[1]) * (x - p[1]) / (p[2] * p[2])) + p[3];
      case 8:
        return p[0] * log(x + p[1]) + p[2];
      case 9:
        return p[0] * tanh(p[1] * (x - p[2]));
      case 10:
        return p[0] * p[1] * exp(-p[2] * x) + p[3];  // only the product is determined
      default:
        return p[0] * (1 - exp(-p[1] * x)) * exp(-p[2] * x / 8);
    }
  }
};

struct Case {
  Model model;
  Eigen::VectorXd x;
  Eigen::VectorXd y;
  Eigen::VectorXd start;

  Case(Model its_model, Eigen::VectorXd its_x, Eigen::VectorXd its_y, Eigen::VectorXd its_start)
      : model(its_model), x(std::move(its_x)), y(std::move(its_y)), start(std::move(its_start)) {}

  /// Each starting value is off by a factor of up to `spread`, and one in eight has the wrong sign.
  /// All numbers are exact in float.
  Case(unsigned seed, double spread) : model{seed % Model::sizes.size()} {
    std::mt19937 engine(seed);
    const auto uniform = [&](double low, double high) { return low + (high - low) * double(engine()) / 0x1p32; };
    const auto rounded = [](double value) { return double{static_cast<float>(value)}; };
    Eigen::VectorXd truth(Model::sizes.at(model.kind));
    for (double& value : truth) value = uniform(0.5, 3);
    start = truth;
    for (double& value : start) value = rounded(value * pow(spread, uniform(-1, 1)) * (engine() % 8 == 0 ? -1 : 1));
    const double noise = pow(10, uniform(-3, -0.5));
    x = Eigen::VectorXd::LinSpaced(Eigen::Index(8 + engine() % 40), 0.125, 6).unaryExpr(rounded);
    y = x;
    for (double& value : y) value = rounded(model(value, truth) + noise * uniform(-1, 1));
  }

  [[nodiscard]] support::PreciseVector operator()(const support::PreciseVector& p) const {
    support::PreciseVector residuals(x.size());
    for (Eigen::Index i = 0; i < x.size(); ++i) residuals[i] = model(static_cast<long double>(x[i]), p) - y[i];
    return residuals;
  }

  /// The standard errors at a point, each from what is left of its column of J when the others are projected out.
  /// Any parameter that is `held` counts as exact.
  [[nodiscard]] Eigen::VectorXd standard_errors(const Eigen::VectorXd& point, Eigen::Index degrees_of_freedom,
                                                Eigen::Index held = -1) const {
    const support::PreciseVector p = point.cast<long double>();
    const long double deviation = (*this)(p).norm() / std::sqrt(static_cast<long double>(degrees_of_freedom));
    support::PreciseMatrix jacobian = support::central_differences(*this, p);
    if (held >= 0) jacobian.col(held).setZero();
    const Eigen::Index last = p.size() - 1;
    Eigen::VectorXd errors(p.size());
    for (Eigen::Index j = 0; j <= last; ++j) {
      support::PreciseMatrix columns = jacobian;
      columns.col(j).swap(columns.col(last));
      const support::PreciseVector lengths = columns.colwise().norm();
      for (Eigen::Index k = 0; k < last; ++k) {
        if (!(columns.col(k).norm() > 1e-9L * lengths[k])) continue;
        const support::PreciseVector unit = columns.col(k).normalized();
        for (Eigen::Index later = k + 1; later <= last; ++later)
          columns.col(later) -= unit.dot(columns.col(later)) * unit;
      }
      errors[j] = static_cast<double>(deviation / columns.col(last).norm());
    }
    return errors;
  }
};

}  // namespace zoo
