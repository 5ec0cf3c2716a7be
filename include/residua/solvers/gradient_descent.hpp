#pragma once

#include <optional>

#include "residua/iteration/line_search.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::RESIDUA_TARGET {

/// Gradient descent, for an objective or for least squares:
///
///     x <- x - alpha g
///
/// By default alpha comes from Armijo's search. It is slow where the parameters differ in scale.
///
///     const auto result = residua::GradientDescent{residua::FixedStep{0.1}}.solve(residua::objective(f), start);
template <std::floating_point Scalar = double>
class GradientDescent : public detail::Solver<GradientDescent<Scalar>, Scalar> {
 public:
  GradientDescent() = default;
  /// Finds each alpha by this search.
  explicit GradientDescent(const Armijo& search) : search_(search) {}
  /// Takes the same alpha every time. The solve may then diverge, and says so.
  explicit GradientDescent(const FixedStep& step) : fixed_(step) {}

  // The rest is not for callers. It is what detail::Solver asks of a method, and is explained there.
  static constexpr detail::Order order = detail::Order::gradient;
  static constexpr int default_iterations = 50000;
  [[nodiscard]] bool is_damped() const { return !fixed_; }
  [[nodiscard]] Cause fault() const { return fixed_ ? fixed_->fault() : search_.fault(); }

  template <class Model>
  std::optional<Status> descend(detail::SolveLoop<Model>& loop) const {
    if (fixed_) return loop.descend(Downhill(), detail::FixedControl(static_cast<Scalar>(fixed_->alpha)));
    return loop.descend(Downhill(), detail::ArmijoControl<Scalar>(search_, detail::FirstSize::above_last));
  }

 private:
  /// The path of the steps -alpha g. The model's gradient is in the problem's unit, and alpha is for the caller's.
  struct Downhill {
    static Scalar prepare(const auto& /*model*/) { return 1; }

    template <class Model>
    static typename Model::Vec step(const Model& model, Scalar alpha) {
      return model.descent() * (alpha * model.problem.unit() * model.problem.unit());
    }
  };

  Armijo search_;
  std::optional<FixedStep> fixed_;
};

}  // namespace residua::RESIDUA_TARGET
