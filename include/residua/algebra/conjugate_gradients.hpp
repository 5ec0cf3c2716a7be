#pragma once

#include <utility>

#include "residua/core/types.hpp"

namespace residua::detail {

/// The recurrence of preconditioned conjugate gradients for A x = b (Nocedal and Wright, Algorithm 5.3). The caller
/// owns A, the preconditioner M and the test for stopping, and repeats:
///
///     z = M^-1 cg.residual;
///     cg.update_direction(z, cg.residual.dot(z));
///     product = A * cg.direction;
///     cg.step(cg.step_length(product), product);
///
/// For min |A x - b| the same recurrence is CGLS. The residual is still b - A x, but z and rho are formed from A'r in
/// place of r, and the step length is the one that minimises |r|.
template <class Vec>
class ConjugateGradients {
  using Scalar = typename Vec::Scalar;

 public:
  /// Begins at the point x, whose residual b - A x is r.
  ConjugateGradients(Vec x, Vec r) : solution(std::move(x)), residual(std::move(r)) {}

  Vec solution;   ///< x
  Vec residual;   ///< r = b - A x
  Vec direction;  ///< p

  /// p <- z + (rho / previous rho) p, for the preconditioned residual z and rho = r'z. The first direction is z itself.
  void update_direction(const Vec& z, Scalar rho) {
    if (has_direction_) direction = z + rho / rho_ * direction;
    else direction = z;
    has_direction_ = true;
    rho_ = rho;
  }

  /// alpha = rho / p'A p, for `product` = A p. It is positive and finite only if A has positive curvature along p.
  [[nodiscard]] Scalar step_length(const Vec& product) const { return rho_ / direction.dot(product); }

  /// x <- x + alpha p and r <- r - alpha A p, for `product` = A p.
  void step(Scalar alpha, const Vec& product) {
    solution += alpha * direction;
    residual -= alpha * product;
  }

  /// Makes the next direction z itself, for when rounding has spoiled the conjugacy of the earlier ones.
  void restart() { has_direction_ = false; }

 private:
  Scalar rho_ = 0;
  bool has_direction_ = false;
};

}  // namespace residua::detail
