#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "residua/iteration/line_search.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The ray along -B g, where B is the BFGS estimate of the inverse Hessian from the last few steps.
template <class Vec>
class LbfgsRay {
  using Scalar = typename Vec::Scalar;

 public:
  explicit LbfgsRay(int memory) : memory_(static_cast<std::size_t>(memory)) {}

  template <class Model>
  Scalar prepare(const Model& model) {
    remember_last_step(model);
    direction_ = model.descent();
    multiply_by_inverse_hessian(direction_);
    for (Index j = 0; model.box.bounded && j < direction_.size(); ++j) {
      if (model.gauss_newton.held[j] || model.box.blocks(j, model.x[j], direction_[j])) direction_[j] = 0;
    }
    if (!pairs_.empty() && direction_.dot(model.descent()) > 0) return 1;

    // With no curvature to go by, the step is down the gradient and as long as the point itself.
    pairs_.clear();
    const Scalar slope = norm(model.descent());
    direction_ = model.descent() / slope;
    const Scalar size = norm(model.x) > 0 ? norm(model.x) : 1;
    if (!Model::is_least_squares) return size;
    // A sum of squares cannot fall below zero, which limits the step. It must also change the cost measurably.
    return std::min(2 * model.cost / slope, std::max(size, sqrt_epsilon<Scalar> * model.cost / slope));
  }

  [[nodiscard]] Vec step(const auto& /*model*/, Scalar size) const { return size * direction_; }

 private:
  struct Pair {
    Vec step;          ///< s
    Vec change;        ///< y, the change in the gradient over that step
    Scalar curvature;  ///< s'y
    Scalar alpha;      ///< working storage of the recursion
  };

  /// The two-loop recursion (Nocedal and Wright, algorithm 7.4).
  void multiply_by_inverse_hessian(Vec& v) {
    if (pairs_.empty()) return;
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      pair->alpha = pair->step.dot(v) / pair->curvature;
      v -= pair->alpha * pair->change;
    }
    v *= pairs_.back().curvature / norm(pairs_.back().change) / norm(pairs_.back().change);
    for (const Pair& pair : pairs_) v += (pair.alpha - pair.change.dot(v) / pair.curvature) * pair.step;
  }

  void remember_last_step(const auto& model) {
    // The pairs describe the parameters that were free when they were made, so a new active set ends their use.
    if (last_descent_ && (last_held_ == model.gauss_newton.held).all()) {
      const Vec change = *last_descent_ - model.descent();
      const Scalar curvature = model.step().dot(change);
      if (curvature > 0 && pairs_.size() == memory_) pairs_.erase(pairs_.begin());
      if (curvature > 0) pairs_.push_back({model.step(), change, curvature, 0});
    } else {
      pairs_.clear();
    }
    last_descent_ = model.descent();
    last_held_ = model.gauss_newton.held;
  }

  std::size_t memory_;
  std::vector<Pair> pairs_;
  std::optional<Vec> last_descent_;
  Flags<Vec::SizeAtCompileTime> last_held_;
  Vec direction_;
};

}  // namespace detail

/// Limited-memory BFGS, for objectives of many parameters. It steps along
///
///     d = -B g
///
/// where B estimates the inverse Hessian from the last few steps, as far as Wolfe's line search says.
///
///     const auto result = residua::Lbfgs{}.solve(residua::objective(f), start);
template <std::floating_point Scalar = double>
class Lbfgs : public detail::Solver<Lbfgs<Scalar>, Scalar> {
 public:
  Lbfgs() = default;
  /// Remembers this many steps, in place of 10.
  explicit Lbfgs(int memory) : memory_(memory) {}

  // The rest is not for callers. It is what detail::Solver asks of a method, and is explained there.
  static constexpr detail::Order order = detail::Order::gradient;
  static constexpr int default_iterations = 20000;
  [[nodiscard]] Cause fault() const { return memory_ > 0 ? Cause() : Cause("the memory of Lbfgs must be at least 1"); }

  template <class Model>
  std::optional<Status> descend(detail::SolveLoop<Model>& loop) const {
    return loop.descend(detail::LbfgsRay<typename Model::Vec>(memory_), detail::WolfeControl<Scalar>());
  }

 private:
  int memory_ = 10;
};

}  // namespace residua::RESIDUA_TARGET
