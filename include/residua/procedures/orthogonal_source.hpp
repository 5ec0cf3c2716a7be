#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "residua/model/curve_source.hpp"
#include "residua/problem/settings.hpp"
#include "residua/procedures/projection.hpp"
#include "residua/procedures/sigma_x.hpp"

namespace residua::detail {

/// An evaluator of a generic model's value and its derivatives by x.
template <class Model, class Data, class Lane, int N>
class SlopeEvaluator {
 public:
  using V = Lane;
  using T = Forward<V, int{Data::count}>;

  SlopeEvaluator(Model& model, const typename V::Scalar* p, Index size)
      : model_(model), p_(copy_parameters<Vector<T, N>>(p, size)) {}

  void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    const auto seed = [&](std::size_t k) { return T(x[k], decltype(T::slopes)::unit(static_cast<Index>(k))); };
    const T result = as_number<T>(model_(Data::template point<T>(seed), p_));
    for (Index k = 0; k < Index{Data::count}; ++k) result.slopes[k].store(to + k * stride);
    result.value.store(to + Index{Data::count} * stride);
  }

 private:
  Model& model_;
  CheckedVector<T, N> p_;
};

/// The distances of observations from a curve, as rows in the parameters alone: each point's shift of x is eliminated
/// by a Projection. The distance is stationary in that shift, so its derivatives are those of the model at the shifted
/// x, times the projection's `share`; where that is NaN the stream takes differences. Rows are multiplied by sigma_y,
/// which the stream's noise divides out again.
template <class Model, class Data, class Scalar, int N>
class OrthogonalSource final : public Source<Scalar> {
  using Plain = CurveSource<Model, Data, Scalar, N, false>;
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  using Search = Projection<Scalar, Data::count>;
  using Columns = typename Search::Columns;
  static constexpr Index predictors = Data::count;
  static constexpr Scalar slope_step = epsilon_to<Scalar>(1, 4);  ///< of differences in x, as a share of its sigma

 public:
  OrthogonalSource(Model& model, const Data& x, const Series& y, const SigmaX& sigma_x,
                   const Settings<Scalar>& settings)
      : plain_(model, x, settings.omit_missing), curve_(model, x, 0), y_(y), sigma_x_(sigma_x), settings_(settings) {
    this->rows = plain_.rows;
    this->derivatives = plain_.derivatives;
    this->lanes = plain_.lanes;
  }

  Cause open(const Scalar* p, Index size) override {
    curve_.size = size;
    if (const Cause cause = plain_.open(p, size)) return cause;
    if (y_.size() != this->rows) return {"there are # observations of x but # of y", this->rows, y_.size()};
    if (const Cause cause = sigma_x_.check_shape(this->rows, predictors)) return cause;
    for (Index row = 0; row < this->rows; ++row) {
      for (Index k = 0; k < predictors; ++k) {
        const Scalar sigma = sigma_x_at(row, k);
        if (sigma < 0 || std::isinf(sigma) || (std::isnan(sigma) && !settings_.omit_missing)) {
          return Cause::at("SigmaX[#] is negative or not finite", row);
        }
      }
    }
    for (Index row = 0; settings_.omit_missing && row < this->rows && curve_.stand_in < 0; ++row) {
      Scalar weight = 1;
      drop_missing(row, 1, &weight);
      if (weight != 0) curve_.stand_in = row;
    }
    return {};
  }

