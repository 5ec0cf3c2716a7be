#pragma once

#include "residua/algebra/packed.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// The factorisation A = H + lambda diag(damping) = U' D U, as in Ldlt, of another small packed matrix H in each
/// lane of V. No branch depends on a value, so a pivot that is not positive does not stop it. The caller judges the
/// result by `pivot_ratio`.
template <class V, int N>
class LaneLdlt : Extent<N> {
  using Extent<N>::each, Extent<N>::repeat, Extent<N>::size;

 public:
  using Vec = LaneArray<V, Extent<N>::most>;
  using Triangle = LaneArray<V, packed_index(0, Extent<N>::most)>;
  using Extent<N>::Extent;

  /// Factors A. Parameter j is held where `is_free[j]` is zero: its row and column are left out, and its step is zero.
  void factor(const Triangle& h, V lambda, const Vec& damping, const Vec& is_free) {
    each([&](int j) {
      Vec column;
      V pivot = multiply_add(lambda, damping[j], h[packed_index(j, j)]);
      repeat(j, [&](int i) {
        V entry = h[packed_index(i, j)];
        repeat(i, [&](int k) { entry -= entries_[packed_index(k, i)] * column[k]; });
        column[i] = entry;
        entries_[packed_index(i, j)] = entry * inverse_pivot(i);
        pivot -= entry * entry * inverse_pivot(i);
      });
      entries_[packed_index(j, j)] = select(is_free[j] == 0, 0, 1 / pivot);
    });
  }

  /// The largest ratio of a diagonal entry of H to its pivot, which is a lower limit on the condition number of the
  /// scaled H. It is infinite where a pivot is negative.
  [[nodiscard]] V pivot_ratio(const Triangle& h) const {
    V largest = 0;
    each([&](int j) {
      largest = max(largest, select(inverse_pivot(j) >= 0, inverse_pivot(j) * h[packed_index(j, j)], infinity<float>));
    });
    return largest;
  }

  /// Sets `step` to -A^-1 g, and returns g'A^-1 g.
  V newton_step(const Vec& g, Vec& step) const {
    Vec v;
    V form = 0;
    each([&](int j) {
      V entry = g[j];
      repeat(j, [&](int i) { entry -= entries_[packed_index(i, j)] * v[i]; });
      v[j] = entry;
      form += entry * entry * inverse_pivot(j);
    });
    const int last = size() - 1;
    each([&](int from_end) {
      const int i = last - from_end;
      V entry = -v[i] * inverse_pivot(i);
      repeat(from_end, [&](int k) { entry -= entries_[packed_index(i, last - k)] * v[last - k]; });
      step[i] = v[i] = entry;
    });
    return form;
  }

  /// Sets `inverse` to -U^-1 above the diagonal and to 1 / D on it, and `diagonal` to the diagonal of A^-1.
  void invert(Triangle& inverse, Vec& diagonal) const {
    each([&](int i) {
      Vec row;
      V total = inverse[packed_index(i, i)] = inverse_pivot(i);
      repeat(size() - 1 - i, [&](int beyond) {
        const int j = i + 1 + beyond;
        V entry = entries_[packed_index(i, j)];
        repeat(beyond, [&](int k) { entry -= entries_[packed_index(i + 1 + k, j)] * row[i + 1 + k]; });
        inverse[packed_index(i, j)] = row[j] = entry;
        total += entry * entry * inverse_pivot(j);
      });
      diagonal[i] = total;
    });
  }

 private:
  [[nodiscard]] V inverse_pivot(int j) const { return entries_[packed_index(j, j)]; }

  Triangle entries_;  ///< U above the diagonal, and 1 / D on it
};

}  // namespace residua::detail
RESIDUA_END_INLINE
