#pragma once

// The point of a curve that is nearest to an observation, when each coordinate is measured in its own sigma.

#include <array>
#include <cmath>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// Projects each observation of a small block on the curve. That is, it minimises over the shifts u of the
/// observation's `Count` predictors
///   S(u) = ((f(x + sigma_x u) - y) / sigma_y)^2 + |u|^2.
///
/// With the scaled residual e = (f - y) / sigma_y and slopes g = sigma_x df/dx / sigma_y, the tangent plane lies at the
/// signed distance r = (e - g'u) / sqrt(1 + |g|^2), and its nearest point is at u = -g r / sqrt(1 + |g|^2). Moving
/// there is a Gauss-Newton step. A secant rule for its length makes convergence superlinear where the curve bends.
///
/// Every search begins at u = 0, so the result depends on the parameters alone. All rows iterate together, on lanes.
template <class Scalar, std::size_t Count>
class Projection {
  using V = NativeLanes<Scalar>;
  using Condition = typename V::Condition;

 public:
  /// All rows are evaluated until the slowest is done, so a much larger block would waste more of that work.
  static constexpr Index most_rows = 64;
  using Column = std::array<Scalar, most_rows>;
  using Columns = std::array<Column, Count>;
  /// Writes [df/dx | f] at the given points.
  using Evaluate = FunctionRef<void(const Columns&, Block<Scalar>)>;

  // The inputs, which the caller fills in. A row with NaN in any of them ends at once, with a distance of NaN.
  Columns x{};
  Columns sigma_x{};
  Column y{};
  Column sigma_y{};

  // The outputs.
  Columns nearest;       ///< the shifted x
  Column distance{};     ///< r
  Column sensitivity{};  ///< dr/de = 1 / sqrt(1 + |g|^2), or NaN at a kink

  /// Projects the first `rows` rows. `slope_noise` is the error of sigma_x df/dx, relative to |f|.
  void solve(Index rows, Evaluate evaluate, Scalar slope_noise) {
    nearest = trial_ = x;
    const Buffer<Scalar, most_rows*(Count + 1)> evaluated(rows, Count + 1);
    bool is_moving = true;
    for (int round = 0; round < most_rounds && is_moving; ++round) {
      evaluate(trial_, evaluated);
      is_moving = false;
      for (Index i = 0; i < rows; i += V::width) {
        const Tangent tangent = linearise(evaluated, i, slope_noise);
        is_moving |= any(V::first(rows - i) & advance(tangent, i, round));
      }
    }
  }

 private:
  /// A smooth curve takes about six rounds, and a kink two or three for each bit of the result.
  static constexpr int most_rounds = 200;
  /// For this many rounds a trial may raise S, which suffices for a smooth curve. Later it may not, since that can
  /// cycle at a kink.
  static constexpr int lenient_rounds = 12;
  /// A trial that raises S must cut the square of the Gauss-Newton step to this fraction, to show that it is
  /// converging.
  static constexpr double required_contraction = 0.25;
  /// A rejected step is shortened by this factor, and the secant rule may lengthen a step by no more.
  static constexpr int length_factor = 4;
  /// A search has converged when its step is this small relative to the distance. The distance is stationary in u, so
  /// it is then exact; the tolerance is finer than that needs because the derivatives have an error of first order.
  static constexpr Scalar step_tolerance = epsilon_to<Scalar>(5, 8);

  // The rounding of f, of the shifts and of sqrt(S), relative to their sizes. Each takes a few operations.
  static constexpr Scalar model_rounding = 4 * epsilon<Scalar>;
  static constexpr Scalar shift_rounding = 2 * epsilon<Scalar>;
  static constexpr Scalar misfit_rounding = 8 * epsilon<Scalar>;
  // In multiples of the rounding error of u: a Gauss-Newton step below the first has converged, and a trial step below
  // the second is not worth taking. The first is the larger, so that a smooth search converges before it gives up.
  static constexpr int converged_roundings = 16;
  static constexpr int least_step_roundings = 8;

  /// The linearisation of the curve at a trial point.
  struct Tangent {
    std::array<V, Count> step;  ///< the Gauss-Newton step in u
    V step_squares;             ///< its squared length
    V misfit;                   ///< sqrt(S)
    V side;                     ///< the sign of e
    V distance;                 ///< r
    V sensitivity;              ///< dr/de
    V noise_in_misfit;          ///< from the rounding of f
    V noise_in_shift;           ///< the rounding of u
    V converged_step;           ///< the length of step below which the search has converged
  };

  static V get(const Column& column, Index i) { return V::load(column.data() + i); }
  static void put(Condition where, V value, Column& column, Index i) {
    select(where, value, get(column, i)).store(column.data() + i);
  }

