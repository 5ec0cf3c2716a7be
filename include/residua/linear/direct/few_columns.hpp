#pragma once

// With few columns and no bounds, NormalEquationsSolver's bookkeeping and the copying of A cost more than the
// arithmetic. So the usual case is solved here to the same standard, and all that is odd is left to
// NormalEquationsSolver.

#include <cmath>

#include "residua/algebra/lane_factor.hpp"
#include "residua/linear/direct/first_estimate.hpp"
#include "residua/linear/direct/refinement.hpp"
#include "residua/linear/direct/stored_products.hpp"

namespace residua::detail {

template <class Scalar, int N>
class FewColumnsSolver {
  using Factor = LaneFactor<OneLane<Scalar>, N>;
  using Vec = typename Factor::Vec;

 public:
  static bool suits(const LinearProblem<Scalar, N>& problem) {
    return problem.size() <= most_packed && !problem.box.bounded;
  }

  explicit FewColumnsSolver(LinearProblem<Scalar, N>& problem)
      : problem_(problem),
        extent_(problem.size()),
        sums_(problem.size() + 1, problem.size() + 1),
        factor_(problem.size()),
        conditioning_(problem.size()) {}

  bool needs_qr = false;  ///< after a failure: the sums were sound, but too ill-conditioned

  /// False if the problem is for NormalEquationsSolver. Its point is then the origin again.
  bool solve(Fit<Scalar, N>& fit) {
    move_near_solution(problem_);
    ++fit.evaluations;
    if (!sum_up() || !factor()) {
      problem_.x.setZero();
      return false;
    }
    const int size = extent_.size();
    Scalar* x = problem_.x.data();
    Scalar step[Extent<N>::most];
    extent_.each([&](int j) { step[j] = sums_(j, size) * inverse_scale_[j]; });
    const Scalar gain = apply_inverse(step);
    extent_.each([&](int j) { x[j] += step[j] *= -inverse_scale_[j]; });
    const Scalar before = sums_(size, size);
    const Scalar squares = conditioning_.trusts(step, x, before, gain) ? before - gain : refine(fit);
    fit.uncertainty.adopt_inverse(size, [&](int i, int j) {
      return inverse_[upper_place(i, j)][0] * inverse_scale_[i] * (i == j ? inverse_scale_[j] : conditioning_.scale(j));
    });
    problem_.conclude(fit);
    if (!problem_.fault) problem_.describe(squares, 1, fit);
    return true;
  }

 private:
  /// False if a column is zero, not finite, or too large or small to square.
  bool sum_up() {
    const Scalar* x = problem_.x.data();
    const auto add_rows = [](const Block<Scalar>& rows, const Block<Scalar>& total) { add_products(rows, total); };
    const auto add_total = [](const Block<Scalar>& part, const Block<Scalar>& total) { add_entries(part, total); };
    problem_.reduce(x, {add_rows, add_total}, sums_, [&](const StoredRows<Scalar>& rows, const Block<Scalar>& total) {
      add_stored_products(rows, x, total);
    });
    for (Index j = 0; j < sums_.columns; ++j) {
      if (!in_safe_range(sums_(j, j))) return false;
    }
    return true;
  }

  bool factor() {
    typename Factor::Triangle scaled;
    Vec scale{}, variances{};
    extent_.each([&](int j) {
      scale[j] = std::sqrt(sums_(j, j));
      inverse_scale_[j] = 1 / scale[j][0];
      extent_.repeat(j + 1,
                     [&](int i) { scaled[upper_place(i, j)] = sums_(i, j) * inverse_scale_[i] * inverse_scale_[j]; });
    });
    factor_.factor(scaled, 0, scale, scale);  // undamped, and all move
    factor_.invert(inverse_, variances);
    const Scalar trace = extent_.sum_of([&](int j) { return variances[j][0]; });
    needs_qr =
        !(factor_.pivot_ratio(scaled)[0] <= normal_condition_limit<Scalar> && trace <= normal_condition_limit<Scalar>);
    if (needs_qr) return false;
    conditioning_.measure([&](Index j) { return scale.entries[j][0]; },
                          [&](Index j) { return variances.entries[j][0]; });
    return true;
  }

  /// z <- H^-1 z for the scaled A'A. Returns z'H^-1 z.
  Scalar apply_inverse(Scalar* z) const {
    Vec slope{}, step{};
    extent_.each([&](int j) { slope[j] = z[j]; });
    const Scalar form = factor_.descend(slope, step)[0];
    extent_.each([&](int j) { z[j] = -step[j][0]; });
    return form;
  }

  RESIDUA_OUTLINE Scalar refine(Fit<Scalar, N>& fit) {
    return Refinement<Scalar, N>(problem_, conditioning_, 1).run([&](auto& z) { apply_inverse(z.data()); }, fit);
  }

  LinearProblem<Scalar, N>& problem_;
  Extent<N> extent_;
  Buffer<Scalar, padded(most_packed + 1) * (most_packed + 1)> sums_;
  Factor factor_;
  typename Factor::Triangle inverse_;
  Scalar inverse_scale_[Extent<N>::most];
  Conditioning<Scalar> conditioning_;
};

}  // namespace residua::detail
