#pragma once

#include <algorithm>
#include <cmath>

#include "residua/batch/lane_data.hpp"
#include "residua/batch/lane_model.hpp"
#include "residua/batch/result.hpp"
#include "residua/iteration/lane_solver.hpp"
#include "residua/problem/least_squares_problem.hpp"
#include "residua/statistics/robust_deviation.hpp"

namespace residua::detail {

/// Fits the curves of a batch side by side in a LaneSolver, and gives a lane the next curve as soon as it is free.
template <class Scalar, int N>
class BatchSolver {
 public:
  using V = NativeLanes<Scalar>;
  /// Reweights rows for the loss, and returns the sum of the loss. Its arguments are the rows, the lanes that use
  /// rho'', and the scale.
  using LaneLoss = FunctionRef<V(RowWeighting<Scalar>, typename V::Condition, V)>;

  /// Whether these curves and options can be fitted side by side. A long curve fills the lanes by itself, and stays in
  /// the cache that way.
  static bool suits(const Curves<Scalar, N>& curves) {
    const Settings<Scalar>& settings = curves.settings;
    return curves.points() > 0 && curves.points() <= most_points && suits_lanes(settings) &&
           settings.noise.kind != NoiseKind::correlated;
  }

  /// `hand_over(k)` is called for each curve that is refused or not finished here, to be fitted by itself.
  BatchSolver(const Curves<Scalar, N>& curves, LaneModel<V, N> model, LaneLoss loss, FunctionRef<void(Index)> hand_over,
              BatchFit<Scalar, N>& fits)
      : curves_(curves),
        settings_(curves.settings),
        model_(model),
        loss_(loss),
        hand_over_(hand_over),
        fits_(fits),
        data_(curves),
        lanes_(Extent<N>(N), tolerance_of<Scalar>(settings_.stopping), most_steps(settings_.stopping), is_bounded()) {
    fit_.noise = settings_.noise.kind;
    fit_.loss_scale = static_cast<Scalar>(settings_.loss.scale.value_or(0));
  }

  /// Fits the curves from `first` up to `end`.
  void solve(Index first, Index end) {
    next_ = first;
    end_ = end;
    for (int lane = 0; lane < V::width; ++lane) {
      refill(lane);
      // A spare lane repeats a real curve, since the model runs on it too.
      if (curve_[0] < 0) return;
      if (curve_[lane] < 0) load(curve_[0], lane);
    }
    while (busy_ > 0) {
      const auto uses_curvature = lanes_.relative_decrement() < ratio_for_loss_curvature;
      alignas(64) Scalar products[packed_index(0, N + 1) * V::width] = {};
      const V cost = sum_up(uses_curvature, products);
      const auto outcome = lanes_.advance([&](int place) { return V::load(products + place * V::width); }, cost);
      if (!any(outcome.converged | outcome.given_up)) continue;
      if (any(outcome.converged)) record(outcome.converged, uses_curvature);
      each_lane_of(outcome.given_up, [&](int lane) { hand_over_(curve_[lane]); });
      each_lane_of(outcome.converged | outcome.given_up, [&](int lane) {
        --busy_;
        refill(lane);
      });
    }
  }

 private:
  using Condition = typename V::Condition;
  /// Beyond this, the interleaved data of all the lanes no longer fit in the cache.
  static constexpr Index most_points = 512;

  /// A curve that runs out of budget here is handed over like any other, and then gets its status.
  static int most_steps(const Stopping& stopping) {
    const int by_evaluations = stopping.max_evaluations ? *stopping.max_evaluations - 1 : most_regular_steps;
    return std::min({most_regular_steps, stopping.max_iterations.value_or(most_regular_steps), by_evaluations});
  }

  [[nodiscard]] bool is_bounded() const {
    return settings_.bounds != nullptr || settings_.fixed != nullptr || curves_.bounds != nullptr;
  }

  /// Calls `visit(lane)` for each lane of `which` that has a curve of its own.
  template <class Visit>
  void each_lane_of(Condition which, Visit visit) {
    for (unsigned left = bits_of<V>(which); left != 0; left &= left - 1) {
      if (curve_[std::countr_zero(left)] >= 0) visit(std::countr_zero(left));
    }
  }

  /// Gives a lane the next curve that can be loaded, if any is left.
  void refill(int lane) {
    for (curve_[lane] = -1; next_ < end_; hand_over_(next_++)) {
      if (!load(next_, lane)) continue;
      curve_[lane] = next_++;
      ++busy_;
      return;
    }
  }

  /// Starts curve k in a lane. False if its start, bounds or data are at fault.
  bool load(Index k, int lane) {
    const bool is_same_for_all = curves_.starts.is_shared() && curves_.bounds == nullptr;
    const bool has_start = k == prepared_curve_ || (prepared_curve_ >= 0 && is_same_for_all);
    if (!has_start && !set_up(k)) return false;
    if (!data_.load(k, lane)) return false;
    const Condition which = V::first(lane + 1) & !V::first(lane);
    for (int j = 0; j < N; ++j) lanes_.subproblem.trial[j] = select(which, start_[j], lanes_.subproblem.trial[j]);
    for (int j = 0; box_.bounded && j < N; ++j) {
      lanes_.subproblem.lower[j] = select(which, box_.lower[j], lanes_.subproblem.lower[j]);
      lanes_.subproblem.upper[j] = select(which, box_.upper[j], lanes_.subproblem.upper[j]);
    }
    lanes_.begin(which, data_.size);
    return true;
  }

