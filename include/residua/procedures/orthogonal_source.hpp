#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "residua/model/curve.hpp"
#include "residua/model/source.hpp"
#include "residua/problem/settings.hpp"
#include "residua/procedures/projection.hpp"
#include "residua/procedures/sigma_x.hpp"

namespace residua::detail {

/// The evaluator (see model/lane_loop.hpp) that writes a generic model's derivatives by x, and then its value.
template <class Model, class Data, class Lane, int N>
class SlopeEvaluator {
 public:
  using V = Lane;
  using T = Forward<V, int{Data::count}>;

  SlopeEvaluator(Model& model, const typename V::Scalar* p, Index size)
      : model_(model), p_(copy_parameters<Vector<T, N>>(p, size)) {}

  void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    const auto seed = [&](std::size_t k) { return seeded_variable<T>(x[k], static_cast<Index>(k)); };
    store_row(as_number<T>(model_(Data::template point<T>(seed), p_)), to, stride);
  }

 private:
  Model& model_;
  CheckedVector<T, N> p_;
};

/// The source of an orthogonal-distance fit. Row i is the signed distance of observation i from the curve, with each
/// coordinate measured in its own sigma.
///
/// A Projection finds the shift of x that leads to the nearest point of the curve, so the solver sees only the
/// parameters. The distance is stationary in that shift. Its derivatives are therefore those of the model at the
/// shifted x, times a factor from the projection. At a kink that factor is NaN, and finite differences take over.
///
/// Each row is multiplied by sigma_y, because the noise of y is applied to it later, as in any other fit.
template <class Model, class Data, class Scalar, int N>
class OrthogonalSource final : public Source<Scalar> {
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  using Search = Projection<Scalar, Data::count>;
  using Columns = typename Search::Columns;
  static constexpr Index predictors = Data::count;

  /// The step of a central difference in x, as a fraction of the sigma of x. A much shorter step is lost in the
  /// rounding of f, and a much longer one averages the slope over a bend of the curve.
  static constexpr Scalar slope_step = epsilon_to<Scalar>(1, 4);

  /// The step is at least this fraction of |x|, so that it changes x by a few units in the last place.
  static constexpr Scalar least_relative_step = 4 * epsilon<Scalar>;

 public:
  OrthogonalSource(Model& model, const Data& x, const Series& y, const SigmaX& sigma_x,
                   const Settings<Scalar>& settings)
      : curve_(model, x, 0), y_(y), sigma_x_(sigma_x), settings_(settings) {
    this->rows = x.size();
    this->derivatives = Traits::derivatives;
    this->lanes = Traits::V::width;
  }

  Cause open(const Scalar* p, Index size) override {
    if (const Cause cause = curve_.open(size, settings_.omit_missing)) return cause;
    if (const Cause cause = curve_.check_jacobian_length(p)) return cause;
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
    return {};
  }