  [[nodiscard]] Cause check_rounding() const override { return rounding_fault<Scalar>(plain_, &y_); }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    Search search;
    for (Index offset = 0; offset < block.rows; offset += Search::most_rows) {
      const Block<Scalar> part = block.middle_rows(offset, std::min(Search::most_rows, block.rows - offset));
      read(first + offset, part.rows, search);
      const auto evaluate = [&](const Columns& x, Block<Scalar> out) { find_slopes(p, x, search.sigma_x, out); };
      search.solve(part.rows, evaluate, Traits::plain_x ? epsilon<Scalar> / slope_step : 0);
      if (part.columns > 1) {
        differentiate(p, search.nearest, part);
        scale_rows(part.middle_columns(0, curve_.size), search.share.data());
      }
      for (Index i = 0; i < part.rows; ++i)
        part.last_column()[i] = search.distance.data()[i] * search.sigma_y.data()[i];
    }
  }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    plain_.drop_missing(first, count, weights);
    for (Index i = 0; i < count; ++i) {
      if (std::isnan(y_.at<Scalar>(first + i))) weights[i] = 0;
      for (Index k = 0; k < predictors; ++k) {
        if (std::isnan(sigma_x_at(first + i, k))) weights[i] = 0;
      }
    }
  }

  [[nodiscard]] Cause fault_in_row(Index row) const override {
    return std::isfinite(y_.at<Scalar>(row)) ? Cause() : Cause::at("y[#] is not finite", row);
  }

 private:
  [[nodiscard]] Scalar sigma_x_at(Index row, Index k) const {
    Scalar sigma = 0;
    sigma_x_.read(k, predictors, row, 1, &sigma);
    return sigma;
  }

  void read(Index first, Index count, Search& search) const {
    curve_.each_block(first, count, [&](Index, Index, auto columns) {
      for (std::size_t k = 0; k < Data::count; ++k) {
        std::copy_n(columns[k], count, search.x[k].data());
        sigma_x_.read(static_cast<Index>(k), predictors, first, count, search.sigma_x[k].data());
      }
    });
    const Noise<Scalar>& noise = settings_.noise;
    const Scalar* y = y_.read(first, count, search.y.data());
    const Scalar* given = noise.values != nullptr ? noise.values->read(first, count, search.sigma_y.data()) : nullptr;
    for (Index i = 0; i < count; ++i) {
      const Scalar value = given != nullptr ? given[i] : noise.constant;
      search.y.data()[i] = y[i];
      search.sigma_y.data()[i] = noise.kind == NoiseKind::sigma ? value : 1 / value;
    }
  }

  template <class Evaluator>
  void run(const Scalar* p, const Columns& x, Block<Scalar> out) const {
    std::array<const Scalar*, Data::count> columns;
    for (std::size_t k = 0; k < Data::count; ++k) columns[k] = x[k].data();
    run_lanes<Evaluator>(curve_.model, p, curve_.size, columns, out);
  }

  /// Writes df/dp to all but the last column, which it may overwrite.
  void differentiate(const Scalar* p, const Columns& x, Block<Scalar> out) const {
    if constexpr (Traits::derivatives == Derivatives::dual_numbers) run<typename Traits::Duals>(p, x, out);
    if constexpr (Traits::derivatives == Derivatives::supplied) {
      run<typename Traits::Jacobian>(p, x, out.middle_columns(0, curve_.size));
    }
  }

  /// Writes f to the last column of [df/dx | f], and the rest if dual numbers give it.
  void run_model(const Scalar* p, const Columns& x, Block<Scalar> out) const {
    if constexpr (Traits::plain_x) run<typename Traits::Values>(p, x, out.middle_columns(predictors, 1));
    else run<SlopeEvaluator<Model, Data, typename Traits::V, N>>(p, x, out);
  }

  /// Writes [df/dx | f]. Differences give the slopes that dual numbers do not, such as that of sqrt(x) at 0.
  void find_slopes(const Scalar* p, const Columns& x, const Columns& sigma, Block<Scalar> out) const {
    if (Traits::plain_x) out.fill(not_a_number<Scalar>);
    run_model(p, x, out);
    for (std::size_t k = 0; k < Data::count; ++k) {
      Scalar* slopes = out.column(static_cast<Index>(k));
      if (all_finite(slopes, out.rows)) continue;
      std::array<Columns, 2> moved{x, x};
      const Buffer<Scalar, 2 * Search::most_rows*(predictors + 1)> answers(out.rows, 2 * (predictors + 1));
      for (Index i = 0; i < out.rows; ++i) {
        const Scalar step = std::max(slope_step * sigma[k].data()[i], 4 * epsilon<Scalar> * std::abs(x[k].data()[i]));
        moved[0][k].data()[i] -= std::isnan(step) ? 0 : step;
        moved[1][k].data()[i] += std::isnan(step) ? 0 : step;
      }
      run_model(p, moved[0], answers.middle_columns(0, predictors + 1));
      run_model(p, moved[1], answers.middle_columns(predictors + 1, predictors + 1));
      for (Index i = 0; i < out.rows; ++i) {
        if (std::isfinite(slopes[i])) continue;
        const Scalar here = out(i, predictors), below = answers(i, predictors), above = answers.last_column()[i];
        const bool has_below = std::isfinite(below), has_above = std::isfinite(above);
        slopes[i] = ((has_above ? above : here) - (has_below ? below : here)) /
                    ((has_above ? moved[1] : x)[k].data()[i] - (has_below ? moved[0] : x)[k].data()[i]);
      }
    }
  }

  Plain plain_;  ///< checks x and the model
  Curve<Model, Data, Scalar, N> curve_;
  const Series& y_;
  const SigmaX& sigma_x_;
  const Settings<Scalar>& settings_;
};

}  // namespace residua::detail
