#pragma once

// Random curves from the stock models, with noise, on which to measure how often a guess leads to the true minimum.

#include <algorithm>
#include <cmath>
#include <random>
#include <residua/fit/evaluate.hpp>
#include <residua/models/stock_fit.hpp>
#include <vector>

namespace truths {

/// One experiment: its units, its points, and the parameters of the terms drawn so far.
class Experiment {
 public:
  /// x is even, random or in two clusters, shuffled, in any units and up to `reach` spans from the origin.
  Experiment(unsigned seed, double reach) : random_(seed) {
    span = log_uniform(1e-9, 1e9);
    height = log_uniform(1e-12, 1e12);
    low = seed % 2 == 0 ? 0 : span * log_uniform(reach / 100, reach);
    x.resize(static_cast<Eigen::Index>(log_uniform(60, seed % 16 == 0 ? 4000 : 400)));
    for (Eigen::Index i = 0; i < x.size(); ++i) {
      const double even = (static_cast<double>(i) + 0.5) / static_cast<double>(x.size());
      x[i] = low + span * (seed % 3 == 0 ? even : seed % 3 == 1 ? uniform(0, 1) : even * (0.3 + 0.7 * even));
    }
    std::shuffle(x.begin(), x.end(), random_);
  }

  double low, span, height;
  Eigen::VectorXd x;
  std::vector<double> truth;

  double uniform(double from, double to) {
    return from + (to - from) * (static_cast<double>(random_()) + 0.5) / 0x1p32;
  }
  double log_uniform(double from, double to) { return std::exp(uniform(std::log(from), std::log(to))); }
  double sign() { return uniform(0, 1) < 0.5 ? -1 : 1; }
  double amplitude() { return sign() * height * uniform(0.4, 1); }
  double centre() { return low + span * uniform(0.1, 0.9); }
  double width() { return span * log_uniform(std::max(0.005, 2 / static_cast<double>(x.size())), 0.2); }

  /// Each `draw` appends random parameters for one term to `truth`.
  void draw(residua::models::Constant) { add({height * uniform(-5, 5)}); }
  void draw(residua::models::Gaussian) { add({amplitude(), centre(), width()}); }
  void draw(residua::models::Lorentzian) { add({amplitude(), centre(), width()}); }
  void draw(residua::models::PseudoVoigt) { add({amplitude(), centre(), width(), uniform(0, 1)}); }
  void draw(residua::models::Logistic) { add({amplitude(), centre(), sign() / width()}); }

  void draw(residua::models::Line) {
    const double slope = height * uniform(-2, 2) / span;
    add({height * uniform(-5, 5) - slope * low, slope});
  }
  void draw(residua::models::Polynomial<3>) {
    for (int k = 0; k <= 3; ++k) add({amplitude() / std::pow(low + span, k)});
  }
  void draw(residua::models::Exponential) {
    const double rate = sign() * log_uniform(1, 20) / span;
    add({amplitude() * std::exp(rate * (rate > 0 ? low : low + span)), rate});
  }
  void draw(residua::models::PowerLaw) {
    const double exponent = sign() * uniform(0.3, 3);
    add({amplitude() / std::pow(exponent > 0 ? x.maxCoeff() : x.minCoeff() + span / 20, exponent), exponent});
  }
  void draw(residua::models::DampedSinusoid) {
    const double rate = uniform(0, 5) / span;
    const double cycles = log_uniform(1, static_cast<double>(x.size()) / 4);
    add({amplitude() * std::exp(rate * low), rate, cycles / span, uniform(-3, 3)});
  }
  void draw(residua::models::Gaussian2d) {
    add({amplitude(), centre(), uniform(0.1, 0.9), span * uniform(0.07, 0.25), uniform(0.07, 0.25)});
  }

  /// Adds Gaussian noise of 0.1% to 10% of the height, unequal from point to point, and returns its sigmas.
  Eigen::VectorXd disturb(Eigen::VectorXd& y) {
    const double level = height * log_uniform(0.001, 0.1);
    Eigen::VectorXd sigma(y.size());
    for (Eigen::Index i = 0; i < y.size(); ++i) {
      sigma[i] = level * uniform(0.5, 1.5);
      const double radius = std::sqrt(-2 * std::log(uniform(0, 1)));
      y[i] += sigma[i] * radius * std::cos(uniform(0, 2 * std::numbers::pi));
    }
    return sigma;
  }

 private:
  void add(std::initializer_list<double> p) { truth.insert(truth.end(), p); }

  std::mt19937 random_;
};

/// The share of random experiments in which a fit with no start converges as low as one from the truth. Those in
/// which the fit from the truth finds no minimum do not count.
template <class Model>
double success_rate(const Model& model, double reach, unsigned trials) {
  double judged = 0, reached = 0;
  for (unsigned seed = 0; seed < trials; ++seed) {
    Experiment experiment(seed, reach);
    std::apply([&](const auto&... shape) { (experiment.draw(shape), ...); }, model.terms());
    const auto x = [&] {
      if constexpr (Model::takes(0)) {
        return experiment.x;
      } else {
        Eigen::MatrixX2d plane(experiment.x.size(), 2);
        for (Eigen::Index i = 0; i < plane.rows(); ++i) plane.row(i) << experiment.x[i], experiment.uniform(0, 1);
        return plane;
      }
    }();
    const Eigen::Map<const Eigen::VectorXd> truth(experiment.truth.data(), Model::size);
    Eigen::VectorXd y(x.rows());
    for (Eigen::Index i = 0; i < y.size(); ++i) {
      if constexpr (Model::takes(0)) y[i] = model(x[i], truth);
      else y[i] = model(x.row(i), truth);
    }
    const residua::Sigma sigma{experiment.disturb(y)};
    const auto expected = residua::curve_fit(model, x, y, Eigen::VectorXd(truth), sigma);
    if (!expected.converged()) continue;
    const auto fit = residua::curve_fit(model, x, y, sigma);
    ++judged;
    if (fit.converged() && fit.chi_square <= expected.chi_square * (1 + 1e-6)) ++reached;
  }
  return judged >= 0.8 * trials ? reached / judged : 0;
}

}  // namespace truths
