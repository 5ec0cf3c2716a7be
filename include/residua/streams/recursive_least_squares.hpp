#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>

#include "residua/streams/square_root_filter.hpp"
#include "residua/streams/stream_rows.hpp"
#include "residua/streams/triangle_fit.hpp"

namespace residua::RESIDUA_TARGET {

/// How fast RecursiveLeastSquares forgets old rows. By default it forgets nothing.
struct Forgetting {
  /// In (0, 1]. A squared residual that is k updates old counts factor^k times, so about 1 / (1 - factor) rows matter.
  double factor = 1;
  /// In (0, 1]. A direction that the rows no longer excite keeps this share of the most information that it ever had,
  /// so its error grows by a factor of 1 / sqrt(retention) at most.
  double retention = 1e-4;

  /// Says which member is out of range, if one is.
  [[nodiscard]] Cause fault() const {
    if (!(factor > 0 && factor <= 1)) return {"Forgetting::factor must be in (0, 1]"};
    if (!(retention > 0 && retention <= 1)) return {"Forgetting::retention must be in (0, 1]"};
    return {};
  }
};

/// The result of RecursiveLeastSquares::update: whether the row was accepted, and its prediction error.
template <std::floating_point Scalar>
struct Update : Receipt {
  Scalar error = detail::not_a_number<Scalar>;  ///< y less its prediction from the parameters before the update
};

/// Recursive least squares in square-root form. After row t, the parameters p minimise
///
///   the sum over k of factor^k (row[t-k]'p - y[t-k])^2,
///
/// with the factor from Forgetting. It needs no starting guess, and no update allocates.
template <std::floating_point Scalar = double, int N = dynamic>
class RecursiveLeastSquares {
  using Real = detail::StreamScalar<Scalar>;

 public:
  /// Starts with no rows, for the N parameters of its type.
  explicit RecursiveLeastSquares(Forgetting forgetting = {})
    requires(N != dynamic)
      : RecursiveLeastSquares(N, forgetting) {}

  /// Starts with no rows, for `size` parameters. If the size or the forgetting is out of range, every call is refused.
  explicit RecursiveLeastSquares(Index size, Forgetting forgetting = {})
      : fault_(forgetting.fault() ? forgetting.fault() : detail::size_fault(size, N)),
        factor_(forgetting.factor),
        filter_(detail::allocated_size(size, N), forgetting.factor, forgetting.retention,
                detail::rank_tolerance<Scalar>(0, size)) {
    parameters_.setConstant(filter_.size(), fault_ ? detail::not_a_number<Scalar> : 0);
  }

  /// The number of parameters.
  [[nodiscard]] Index size() const { return filter_.size(); }
  /// The number of calls that were refused.
  [[nodiscard]] Index refusals() const { return refusals_; }

  /// The current estimate. A parameter is 0 until its column is independent of the columns before it.
  [[nodiscard]] const Vector<Scalar, N>& parameters() const { return parameters_; }

  /// Adds the equation row'p = y and updates the parameters. Returns whether it was accepted, and its prediction error.
  ///
  /// The options are Sigma or ResidualWeights, and OmitMissing. A row that is dropped, as missing or by a zero weight,
  /// still ages the others. A row that is refused changes nothing.
  template <Numbers Row = std::initializer_list<Scalar>, Arithmetic Y, class... Options>
  Update<Scalar> update(const Row& row, Y y, const Options&... options) {
    const detail::RowSettings<Real> settings(options...);
    Update<Scalar> result;
    result.cause = fault_ ? fault_ : settings.shape_fault(1, std::ssize(row), size());
    if (result) {
      detail::copy_row(row, filter_.row.data(), 1);
      filter_.row[size()] = static_cast<Real>(y);
      result.cause = add_row(settings, result.error);
    }
    refusals_ += result ? 0 : 1;
    return result;
  }

  /// Returns the Fit that linear_fit would give for the rows weighted by their age, with its rank and errors. Its
  /// `observations` is their effective number. The options are Bounds, Fixed and Names.
  template <class... Options>
  [[nodiscard]] Fit<Scalar, N> fit(const Options&... options) const {
    Square<Real, detail::augmented_size<N>> triangle;
    triangle.setZero(size() + 1, size() + 1);
    detail::StreamSummary<Real> summary{.observations = std::llround(freedom_), .noise = noise_, .fault = fault_};
    if (noise_ == NoiseKind::unknown) summary.common_weight = 1;
    for (Index i = 0; i < size(); ++i) {
      for (Index j = i; j <= size(); ++j) triangle(i, j) = filter_.triangle(i, j);
      summary.observations += triangle(i, i) > 0 ? 1 : 0;  // a row that excited a new direction is not in `freedom_`
    }
    triangle(size(), size()) = residual_norm_;
    return detail::solve_triangle<Scalar, N>(detail::block_of(triangle), summary,
                                             detail::stream_settings<Scalar>(options...));
  }

 private:
  /// Checks and weights the row that has been copied into the filter, and updates the state with it.
  Cause add_row(const detail::RowSettings<Real>& settings, Scalar& reported_error) {
    if (const Cause cause = has_rows_ ? detail::mixing_fault(noise_, settings.noise.kind) : Cause()) return cause;
    Real* row = filter_.row.data();
    const Real error = row[size()] - detail::dot(row, filter_.parameters.data(), size());
    Real weight = 0;
    if (const Cause cause = settings.weigh_row(0, row, 1, size(), weight)) return cause;
    if (weight != 0 && !std::isfinite(error)) return Cause::at("the prediction for row # overflows", 0);
    reported_error = static_cast<Scalar>(error);
    has_rows_ = has_rows_ || weight != 0;
    if (weight != 0) noise_ = std::max(noise_, settings.noise.kind);
    const Real variance = filter_.update(error);
    if (weight != 0) update_chi_square(row[size()], variance);
    for (Index j = 0; j < size(); ++j) parameters_[j] = static_cast<Scalar>(filter_.parameters[j]);
    return {};
  }

  /// Ages chi-square and adds a row's part to it, from the unexplained part of y and the variance that the filter gave.
  ///
  /// With forgetting, a row of zeros is skipped. It says nothing about the noise in the rows that gave the parameters,
  /// and a long silence would otherwise drive the errors to zero.
  void update_chi_square(Real unexplained, Real variance) {
    const bool excites_nothing = std::isnan(variance);
    if (excites_nothing && unexplained == 0 && factor_ < 1) return;
    const Real parts[] = {residual_norm_ * std::sqrt(factor_), unexplained / std::sqrt(excites_nothing ? 1 : variance)};
    residual_norm_ = detail::norm_of(2, [&](Index i) { return parts[i]; });
    if (residual_norm_ < std::numeric_limits<Real>::min()) residual_norm_ = 0;  // subnormal numbers are slow
    freedom_ = freedom_ * factor_ + (std::isinf(variance) ? 0 : 1);
  }

  Cause fault_;
  Real factor_;
  detail::SquareRootFilter<Real, N> filter_;
  Vector<Scalar, N> parameters_;
  Real residual_norm_ = 0;  ///< the root of chi-square, with the rows weighted by age
  Real freedom_ = 0;        ///< its degrees of freedom, weighted likewise
  NoiseKind noise_ = NoiseKind::unknown;
  bool has_rows_ = false;
  Index refusals_ = 0;
};

}  // namespace residua::RESIDUA_TARGET
