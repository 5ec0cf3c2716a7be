#pragma once

#include <math.h>

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <numbers>
#include <string>
#include <tuple>
#include <type_traits>

#include "readers/nist.hpp"

/// The models of NIST's 27 nonlinear regressions. NIST's b1 is b[0].
namespace readers::nist {

template <class T>
T square(const T& value) {
  return value * value;
}

template <int Size, int Predictors = 1>
struct Shape {
  static constexpr int size = Size;
  static constexpr int predictors = Predictors;
};

struct Bennett : Shape<3> {
  static constexpr std::array names{"Bennett5"};
  auto operator()(auto x, const auto& b) const { return b[0] * pow(b[1] + x, -1 / b[2]); }
};

struct Chwirut : Shape<3> {
  static constexpr std::array names{"Chwirut1", "Chwirut2"};
  auto operator()(auto x, const auto& b) const { return exp(-b[0] * x) / (b[1] + b[2] * x); }
};

struct DanWood : Shape<2> {
  static constexpr std::array names{"DanWood"};
  auto operator()(auto x, const auto& b) const { return b[0] * pow(x, b[1]); }
};

struct Eckerle : Shape<3> {
  static constexpr std::array names{"Eckerle4"};
  auto operator()(auto x, const auto& b) const { return b[0] / b[1] * exp(-0.5 * square((x - b[2]) / b[1])); }
};

struct Enso : Shape<9> {
  static constexpr std::array names{"ENSO"};
  auto operator()(auto x, const auto& b) const {
    const auto angle = 2 * std::numbers::pi * x;
    return b[0] + b[1] * cos(angle / 12) + b[2] * sin(angle / 12) + b[4] * cos(angle / b[3]) +
           b[5] * sin(angle / b[3]) + b[7] * cos(angle / b[6]) + b[8] * sin(angle / b[6]);
  }
};

struct Gauss : Shape<8> {
  static constexpr std::array names{"Gauss1", "Gauss2", "Gauss3"};
  auto operator()(auto x, const auto& b) const {
    return b[0] * exp(-b[1] * x) + b[2] * exp(-square((x - b[3]) / b[4])) + b[5] * exp(-square((x - b[6]) / b[7]));
  }
};

struct Kirby : Shape<5> {
  static constexpr std::array names{"Kirby2"};
  auto operator()(auto x, const auto& b) const { return (b[0] + x * (b[1] + x * b[2])) / (1 + x * (b[3] + x * b[4])); }
};

struct Lanczos : Shape<6> {
  static constexpr std::array names{"Lanczos1", "Lanczos2", "Lanczos3"};
  auto operator()(auto x, const auto& b) const {
    return b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x);
  }
};

struct Mgh09 : Shape<4> {
  static constexpr std::array names{"MGH09"};
  auto operator()(auto x, const auto& b) const { return b[0] * x * (x + b[1]) / (x * (x + b[2]) + b[3]); }
};

struct Mgh10 : Shape<3> {
  static constexpr std::array names{"MGH10"};
  auto operator()(auto x, const auto& b) const { return b[0] * exp(b[1] / (x + b[2])); }
};

struct Mgh17 : Shape<5> {
  static constexpr std::array names{"MGH17"};
  auto operator()(auto x, const auto& b) const { return b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]); }
};

struct Misra1a : Shape<2> {
  static constexpr std::array names{"Misra1a", "BoxBOD"};
  auto operator()(auto x, const auto& b) const { return b[0] * (1 - exp(-b[1] * x)); }
};

struct Misra1b : Shape<2> {
  static constexpr std::array names{"Misra1b"};
  auto operator()(auto x, const auto& b) const { return b[0] * (1 - 1 / square(1 + b[1] * x / 2)); }
};

struct Misra1c : Shape<2> {
  static constexpr std::array names{"Misra1c"};
  auto operator()(auto x, const auto& b) const { return b[0] * (1 - 1 / sqrt(1 + 2 * b[1] * x)); }
};

struct Misra1d : Shape<2> {
  static constexpr std::array names{"Misra1d"};
  auto operator()(auto x, const auto& b) const { return b[0] * b[1] * x / (1 + b[1] * x); }
};

/// A model of log(y).
struct Nelson : Shape<3, 2> {
  static constexpr std::array names{"Nelson"};
  auto operator()(const auto& x, const auto& b) const { return b[0] - b[1] * x[0] * exp(-b[2] * x[1]); }
};

struct Rat42 : Shape<3> {
  static constexpr std::array names{"Rat42"};
  auto operator()(auto x, const auto& b) const { return b[0] / (1 + exp(b[1] - b[2] * x)); }
};

struct Rat43 : Shape<4> {
  static constexpr std::array names{"Rat43"};
  auto operator()(auto x, const auto& b) const { return b[0] / pow(1 + exp(b[1] - b[2] * x), 1 / b[3]); }
};

struct Roszman : Shape<4> {
  static constexpr std::array names{"Roszman1"};
  auto operator()(auto x, const auto& b) const { return b[0] - b[1] * x - atan(b[2] / (x - b[3])) / std::numbers::pi; }
};

struct Thurber : Shape<7> {
  static constexpr std::array names{"Thurber", "Hahn1"};
  auto operator()(auto x, const auto& b) const {
    return (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) / (1 + x * (b[4] + x * (b[5] + x * b[6])));
  }
};

using Models = std::tuple<Bennett, Chwirut, DanWood, Eckerle, Enso, Gauss, Kirby, Lanczos, Mgh09, Mgh10, Mgh17, Misra1a,
                          Misra1b, Misra1c, Misra1d, Nelson, Rat42, Rat43, Roszman, Thurber>;

/// Calls `visit(model, x, y)` with the problem's model and its data in the form that `curve_fit` takes.
/// False if none of `Among` has the problem's name, number of parameters and number of predictors.
template <class Among = Models, class Visitor>
bool visit_model(const NistProblem& problem, Visitor&& visit) {
  const auto offer = [&]<class Model>(Model model) {
    if (std::find(Model::names.begin(), Model::names.end(), problem.name) == Model::names.end()) return false;
    if (problem.linear || problem.parameters.size() != Model::size || problem.x.cols() != Model::predictors)
      return false;
    const Eigen::Matrix<double, Eigen::Dynamic, Model::predictors> x = problem.x;
    Eigen::VectorXd y = problem.y;
    if constexpr (std::is_same_v<Model, Nelson>) y = y.unaryExpr([](double value) { return log(value); });
    visit(model, x, y);
    return true;
  };
  return std::apply([&](auto... model) { return (offer(model) || ...); }, Among{});
}

}  // namespace readers::nist
