#pragma once

// The point of a curve that is nearest to an observation, when each coordinate is measured in its own sigma.

#include <array>
#include <cmath>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// For each row of a small block, minimises over the shifts u of its `Count` predictors
///   S(u) = ((f(x + sigma_x u) - y) / sigma_y)^2 + |u|^2.
///
/// With the slopes g = sigma_x df/dx / sigma_y and e = (f - y) / sigma_y, the tangent plane lies at the signed distance
/// r = (e - g'u) / sqrt(1 + |g|^2), and its nearest point is at u = -g r / sqrt(1 + |g|^2). Moving there is a
/// Gauss-Newton step; a secant rule on its length makes that superlinear where the curve bends. Every search begins at
/// u = 0, so the result depends on the parameters alone. All rows move in step, on lanes.
template <class Scalar, std::size_t Count>
class Projection {
  using V = NativeLanes<Scalar>;

 public:
  static constexpr Index most_rows = 64;
  using Column = std::array<Scalar, most_rows>;
  using Columns = std::array<Column, Count>;
  /// Writes [df/dx | f] at the given points.
  using Evaluate = FunctionRef<void(const Columns&, Block<Scalar>)>;

  // The caller fills these in. A row with NaN in any of them ends at once, with a distance of NaN.
  Columns x{};
  Columns sigma_x{};
  Column y{};
  Column sigma_y{};

  Columns nearest;    ///< the shifted x
  Column distance{};  ///< r
  Column share{};     ///< 1 / sqrt(1 + |g|^2): how much of a change in e is one in r; NaN at a kink

  /// `slope_noise` is the error of sigma_x df/dx, as a share of |f|.
  void solve(Index rows, Evaluate evaluate, Scalar slope_noise) {
    nearest = trial_ = x;
    const Buffer<Scalar, most_rows*(Count + 1)> answers(rows, Count + 1);
    bool is_moving = true;
    for (int round = 0; round < most_rounds && is_moving; ++round) {
      evaluate(trial_, answers);
      is_moving = false;
      for (Index i = 0; i < rows; i += V::width) {
        const Tangent tangent = look(answers, i, slope_noise);
        is_moving |= any(V::first(rows - i) & advance(tangent, i, round));
      }
    }
  }

 private:
  static constexpr int most_rounds = 200;  ///< a smooth curve takes about six, and a kink two or three for each bit
  static constexpr int lenient_rounds = 12;

  /// What the model says at a trial point.
  struct Tangent {
    std::array<V, Count> step;
    V step_squares;
    V misfit;  ///< sqrt(S)
    V side;    ///< the sign of e
    V distance;
    V share;
    V rounding;  ///< in `misfit`
    V grain;     ///< the rounding in u
    V resolved;  ///< the shortest step that is not noise
  };

  static V get(const Column& column, Index i) { return V::load(column.data() + i); }
  static void put(typename V::Condition where, V value, Column& column, Index i) {
    select(where, value, get(column, i)).store(column.data() + i);
  }

  [[nodiscard]] Tangent look(Block<Scalar> answers, Index i, Scalar slope_noise) const {
    const V to_y = 1 / get(sigma_y, i);
    const V value = V::load(answers.last_column() + i, answers.rows - i);
    const V miss = (value - get(y, i)) * to_y;
    std::array<V, Count> shift, slope;
    V height = miss, steepness = 1, squares = miss * miss, size = 0;
    for (std::size_t k = 0; k < Count; ++k) {
      const V sigma = get(sigma_x[k], i);
      const V to_x = select(sigma == 0, 0, 1 / sigma);
      const V given = V::load(answers.column(static_cast<Index>(k)) + i, answers.rows - i);
      shift[k] = (get(trial_[k], i) - get(x[k], i)) * to_x;
      slope[k] = select(sigma == 0, 0, given * sigma * to_y);
      height -= slope[k] * shift[k];
      steepness += slope[k] * slope[k];
      squares += shift[k] * shift[k];
      size += abs(get(trial_[k], i)) * to_x + abs(shift[k]);
    }
    Tangent tangent{.step = {},
                    .step_squares = 0,
                    .misfit = sqrt(squares) + 0 * steepness,
                    .side = select(miss < 0, -1, V(1)),
                    .distance = height / sqrt(steepness),
                    .share = 1 / sqrt(steepness),
                    .rounding = 4 * epsilon<Scalar> * abs(value) * to_y,
                    .grain = 2 * epsilon<Scalar> * size,
                    .resolved = 0};
    for (std::size_t k = 0; k < Count; ++k) {
      tangent.step[k] = -slope[k] * (height / steepness) - shift[k];
      tangent.step_squares += tangent.step[k] * tangent.step[k];
    }
    const V relative = epsilon_to<Scalar>(5, 8) + slope_noise * abs(value) * to_y * tangent.share;
    tangent.resolved = relative * abs(tangent.distance) + tangent.rounding * tangent.share + 16 * tangent.grain;
    return tangent;
  }

  /// Accepts the trial or shortens its step, and sets the next one. True for the lanes that go on.
  typename V::Condition advance(const Tangent& tangent, Index i, int round) {
    const bool is_first = round == 0;
    const typename V::Condition all_lanes = V(0) == 0;
    const auto is_live = is_first ? all_lanes : get(length_, i) > 0;
    V old_squares = 0, overlap = 0;
    for (std::size_t k = 0; k < Count; ++k) {
      old_squares += get(step_[k], i) * get(step_[k], i);
      overlap += get(step_[k], i) * tangent.step[k];
    }
    // Along a narrow curved valley a good step raises S, so one also passes if it brings the tangent's point nearer.
    // That could cycle around a kink, so it is allowed only at first.
    const V contraction = round < lenient_rounds ? 0.25 : 0;
    const V limit = get(misfit_, i) * (1 + 8 * epsilon<Scalar>)+tangent.rounding;
    const auto contracts = (tangent.step_squares < contraction * old_squares) & (abs(tangent.distance) <= limit);
    const auto accepts = is_first ? all_lanes : is_live & ((tangent.misfit <= limit) | contracts);
    const auto arrives = tangent.step_squares <= tangent.resolved * tangent.resolved;

    // A search may end at a kink or at the edge of the model's domain, where only S itself is the distance, and
    // the tangent says nothing about its derivatives.
    put(accepts, select(arrives, tangent.distance, tangent.side * tangent.misfit), distance, i);
    put(accepts, tangent.misfit, misfit_, i);
    put(accepts, select(arrives, tangent.share, not_a_number<Scalar>), share, i);
    const V secant = get(length_, i) * old_squares / (old_squares - overlap);
    const V longest = 4 * get(length_, i);
    V length = is_first ? 1 : select(accepts, select(secant > 0, min(secant, longest), longest), get(length_, i) / 4);
    const V reach = length * length * select(accepts, tangent.step_squares, old_squares);
    const V least = 8 * (tangent.grain + epsilon<Scalar> * min(get(misfit_, i), V(1)));
    const auto goes_on = is_live & !(accepts & arrives) & (reach > least * least);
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

  Columns trial_;
  Columns step_{};   ///< the Gauss-Newton step from `nearest`
  Column length_{};  ///< the share of it that the trial took; 0 once a row is done
  Column misfit_{};
};

}  // namespace residua::detail
