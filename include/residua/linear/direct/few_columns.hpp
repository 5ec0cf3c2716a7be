#pragma once

#include <cmath>

#include "residua/algebra/lane_ldlt.hpp"
#include "residua/linear/direct/first_estimate.hpp"
#include "residua/linear/direct/refinement.hpp"
#include "residua/linear/direct/stored_products.hpp"

namespace residua::detail {

/// The fast route for a problem with few columns, full rank and no bounds: it solves A'A d = -A'r by LDL'.
///
/// At this size, the bookkeeping of NormalEquationsSolver and its copying of A cost more than the arithmetic. This
/// class reaches the same accuracy without them, and leaves every special case to that one.
template <class Scalar, int N>
class FewColumnsSolver {
  using Factor = LaneLdlt<OneLane<Scalar>, N>;
  using Vec = typename Factor::Vec;

 public:
  static bool applies_to(const LinearProblem<Scalar, N>& problem) {
    return problem.size() <= max_packed_size && !problem.box.bounded;
  }

  explicit FewColumnsSolver(LinearProblem<Scalar, N>& problem)
      : problem_(problem),
        extent_(problem.size()),
        sums_(problem.size() + 1, problem.size() + 1),
        factor_(problem.size()),
        conditioning_(problem.size()) {}

  bool needs_qr = false;  ///< solve() gave up because A'A is too ill-conditioned

  /// Returns false, with the problem back at the origin, if it must go to NormalEquationsSolver.
  bool solve(Fit<Scalar, N>& fit) {
    move_to_first_estimate(problem_);
    ++fit.evaluations;
    if (!form_normal_equations() || !factor()) {
      problem_.x.setZero();
      return false;
    }
    const int size = extent_.size();
    Scalar* x = problem_.x.data();
    Scalar step[Extent<N>::most];
    extent_.each([&](int j) { step[j] = sums_(j, size) * inverse_scale_[j]; });
    const Scalar decrease = apply_inverse(step);
    extent_.each([&](int j) {
      step[j] *= -inverse_scale_[j];
      x[j] += step[j];
    });
    const Scalar squares_before = sums_(size, size);
    const bool is_accurate = conditioning_.is_step_accurate(step, x, squares_before, decrease);
    const Scalar squares = is_accurate ? squares_before - decrease : refine(fit);
    fit.uncertainty.set_from_inverse(size, [&](int i, int j) {
      return inverse_[packed_index(i, j)][0] * inverse_scale_[i] *
             (i == j ? inverse_scale_[j] : conditioning_.scale(j));
    });
    problem_.finish(squares, 1, fit);
    return true;
  }

 private:
  /// Forms [A r]'[A r] in one pass. Returns false if a column is zero, not finite, or too large or small to square.
  bool form_normal_equations() {
    const Scalar* x = problem_.x.data();
    const auto add_rows = [](const Block<Scalar>& rows, const Block<Scalar>& total) { add_products(rows, total); };
    const auto add_total = [](const Block<Scalar>& part, const Block<Scalar>& total) { add_entries(part, total); };
    const auto add_stored = [&](const StoredRows<Scalar>& rows, const Block<Scalar>& total) {
      add_stored_products(rows, x, total);
    };
    problem_.sum_rows(x, {add_rows, add_total}, sums_, add_stored);
    for (Index j = 0; j < sums_.columns; ++j) {
      if (!in_safe_range(sums_(j, j))) return false;
    }
    return true;
  }

  /// Scales A'A to a unit diagonal, and factors and inverts it. Returns false if it is too ill-conditioned.
  bool factor() {
    typename Factor::Triangle scaled;
    Vec scale{}, variances{};
    extent_.each([&](int j) {
      scale[j] = std::sqrt(sums_(j, j));
      inverse_scale_[j] = 1 / scale[j][0];
      extent_.repeat(j + 1,
                     [&](int i) { scaled[packed_index(i, j)] = sums_(i, j) * inverse_scale_[i] * inverse_scale_[j]; });
    });
    factor_.factor(scaled, 0, scale, scale);  // with no damping and no parameter held, since no scale is zero
    factor_.invert(inverse_, variances);
    const Scalar trace = extent_.sum_of([&](int j) { return variances[j][0]; });
    needs_qr =
        !(factor_.pivot_ratio(scaled)[0] <= normal_condition_limit<Scalar> && trace <= normal_condition_limit<Scalar>);
    if (needs_qr) return false;
    conditioning_.measure([&](Index j) { return scale.entries[j][0]; },
                          [&](Index j) { return variances.entries[j][0]; });
    return true;
  }

  /// Replaces z by H^-1 z, where H is the scaled A'A. Returns z'H^-1 z for the original z.
  Scalar apply_inverse(Scalar* z) const {
    Vec gradient{}, step{};
    extent_.each([&](int j) { gradient[j] = z[j]; });
    const Scalar form = factor_.newton_step(gradient, step)[0];
    extent_.each([&](int j) { z[j] = -step[j][0]; });
    return form;
  }

  /// Refines the solution, and returns r'r there.
  RESIDUA_OUTLINE Scalar refine(Fit<Scalar, N>& fit) {
    return Refinement<Scalar, N>(problem_, conditioning_, 1).run([&](auto& z) { apply_inverse(z.data()); }, fit);
  }

  LinearProblem<Scalar, N>& problem_;
  Extent<N> extent_;
  Buffer<Scalar, padded(max_packed_size + 1) * (max_packed_size + 1)> sums_;  ///< the upper triangle of [A r]'[A r]
  Factor factor_;
  typename Factor::Triangle inverse_;      ///< the factors of the inverse of the scaled A'A
  Scalar inverse_scale_[Extent<N>::most];  ///< one over the norm of each column
  Conditioning<Scalar> conditioning_;
};

}  // namespace residua::detail
