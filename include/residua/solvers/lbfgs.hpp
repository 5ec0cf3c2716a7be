#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "residua/iteration/controls.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The ray along the quasi-Newton step that the last few steps, and the changes in the gradient over them, imply.
template <class Vec>
class LbfgsRay {
  using Scalar = typename Vec::Scalar;

 public:
  explicit LbfgsRay(int memory) : memory_(static_cast<std::size_t>(memory)) {}

  template <class Model>
  Scalar prepare(const Model& model) {
    learn(model);
    direction_ = model.first.descent;
    for (auto pair = pairs_.rbegin(); pair != pairs_.rend(); ++pair) {
      pair->share = pair->step.dot(direction_) / pair->curvature;
      direction_ -= pair->share * pair->change;
    }
    if (!pairs_.empty())
      direction_ *= pairs_.back().curvature / norm(pairs_.back().change) / norm(pairs_.back().change);
    for (const Pair& pair : pairs_)
      direction_ += (pair.share - pair.change.dot(direction_) / pair.curvature) * pair.step;
    for (Index j = 0; model.box.bounded && j < direction_.size(); ++j) {
      if (model.first.held[j] || model.box.blocks(j, model.x[j], direction_[j])) direction_[j] = 0;
    }
    if (!pairs_.empty() && direction_.dot(model.first.descent) > 0) return 1;
    // With no curvature to go by, the first step is as long as the point, or as would remove all of a sum of squares.
    pairs_.clear();
    const Scalar slope = norm(model.first.descent);
    direction_ = model.first.descent / slope;
    const Scalar size = norm(model.x) > 0 ? norm(model.x) : 1;
    return Model::is_squares
               ? std::min(2 * model.cost / slope, std::max(size, epsilon_to<Scalar>(1, 2) * model.cost / slope))
               : size;
  }

  template <class Model>
  Vec step(const Model& /*model*/, Scalar size) const {
    return size * direction_;
  }

 private:
  struct Pair {
    Vec step;
    Vec change;
    Scalar curvature;  ///< step' change
    Scalar share;
  };

  template <class Model>
  void learn(const Model& model) {
    // The pairs describe the parameters that were free when they were made.
    const bool is_same_face = gradient_ && (held_ == model.first.held).all();
    if (is_same_face) {
      const Vec change = *gradient_ - model.first.descent;
      const Scalar curvature = model.step().dot(change);
      if (curvature > 0 && pairs_.size() == memory_) pairs_.erase(pairs_.begin());
      if (curvature > 0) pairs_.push_back({model.step(), change, curvature, 0});
    } else {
      pairs_.clear();
    }
    gradient_ = model.first.descent;
    held_ = model.first.held;
  }

  std::size_t memory_;
  std::vector<Pair> pairs_;
  std::optional<Vec> gradient_;
  Flags<Vec::SizeAtCompileTime> held_;
  Vec direction_;
};

}  // namespace detail

/// Limited-memory BFGS with a Wolfe line search, for objectives of many parameters.
template <std::floating_point Scalar = double>
class Lbfgs : public detail::Solver<Lbfgs<Scalar>, Scalar> {
 public:
  Lbfgs() = default;
  /// Remembers this many steps.
  explicit Lbfgs(int memory) : memory_(memory) {}

  static constexpr detail::Order order = detail::Order::gradient;
  static constexpr int default_iterations = 20000;
  [[nodiscard]] Cause fault() const { return memory_ > 0 ? Cause() : Cause("the memory of Lbfgs must be at least 1"); }

  template <class Model>
  std::optional<Status> descend(detail::SolveLoop<Model>& walk) const {
    detail::LbfgsRay<typename Model::Vec> path(memory_);
    return walk.descend(path, detail::WolfeControl<Scalar>());
  }

 private:
  int memory_ = 10;
};

}  // namespace residua::RESIDUA_TARGET
