#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "residua/iteration/local_model.hpp"

namespace residua::detail {

/// The cost is level along a valley if it changes by less than this share of itself. A smaller share would drive a
/// runaway parameter out to where the model is mostly rounding error.
inline constexpr double level_share = 1e-6;

/// Evaluates the cost around the model's point, and moves the model to the lowest place that it has seen.
template <class Model>
class Probes {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;

 public:
  /// An undamped method may not be moved. Where there is a lower point, it ends as flat, stalled or saddle.
  Probes(Model& model, bool may_move) : model_(model), moves_left_(may_move ? most_moves : 0) {}

  /// The largest change in the cost that counts as none. For least squares that is a hundred-millionth of it, or a few
  /// hundred roundings in float.
  [[nodiscard]] Scalar tolerance() const {
    constexpr Scalar share = Model::is_least_squares ? std::max(Scalar(1e-8), epsilon_to<Scalar>(5, 8)) : 0;
    return model_.cost_margin() + share * model_.cost;
  }

  /// The same along a valley.
  [[nodiscard]] Scalar level_tolerance() const { return std::max(tolerance(), Scalar(level_share) * model_.cost); }

  /// Begins a search for a point that is lower than the model's, by more than `least_gain` and the tolerance.
  void begin(Scalar least_gain = 0) {
    lowest_rise_ = -least_gain;
    has_found_lower_ = false;
  }

  /// Takes note of a point whose cost exceeds the model's by `rise`.
  void offer(const Vec& point, Scalar rise, Scalar its_tolerance) {
    if (!(std::isfinite(rise) && rise < lowest_rise_ - its_tolerance)) return;
    lowest_ = point;
    lowest_rise_ = rise;
    has_found_lower_ = true;
  }

  /// The change in the cost over a step within the box. It is infinite where the cost is not defined.
  Scalar rise_after(const Vec& step) {
    const Vec point = model_.box.move(model_.x, step);
    if (first_not_finite(point.data(), point.size()) >= 0) return infinity<Scalar>;
    const Scalar rise = model_.probe_cost(point) - model_.cost;
    offer(point, rise, tolerance());
    return std::isnan(rise) ? infinity<Scalar> : rise;
  }

  [[nodiscard]] bool has_found_lower() const { return has_found_lower_; }

  /// Whether a wide search in parameter j is worth its cost. It is the first time, and again once the cost has halved.
  bool is_search_due(Index j) {
    if (!searched_costs_) searched_costs_ = Vec::Constant(model_.x.size(), infinity<Scalar>);
    const bool is_due = 2 * model_.cost < (*searched_costs_)[j];
    if (is_due) (*searched_costs_)[j] = model_.cost;
    return is_due;
  }

  /// Moves the model to the lowest point, if there is one and it may. The model must then be rebuilt.
  bool move_on() {
    if (!has_found_lower_ || moves_left_ == 0) return false;
    --moves_left_;
    model_.x = lowest_;
    model_.newton.reset();
    return true;
  }

 private:
  /// A solve is sent on this many times at most, so that it ends on a rugged cost. A kink or a runaway takes about
  /// five.
  static constexpr int most_moves = 48;

  Model& model_;
  int moves_left_;
  std::optional<Vec> searched_costs_;  ///< at the last wide search in each parameter
  Vec lowest_;
  Scalar lowest_rise_ = 0;
  bool has_found_lower_ = false;
};

}  // namespace residua::detail
