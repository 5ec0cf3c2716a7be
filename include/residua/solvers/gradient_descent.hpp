#pragma once

#include <optional>

#include "residua/iteration/controls.hpp"
#include "residua/iteration/solver.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// The ray along minus the gradient.
struct SteepestRay {
  template <class Model>
  typename Model::Scalar prepare(const Model& /*model*/) const {
    return 1;
  }

  template <class Model>
  typename Model::Vec step(const Model& model, typename Model::Scalar size) const {
    return model.first.descent * (size * model.problem.unit() * model.problem.unit());
  }
};

}  // namespace detail

/// x <- x - alpha g, with alpha from Armijo's search or fixed. It is slow where the parameters differ in scale.
template <std::floating_point Scalar = double>
class GradientDescent : public detail::Solver<GradientDescent<Scalar>, Scalar> {
 public:
  GradientDescent() = default;
  explicit GradientDescent(const Armijo& search) : search_(search) {}
  explicit GradientDescent(const FixedStep& step) : fixed_(step) {}

  static constexpr detail::Order order = detail::Order::gradient;
  static constexpr int default_iterations = 50000;
  [[nodiscard]] bool is_damped() const { return !fixed_; }
  [[nodiscard]] Cause fault() const { return fixed_ ? fixed_->fault() : search_.fault(); }

  template <class Model>
  std::optional<Status> descend(detail::SolveLoop<Model>& walk) const {
    detail::SteepestRay path;
    if (fixed_) return walk.descend(path, detail::FixedControl(static_cast<Scalar>(fixed_->alpha)));
    return walk.descend(path, detail::ArmijoControl<Scalar>(search_, true));
  }

 private:
  Armijo search_;
  std::optional<FixedStep> fixed_;
};

}  // namespace residua::RESIDUA_TARGET