  /// Linearises the register of rows from i on, given the [df/dx | f] of their trial points.
  [[nodiscard]] Tangent linearise(Block<Scalar> evaluated, Index i, Scalar slope_noise) const {
    const V weight_y = 1 / get(sigma_y, i);
    const V value = V::load(evaluated.last_column() + i, evaluated.rows - i);
    const V residual = (value - get(y, i)) * weight_y;
    std::array<V, Count> shift, slope;
    V height = residual;              // e - g'u
    V normal_squares = 1;             // 1 + |g|^2
    V squares = residual * residual;  // S
    V magnitude = 0;                  // of the numbers from which u is computed
    for (std::size_t k = 0; k < Count; ++k) {
      const V sigma = get(sigma_x[k], i);
      const V weight_x = select(sigma == 0, 0, 1 / sigma);
      const V derivative = V::load(evaluated.column(static_cast<Index>(k)) + i, evaluated.rows - i);
      shift[k] = (get(trial_[k], i) - get(x[k], i)) * weight_x;
      slope[k] = select(sigma == 0, 0, derivative * sigma * weight_y);
      height -= slope[k] * shift[k];
      normal_squares += slope[k] * slope[k];
      squares += shift[k] * shift[k];
      magnitude += abs(get(trial_[k], i)) * weight_x + abs(shift[k]);
    }
    Tangent tangent{.step = {},
                    .step_squares = 0,
                    .misfit = sqrt(squares) + 0 * normal_squares,  // NaN if a slope is not finite
                    .side = select(residual < 0, -1, V(1)),
                    .distance = height / sqrt(normal_squares),
                    .sensitivity = 1 / sqrt(normal_squares),
                    .noise_in_misfit = model_rounding * abs(value) * weight_y,
                    .noise_in_shift = shift_rounding * magnitude,
                    .converged_step = 0};
    for (std::size_t k = 0; k < Count; ++k) {
      tangent.step[k] = -slope[k] * (height / normal_squares) - shift[k];
      tangent.step_squares += tangent.step[k] * tangent.step[k];
    }
    const V relative = step_tolerance + slope_noise * abs(value) * weight_y * tangent.sensitivity;
    tangent.converged_step = relative * abs(tangent.distance) + tangent.noise_in_misfit * tangent.sensitivity +
                             converged_roundings * tangent.noise_in_shift;
    return tangent;
  }

  /// Accepts or rejects the trial points of the register of rows from i on, and sets the next ones. Returns which of
  /// those rows are still searching.
  Condition advance(const Tangent& tangent, Index i, int round) {
    const bool is_first = round == 0;
    const Condition all_lanes = V(0) == 0;
    const auto is_searching = is_first ? all_lanes : get(length_, i) > 0;
    V old_squares = 0, old_dot_new = 0;
    for (std::size_t k = 0; k < Count; ++k) {
      old_squares += get(step_[k], i) * get(step_[k], i);
      old_dot_new += get(step_[k], i) * tangent.step[k];
    }

    // A trial is accepted if it does not raise S. In a narrow curved valley a good step does raise it, so in the first
    // rounds a trial is also accepted if the Gauss-Newton step contracts and the tangent plane is no further away.
    const V contraction = round < lenient_rounds ? required_contraction : 0;
    const V limit = get(misfit_, i) * (1 + misfit_rounding) + tangent.noise_in_misfit;
    const auto contracts = (tangent.step_squares < contraction * old_squares) & (abs(tangent.distance) <= limit);
    const auto accepts = is_first ? all_lanes : is_searching & ((tangent.misfit <= limit) | contracts);
    const auto converges = tangent.step_squares <= tangent.converged_step * tangent.converged_step;

    // A search may end without converging, at a kink or at the edge of the model's domain. The distance is then sqrt(S)
    // itself, and the tangent says nothing about its derivatives.
    put(accepts, select(converges, tangent.distance, tangent.side * tangent.misfit), distance, i);
    put(accepts, tangent.misfit, misfit_, i);
    put(accepts, select(converges, tangent.sensitivity, not_a_number<Scalar>), sensitivity, i);

    // The secant rule estimates the length at which the last step would have made the new Gauss-Newton step vanish.
    const V secant = get(length_, i) * old_squares / (old_squares - old_dot_new);
    const V longest = length_factor * get(length_, i);
    const V after_success = select(secant > 0, min(secant, longest), longest);
    V length = is_first ? 1 : select(accepts, after_success, get(length_, i) / length_factor);
    const V next_squares = length * length * select(accepts, tangent.step_squares, old_squares);
    const V least_step = least_step_roundings * (tangent.noise_in_shift + epsilon<Scalar> * min(get(misfit_, i), V(1)));
    const auto goes_on = is_searching & !(accepts & converges) & (next_squares > least_step * least_step);
    length = select(goes_on, length, 0);
    length.store(length_.data() + i);
    for (std::size_t k = 0; k < Count; ++k) {
      put(accepts, get(trial_[k], i), nearest[k], i);
      put(accepts, tangent.step[k], step_[k], i);
      const V move = select(goes_on, length * get(step_[k], i) * get(sigma_x[k], i), 0);
      (get(nearest[k], i) + move).store(trial_[k].data() + i);
    }
    return goes_on;
  }

  Columns trial_;    ///< the x to evaluate next
  Columns step_{};   ///< the Gauss-Newton step from `nearest`
  Column length_{};  ///< the multiple of that step that leads to the trial; 0 once a row is done
  Column misfit_{};  ///< sqrt(S) at `nearest`
};

}  // namespace residua::detail