  [[nodiscard]] Cause check_rounding() const override {
    const Cause cause = curve_.x.check_rounding();
    return cause ? cause : rounding_fault_of_y<Scalar>(y_);
  }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    // Slopes from differences carry the rounding error of f, divided by the step.
    constexpr Scalar slope_noise = Traits::plain_x ? epsilon<Scalar> / slope_step : 0;
    Search search;
    for (Index offset = 0; offset < block.rows; offset += Search::most_rows) {
      const Block<Scalar> part = block.middle_rows(offset, std::min(Search::most_rows, block.rows - offset));
      read(first + offset, part.rows, search);
      const auto evaluate = [&](const Columns& x, Block<Scalar> out) { find_slopes(p, x, search.sigma_x, out); };
      search.solve(part.rows, evaluate, slope_noise);
      if (part.columns > 1) {
        differentiate(p, search.nearest, part);
        scale_rows(part.middle_columns(0, curve_.size), search.sensitivity.data());
      }
      Scalar* values = part.last_column();
      for (Index i = 0; i < part.rows; ++i) values[i] = search.distance.data()[i] * search.sigma_y.data()[i];
    }
  }

  void include_x(Range<Scalar>& range) const override { curve_.x.include_in(range); }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    curve_.x.drop_missing(first, count, weights);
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

  /// Gives the projection x, y and the sigmas of both, for `count` observations from `first` on.
  void read(Index first, Index count, Search& search) const {
    curve_.x.each_block(first, count, [&](Index, Index, auto columns) {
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

  /// Writes df/dp at the points x to all but the last column. It may overwrite the last column too.
  void differentiate(const Scalar* p, const Columns& x, Block<Scalar> out) const {
    if constexpr (Traits::derivatives == Derivatives::dual_numbers) run<typename Traits::Duals>(p, x, out);
    if constexpr (Traits::derivatives == Derivatives::supplied) {
      run<typename Traits::Jacobian>(p, x, out.middle_columns(0, curve_.size));
    }
  }

  /// Writes [df/dx | f] by dual numbers. For a model that takes a plain x, it writes only f.
  void run_model(const Scalar* p, const Columns& x, Block<Scalar> out) const {
    if constexpr (Traits::plain_x) run<typename Traits::Values>(p, x, out.middle_columns(predictors, 1));
    else run<SlopeEvaluator<Model, Data, typename Traits::V, N>>(p, x, out);
  }

  /// Writes [df/dx | f]. Finite differences give the slopes that dual numbers do not, such as that of sqrt(x) at 0.
  void find_slopes(const Scalar* p, const Columns& x, const Columns& sigma, Block<Scalar> out) const {
    if (Traits::plain_x) out.fill(not_a_number<Scalar>);
    run_model(p, x, out);
    for (std::size_t k = 0; k < Data::count; ++k) {
      if (!all_finite(out.column(static_cast<Index>(k)), out.rows)) difference_slopes(p, x, sigma, k, out);
    }
  }

  /// Replaces the slopes by predictor k that are not finite with central differences. Where the model is not finite on
  /// one side, the difference is one-sided.
  void difference_slopes(const Scalar* p, const Columns& x, const Columns& sigma, std::size_t k,
                         Block<Scalar> out) const {
    Columns lower = x;
    Columns upper = x;
    for (Index i = 0; i < out.rows; ++i) {
      const Scalar step = std::max(slope_step * sigma[k].data()[i], least_relative_step * std::abs(x[k].data()[i]));
      lower[k].data()[i] -= std::isnan(step) ? 0 : step;
      upper[k].data()[i] += std::isnan(step) ? 0 : step;
    }
    constexpr Index outputs = predictors + 1;
    const Buffer<Scalar, 2 * Search::most_rows * outputs> results(out.rows, 2 * outputs);
    const Block<Scalar> at_lower = results.middle_columns(0, outputs);
    const Block<Scalar> at_upper = results.middle_columns(outputs, outputs);
    run_model(p, lower, at_lower);
    run_model(p, upper, at_upper);
    Scalar* slopes = out.column(static_cast<Index>(k));
    for (Index i = 0; i < out.rows; ++i) {
      if (std::isfinite(slopes[i])) continue;
      const Scalar f = out(i, predictors);
      const Scalar f_lower = at_lower(i, predictors);
      const Scalar f_upper = at_upper(i, predictors);
      const bool has_lower = std::isfinite(f_lower);
      const bool has_upper = std::isfinite(f_upper);
      const Scalar rise = (has_upper ? f_upper : f) - (has_lower ? f_lower : f);
      const Scalar width = (has_upper ? upper : x)[k].data()[i] - (has_lower ? lower : x)[k].data()[i];
      slopes[i] = rise / width;
    }
  }

  Curve<Model, Data, Scalar, N> curve_;
  const Series& y_;
  const SigmaX& sigma_x_;
  const Settings<Scalar>& settings_;
};

}  // namespace residua::detail
