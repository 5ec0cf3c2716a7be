#pragma once

#include <concepts>
#include <optional>

#include "residua/linear/damped_problem.hpp"
#include "residua/linear/linear_solver.hpp"

namespace residua::RESIDUA_TARGET {

/// Given to DampedLeastSquares in place of mu, to have mu chosen by generalised cross-validation.
struct CrossValidated {};

namespace detail {

/// The mu of a damped fit: a number, or CrossValidated.
template <class T>
concept DampingStrength = Arithmetic<T> || std::same_as<T, CrossValidated>;

/// The L of a damped fit: a list of numbers for its diagonal, or a matrix.
template <class T>
concept DampingMatrix = Numbers<T> || EigenNumbers<T>;

}  // namespace detail

/// Damped least squares (ridge regression, Tikhonov regularisation): minimises |A x - b|^2 + mu |L x|^2 by solving
///
///   (A'A + mu L'L) x = A'b.
///
/// L is the identity unless it is given. With a noise option, the first term is weighted.
///
///   const auto fit = DampedLeastSquares<double>{mu}.solve(A, b);
///
/// linear_solver.hpp has the `solve` calls, which here take no loss and no Poisson.
template <std::floating_point Scalar = double>
class DampedLeastSquares : public detail::LinearSolver<DampedLeastSquares<Scalar>, Scalar> {
 public:
  /// Damps by mu I. A mu that is negative or not finite is refused by `solve`.
  template <Arithmetic Mu>
  explicit DampedLeastSquares(Mu mu) : mu_(static_cast<Scalar>(mu)) {}

  /// Damps by mu I, with mu chosen for each problem by generalised cross-validation.
  explicit DampedLeastSquares(CrossValidated /*mu*/) {}

  /// Damps by mu L'L. `penalty` is the diagonal of L as a list, or L itself as a matrix with a column per parameter.
  template <detail::DampingStrength Mu, detail::DampingMatrix L>
  DampedLeastSquares(Mu mu, const L& penalty) : DampedLeastSquares(mu) {
    penalty_ = detail::Penalty<Scalar>(penalty);
  }

  /// Returns the solutions for every mu with this solver's L, for the price of one factorisation. It takes the options
  /// of `solve` other than Bounds and Fixed.
  template <DesignMatrix Matrix, Numbers Values, class... Options>
  [[nodiscard]] DampingPath<Scalar> path(const Matrix& a, const Values& b, const Options&... options) const {
    static_assert(detail::suits_a_direct_solve<Options...>());
    static_assert(!detail::has_bounds_or_fixed<Options...>,
                  "Active bounds change with mu, so a path takes none: call solve for each mu.");
    const detail::Settings<Scalar> settings(options...);
    return detail::with_matrix<Scalar>(a, b, [&](auto& source, const auto& y, const auto& start) {
      return detail::DampedProblem(source, y, settings, start, penalty_).path();
    });
  }

 private:
  friend detail::LinearSolver<DampedLeastSquares, Scalar>;

  /// The formula above is the normal equations of [A; sqrt(mu) L] x = [b; 0], which DampedProblem solves.
  template <int N, class... Options>
  DampedFit<Scalar, N> solve_dense(detail::Source<Scalar>& a, const detail::Series& b, const Vector<Scalar, N>& start,
                                   const Options&... options) const {
    static_assert(detail::suits_a_direct_solve<Options...>());
    const detail::Settings<Scalar> settings(options...);
    DampedFit<Scalar, N> fit;
    if (const Cause cause = mu_ ? detail::damping_fault(*mu_) : Cause()) {
      fit.refuse(cause, start.size());
    } else if (mu_ == 0 && !penalty_.fault(start.size())) {
      fit = {detail::solve_direct(a, b, settings, start), 0};
      fit.effective_parameters = static_cast<Scalar>(fit.rank());
    } else {
      fit = detail::DampedProblem(a, b, settings, start, penalty_).solve(mu_);
    }
    return fit;
  }

  void prepare_sparse(auto& rows, const auto&... /*options*/) const { rows.damp(mu_, penalty_); }

  std::optional<Scalar> mu_;  ///< empty for cross-validation
  detail::Penalty<Scalar> penalty_;
};

}  // namespace residua::RESIDUA_TARGET
