#pragma once

// The seam between a problem and the iteration that solves it. The general loop sees only the Problem concept. How the
// cost is evaluated lies behind it: blocks of rows, threads and MPI, noise and losses, finite differences, and
// manifolds.

#include <concepts>

#include "residua/algebra/quadratic.hpp"
#include "residua/core/range.hpp"
#include "residua/core/status.hpp"

namespace residua::detail {

/// The form in which a solver wants the derivatives at a point.
enum class Linearisation {
  none,              ///< no derivatives, only the cost
  gradient,          ///< the gradient, and for least squares the lengths of the columns of J
  normal_equations,  ///< J'J and J'r
  qr_factor,         ///< the triangular factor of [J r], which is slower but keeps twice as many digits
};

/// The error of derivatives is itself only estimated, so what it could explain is taken to be this many times as much.
inline constexpr int derivative_error_margin = 4;

/// How finely a problem can be resolved. A solver cannot ask for more than this.
template <class Scalar>
struct Accuracy {
  Index rows = 1;                 ///< the number of terms in the cost, over which rounding errors add up
  Scalar data_norm = 0;           ///< the size of the weighted observations, which sets the rounding in the residuals
  Scalar residual_noise = 0;      ///< any further error in |r|, or in an objective's value
  Scalar jacobian_error = 0;      ///< relative, in the worst column; 0 for exact derivatives
  Scalar rank_tolerance = 0;      ///< unit columns of J that are closer than this count as dependent
  bool is_jacobian_exact = true;  ///< false where it is estimated from values
};

// A problem may *tune* how it is evaluated to the points that it has seen. That is the steps of finite differences,
// and the count of the rounds in which the scale of a loss has failed to settle.

/// What a solver knows of a point that it takes for a minimum, when it offers the problem a chance to improve.
template <class Scalar>
struct CandidateMinimum {
  Scalar smallest_pivot;    ///< of J'J scaled to a unit diagonal; its root is about 1 / cond(J)
  bool is_ill_conditioned;  ///< an error in J would be magnified there
  bool may_retune;          ///< the problem has not yet dropped its tuning at this point
  bool has_levelled_off;    ///< the descent has only slowed down, and would still gain a little
};

/// What a problem has changed about itself at such a point. After any change the solve must go on.
enum class Improvement {
  none,
  jacobian,  ///< the derivatives are now more accurate
  tuning,    ///< what it had tuned at other points has been dropped
  cost,      ///< the cost function itself has changed, so earlier costs cannot be compared with later ones
};

/// The further members of a problem whose cost is a sum of squares.
// clang-format off
template <class P, class Scalar = typename P::Scalar>
concept HasResiduals = requires(P& problem, const Scalar* p, Scalar ratio, CandidateMinimum<Scalar> candidate) {
  // Chooses a unit in which the cost at p neither overflows nor underflows. True if the unit has changed.
  { problem.rescale(p) } -> std::same_as<bool>;
  // Tells the problem |J d| / |r| for the undamped step d, so that it can work roughly while that is large, and
  // accurately near the minimum, where it goes to 0.
  problem.note_relative_decrement(ratio);
  // The problem's last chance to make itself more accurate before the solve ends at p.
  { problem.improve(p, candidate) } -> std::same_as<Improvement>;
  // The range of a curve's x, which is empty for any other problem. p is the current point.
  { problem.range_of_x(p) } -> std::same_as<Range<Scalar>>;
  // The relative error of J at a point p for which nothing was tuned, given the lengths of its columns.
  { problem.untuned_jacobian_error(p, p) } -> std::same_as<Scalar>;
};

/// A cost to minimise over a vector p: a LeastSquaresProblem or an ObjectiveProblem.
template <class P, class Scalar = typename P::Scalar>
concept Problem = (!P::is_least_squares || HasResiduals<P>) &&
    requires(P& problem, const Scalar* p, Linearisation form, Quadratic<Scalar, dynamic>& quadratic, Block<Scalar> matrix) {
  // The cost at p, or NaN. `form` says which derivatives are likely to be wanted next, so that one pass can give both.
  { problem.cost(p, form) } -> std::same_as<Scalar>;
  // The cost once more, by the code that also gives derivatives. It leaves the state of the problem as it is.
  { problem.cost_as_differentiated(p) } -> std::same_as<Scalar>;
  // Writes the quadratic model at p. False if the cost or a derivative is not finite.
  { problem.linearise(p, form, quadratic) } -> std::same_as<bool>;
  // Writes the upper triangle of the exact Hessian. False if there is none, so that it must be estimated.
  { problem.hessian(p, matrix) } -> std::same_as<bool>;
  // The solve has moved to its first argument. It may yet return to the second, its best point so far.
  problem.moved_to(p, p);
  { problem.accuracy() } -> std::same_as<Accuracy<Scalar>>;
  { problem.derivatives() } -> std::same_as<Derivatives>;
  // Drops what the problem has tuned for the points so far, since the next ones lie elsewhere.
  problem.forget_tuning();
  // The cost and its derivatives are in units of unit()^2, which is 1 unless they would leave the range of Scalar.
  { problem.unit() } -> std::same_as<Scalar>;
  // False on a manifold, where |p[j]| says nothing about a parameter's scale.
  { problem.is_euclidean() } -> std::same_as<bool>;
  // Whether the user's function has broken its rules, which ends the solve.
  { problem.has_fault() } -> std::same_as<bool>;
};
// clang-format on

}  // namespace residua::detail
