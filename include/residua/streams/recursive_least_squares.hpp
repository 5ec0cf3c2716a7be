#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "residua/streams/accumulator_fit.hpp"
#include "residua/streams/recursive_filter.hpp"
#include "residua/streams/stream_rows.hpp"

namespace residua::RESIDUA_TARGET {

/// How fast a recursive fit lets go of old rows.
struct Forgetting {
  /// In (0, 1]. A squared residual that is k updates old counts factor^k times, so about 1 / (1 - factor) rows matter.
  double factor = 1;
  /// In (0, 1]. A direction that the rows no longer excite keeps this share of the most that was known about it.
  double retention = 1e-4;

  [[nodiscard]] Cause fault() const {
    if (!(factor > 0 && factor <= 1)) return {"Forgetting::factor must be in (0, 1]"};
    if (!(retention > 0 && retention <= 1)) return {"Forgetting::retention must be in (0, 1]"};
    return {};
  }
};

/// What one update of a recursive fit saw.
template <std::floating_point Scalar>
struct Update : Receipt {
  Scalar error = detail::not_a_number<Scalar>;  ///< y less its prediction from the parameters before the update
};

/// Recursive least squares in square-root form: after each row, the parameters minimise the sum of the squared
/// residuals so far, weighted by their age. It needs no starting guess, and no update allocates.
template <std::floating_point Scalar = double, int N = dynamic>
class RecursiveLeastSquares {
  using Real = detail::StreamScalar<Scalar>;

 public:
  explicit RecursiveLeastSquares(Forgetting forgetting = {}) requires(N != dynamic)
      : RecursiveLeastSquares(N, forgetting) {}

  /// For `size` parameters. If that or the forgetting is not possible, every call is refused.
  explicit RecursiveLeastSquares(Index size, Forgetting forgetting = {})
      : fault_(forgetting.fault() ? forgetting.fault() : detail::size_fault(size, N)),
        factor_(forgetting.factor),
        filter_(N != dynamic ? N : std::max<Index>(size, 0), forgetting.factor, forgetting.retention,
                detail::rank_tolerance<Scalar>(0, size)) {
    parameters_.setConstant(filter_.size(), fault_ ? detail::not_a_number<Scalar> : 0);
  }

  [[nodiscard]] Index size() const { return filter_.size(); }
  /// The calls that were refused.
  [[nodiscard]] Index refusals() const { return refusals_; }

  /// A parameter is 0 until the rows tell it apart from those before it.
  [[nodiscard]] const Vector<Scalar, N>& parameters() const { return parameters_; }

  /// Takes in the equation row'p = y. The options are Sigma or ResidualWeights, and OmitMissing. A dropped row ages
  /// the others; a refused one changes nothing.
  template <Numbers Row = std::initializer_list<Scalar>, Arithmetic Y, class... Options>
  Update<Scalar> update(const Row& row, Y y, const Options&... options) {
    const detail::RowSettings<Real> settings(options...);
    Update<Scalar> result;
    result.cause = fault_ ? fault_ : settings.shape_fault(1, std::ssize(row), size());
    if (result) {
      detail::copy_row(row, filter_.row.data(), 1);
      filter_.row[size()] = static_cast<Real>(y);
      result.cause = take(settings, result.error);
    }
    refusals_ += result ? 0 : 1;
    return result;
  }

  /// The present state with its rank and errors, as linear_fit would give it for the rows weighted by their age. Its
  /// `observations` is their effective number.
  template <class... Options>
  [[nodiscard]] Fit<Scalar, N> fit(const Options&... options) const {
    Square<Real, N == dynamic ? dynamic : N + 1> root;
    root.setZero(size() + 1, size() + 1);
    detail::Bygones<Real> rows{.observations = std::llround(freedom_), .noise = noise_, .fault = fault_};
    if (noise_ == NoiseKind::unknown) rows.common_weight = 1;
    for (Index i = 0; i < size(); ++i) {
      for (Index j = i; j <= size(); ++j) root(i, j) = filter_.root(i, j);
      rows.observations += root(i, i) > 0 ? 1 : 0;
    }
    root(size(), size()) = misfit_;
    return detail::solve_triangle<Scalar, N>(detail::block_of(root), rows, detail::stream_settings<Scalar>(options...));
  }

 private:
  Cause take(const detail::RowSettings<Real>& settings, Scalar& reported_error) {
    if (const Cause cause = has_rows_ ? detail::mixing_fault(noise_, settings.noise.kind) : Cause()) return cause;
    Real* row = filter_.row.data();
    const Real error = row[size()] - detail::dot(row, filter_.parameters.data(), size());
    Real weight = 0;
    if (const Cause cause = settings.weigh(0, row, 1, size(), weight)) return cause;
    if (weight != 0 && !std::isfinite(error)) return Cause::at("the prediction for row # overflows", 0);
    reported_error = static_cast<Scalar>(error);
    has_rows_ = has_rows_ || weight != 0;
    if (weight != 0) noise_ = std::max(noise_, settings.noise.kind);
    const Real variance = filter_.absorb(error);
    if (weight != 0) measure_noise(row[size()], variance);
    for (Index j = 0; j < size(); ++j) parameters_[j] = static_cast<Scalar>(filter_.parameters[j]);
    return {};
  }

  /// Adds what the parameters cannot explain of a row to the misfit. Silence says nothing about the noise that the
  /// parameters were found in, so a row of zeros leaves that estimate as it is.
  void measure_noise(Real unexplained, Real variance) {
    if (std::isnan(variance) && unexplained == 0 && factor_ < 1) return;
    const Real parts[] = {misfit_ * std::sqrt(factor_), unexplained / std::sqrt(std::isnan(variance) ? 1 : variance)};
    misfit_ = detail::norm_of(2, [&](Index i) { return parts[i]; });
    if (misfit_ < std::numeric_limits<Real>::min()) misfit_ = 0;
    freedom_ = freedom_ * factor_ + (std::isinf(variance) ? 0 : 1);
  }

  Cause fault_;
  Real factor_;
  detail::SquareRootFilter<Real, N> filter_;
  Vector<Scalar, N> parameters_;
  Real misfit_ = 0;   ///< the root of the aged chi-square
  Real freedom_ = 0;  ///< the aged count of the rows in it
  NoiseKind noise_ = NoiseKind::unknown;
  bool has_rows_ = false;
  Index refusals_ = 0;
};

}  // namespace residua::RESIDUA_TARGET