  /// Sets the start and the box to those of curve k.
  bool set_up(Index k) {
    start_ = curves_.column_of(curves_.starts, k);
    box_ = Box<Scalar, N>(N);
    if (curves_.bounds != nullptr) {
      box_.lower = curves_.column_of(curves_.bounds->lower, k);
      box_.upper = curves_.column_of(curves_.bounds->upper, k);
      box_.bounded = true;
    }
    const bool is_sound =
        !box_.lower.hasNaN() && !box_.upper.hasNaN() && !box_.set_up(start_, settings_.bounds, settings_.fixed);
    prepared_curve_ = is_sound ? k : -1;
    return is_sound;
  }

  /// Evaluates every lane at its trial: the model, then the noise, then the loss, as in a RowStream. It adds
  /// [J r]'[J r] to `products`, and returns the cost.
  V sum_up(Condition uses_curvature, Scalar* products) {
    alignas(64) Scalar factors[Rows::stride];
    V deviance = 0, loss = 0;
    const Index entries = data_.inputs().rows;
    for (Index first = 0; first < entries; first += Rows::most_points * V::width) {
      const Index count = std::min(Rows::most_points * V::width, entries - first);
      model_.fill(lanes_.subproblem.trial, data_.inputs().middle_rows(first, count), rows_);
      Scalar* loss_residuals = loss_ ? data_.loss_residuals() + first : nullptr;
      const Scalar* weights = data_.weights() + first;
      const RowWeighting<Scalar> weighing{count, rows_.column(N), factors, loss_residuals};
      if (data_.is_poisson()) {
        deviance += weigh_curve_counts<V>(weighing, data_.y() + first, weights, loss_residuals);
      } else {
        if (data_.is_weighted()) scale_rows<Scalar>({weighing.residuals, count, 1, 0}, weights);
        if (loss_) std::copy_n(weighing.residuals, count, loss_residuals);
        if (loss_) std::copy_n(weights, count, factors);
      }
      if (loss_) loss += loss_(weighing, uses_curvature, fit_.loss_scale);
      if (data_.is_weighted()) scale_rows(rows_.jacobian(count), loss_ || data_.is_poisson() ? factors : weights);
      add_curve_products(rows_, count, products);
    }
    if (loss_) return loss * fit_.loss_scale * fit_.loss_scale;
    return data_.is_poisson() ? deviance : V::load(products + packed_index(N, N) * V::width) * 0.5;
  }

  /// Writes the results of the lanes that have converged, with the statistics of `summarise`. A curve for which the
  /// scale of the loss is too small is handed over, since only the general solver can give its errors.
  void record(Condition which, Condition uses_curvature) {
    Scalar solution[N][V::width], errors[N][V::width];
    V rank = 0;
    for (int j = 0; j < N; ++j) {
      const Condition held = lanes_.variances[j] == 0;
      rank += select(held, 0, V(1));
      lanes_.solution[j].store(solution[j]);
      const V if_held = select(lanes_.subproblem.lower[j] == lanes_.subproblem.upper[j], 0, V(not_a_number<Scalar>));
      select(held, if_held, sqrt(lanes_.variances[j])).store(errors[j]);
    }
    each_lane_of(which, [&](int lane) {
      const Index k = curve_[lane];
      fit_.observations = data_.observations[lane];
      fit_.degrees_of_freedom = fit_.observations - static_cast<Index>(rank[lane]);
      fit_.chi_square = 2 * lanes_.least_cost[lane];
      Scalar deviation = fit_.errors_are_scaled() ? std::sqrt(fit_.reduced_chi_square()) : 1;
      if (loss_) {
        LossSums<Scalar> loss_sums;
        settings_.loss.weigh(data_.gather(lane), fit_.loss_scale, LossMode::measure, loss_sums);
        if (is_scale_too_small(loss_sums, fit_)) return hand_over_(k);
        deviation = summarise_loss(loss_sums, select(uses_curvature, V(1), 0)[lane] != 0);
      }
      for (int j = 0; j < N; ++j) {
        fits_.parameters(j, k) = solution[j][lane];
        fits_.errors(j, k) = errors[j][lane] == 0 ? 0 : deviation * errors[j][lane];
      }
      fits_.chi_square[k] = fit_.chi_square;
      fits_.degrees_of_freedom[k] = fit_.degrees_of_freedom;
      fits_.iterations[k] = static_cast<int>(lanes_.steps[lane]);
      fits_.status.data()[k] = Status::converged;
    });
  }

  /// Sets chi-square, and returns the standard deviation of a reweighted residual.
  Scalar summarise_loss(const LossSums<Scalar>& loss_sums, bool uses_curvature) {
    fit_.chi_square = loss_sums.squares * fit_.loss_scale * fit_.loss_scale;
    const Scalar mean_weight =
        (uses_curvature ? loss_sums.floored_curvature : loss_sums.weight) / static_cast<Scalar>(fit_.observations);
    return robust_deviation(loss_sums, fit_.loss_scale, fit_) * std::sqrt(mean_weight);
  }

  using Rows = LaneRows<V, N>;

  const Curves<Scalar, N>& curves_;
  const Settings<Scalar>& settings_;
  LaneModel<V, N> model_;
  LaneLoss loss_;
  FunctionRef<void(Index)> hand_over_;
  BatchFit<Scalar, N>& fits_;

  LaneData<V, N> data_;
  LaneSolver<V, N> lanes_;
  Rows rows_;
  Fit<Scalar, N> fit_;  ///< scratch for the statistics of the curve being recorded
  Vector<Scalar, N> start_;
  Box<Scalar, N> box_{N};
  Index prepared_curve_ = -1;  ///< the curve that the start and the box belong to, or -1
  Index curve_[V::width];      ///< -1 in a spare lane
  Index next_ = 0;
  Index end_ = 0;
  int busy_ = 0;  ///< the lanes that have a curve
};

}  // namespace residua::detail
