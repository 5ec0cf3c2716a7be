#pragma once

#include <cmath>

#include "residua/iteration/local_model.hpp"

namespace residua::detail {

/// Evaluates the cost around the model's point, and moves the model to the lowest place that it has seen.
template <class Model>
class Probes {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;

 public:
  Probes(Model& model, int moves) : model_(model), moves_left_(moves) {}

  bool has_retuned = false;  ///< the problem has dropped its tuning since the last move

  /// Infinite where the cost is not defined.
  Scalar rise_after(const Vec& step) {
    const Scalar cost = cost_at(model_.box.move(model_.x, step));
    return std::isnan(cost) ? infinity<Scalar> : cost - model_.cost;
  }

  void begin() { lowest_cost_ = infinity<Scalar>; }

  Scalar cost_at(const Vec& point) {
    if (first_not_finite(point.data(), point.size()) >= 0) return not_a_number<Scalar>;
    const Scalar cost = model_.probe_cost(point);
    if (std::isfinite(cost) && cost < lowest_cost_) {
      lowest_cost_ = cost;
      lowest_ = point;
    }
    return cost;
  }

  /// What the undamped step would gain is no news. Twice that is `known`, or else the Hessian tells.
  [[nodiscard]] bool has_found_lower(Scalar known = 0) const {
    if (model_.newton && model_.newton->shift == 0) known = model_.newton->decrement * model_.newton->decrement;
    const Scalar negligible = Model::is_least_squares ? epsilon_to<Scalar>(5, 8) * model_.cost : 0;
    return lowest_cost_ < model_.cost - model_.cost_margin() - negligible - 2 * known;
  }

  bool move_on() {
    if (!has_found_lower() || moves_left_ == 0) return false;
    --moves_left_;
    model_.x = lowest_;
    model_.newton.reset();
    has_retuned = false;
    return true;
  }

  /// Probes at ever smaller shares of a step as long as the parameters, both ways. True if the cost changes at all.
  bool look_along(const Vec& step, bool curves_down) {
    bool answers = false;
    const Scalar shortest = curves_down ? epsilon_to<Scalar>(3, 4) : epsilon_to<Scalar>(3, 8);
    for (Scalar length = curves_down ? 1 : epsilon_to<Scalar>(1, 5); length >= shortest; length /= 8) {
      for (const Scalar signed_length : {length, -length}) answers |= rise_after(step * signed_length) != 0;
    }
    return answers;
  }

 private:
  Model& model_;
  int moves_left_;
  Vec lowest_;
  Scalar lowest_cost_ = infinity<Scalar>;
};

}  // namespace residua::detail
