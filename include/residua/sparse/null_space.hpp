#pragma once

// How the sparse solvers deal with a singular H = J'J. Their Cholesky factorisation does not pivot, so it cannot reveal
// the rank. They factor H + E for a slight diagonal damping E instead, and find the null space by inverse iteration.

#include "residua/core/random.hpp"
#include "residua/core/types.hpp"

namespace residua::detail {

/// The damping, relative to the diagonal of H, that just covers the rounding in H. With much less, a singular H would
/// often fail to factor; with much more, weak directions that the data do determine would be damped.
template <class Scalar>
inline constexpr Scalar least_damping = 64 * epsilon<Scalar>;

/// Raises a relative damping until `factor()`, which must read it, succeeds. Returns false if that takes more damping
/// than rounding could explain.
template <class Scalar, class Factor>
bool raise_damping_until(Scalar& damping, Factor factor) {
  constexpr Scalar most_damping = epsilon_to<Scalar>(1, 2);  // more would mean that H had lost half of its digits
  constexpr int growth = 16;                                 // each try costs a factorisation, so a few span the range
  for (; damping <= most_damping; damping *= growth) {
    if (factor()) return true;
  }
  return false;
}

/// A damping that is used to project on the null space is this many times the least, so that the rounding in H spoils
/// only a few thousandths of the result.
inline constexpr int null_damping_margin = 16;

/// The part of v that lies in the null space of H, computed as ((H + E)^-1 E)^4 v with E = diag(damping). `solve(v)`
/// must replace v by (H + E)^-1 v.
template <class Solve, class Vec>
Vec null_part(Solve solve, const Vec& damping, Vec v) {
  constexpr int power = 4;  // a direction whose curvature is a hundred times the damping then keeps 1e-8 of itself
  for (int k = 0; k < power; ++k) {
    v.array() *= damping.array();
    solve(v);
  }
  return v;
}

/// v less its part in the null space of H. Each round takes out what the rounding of the round before has left.
template <class Solve, class Vec>
Vec without_null_part(Solve solve, const Vec& damping, Vec v) {
  constexpr int most_rounds = 8;  // each gains two or three digits, so these reach full precision
  // Once a round takes out this little of v, the next would take out little more than rounding.
  constexpr auto negligible = epsilon_to<typename Vec::Scalar>(3, 4);
  for (int round = 0; round < most_rounds; ++round) {
    const Vec part = null_part(solve, damping, v);
    v -= part;
    if (norm(part) <= negligible * norm(v)) break;
  }
  return v;
}

/// A fixed vector with pseudo-random entries between 1 and 2. It is almost surely orthogonal to no null vector, so its
/// part in the null space shows which unknowns the null space involves.
template <class Scalar>
Vector<Scalar> null_space_probe(Index size) {
  RandomStream random;
  Vector<Scalar> result(size);
  for (Scalar& entry : result) entry = static_cast<Scalar>(1 + random.uniform());
  return result;
}

/// In the null part of that vector, with the columns of J scaled to unit length, a smaller entry than this counts as
/// zero. It lies above what `null_part` leaves of a determined direction, and far below the entries of the vector.
template <class Scalar>
inline constexpr Scalar least_null_entry = epsilon_to<Scalar>(3, 8);

}  // namespace residua::detail
