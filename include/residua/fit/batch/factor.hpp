#pragma once

// Small dense algebra with a problem in each lane. No branch depends on a value, and nothing is allocated.

#include <array>
#include <cstddef>

#include "residua/core/lanes.hpp"

namespace residua::detail {

/// The place of entry (i, j), with i <= j, in an upper triangle that is packed by columns.
constexpr int upper_place(int i, int j) { return j * (j + 1) / 2 + i; }

/// Calls `visit(j)` for j = 0, ..., count - 1, unrolled. `count` is at most 16.
template <class Visit>
void unrolled(int count, Visit visit) {
  RESIDUA_UNROLL
  for (int j = 0; j < count; ++j) visit(j);
}

/// A plain array that can be copied.
template <class V, int Size>
struct LaneArray {
  V entries[Size];

  V& operator[](int j) { return entries[j]; }
  const V& operator[](int j) const { return entries[j]; }
};

template <class V, int N>
using LaneTriangle = LaneArray<V, upper_place(0, N)>;

/// The sum of term(0), ..., term(N - 1).
template <int N, class Term>
auto sum_of(Term term) {
  auto total = term(0);
  unrolled(N - 1, [&](int j) { total += term(j + 1); });
  return total;
}

/// H + diag(damping) = U' D U, as in Ldlt. A pivot that fails does not end it: the caller judges `weakness`.
template <class V, int N>
class LaneFactor {
 public:
  using Vec = LaneArray<V, N>;

  /// The rows and columns in which `moves` is zero are left out, and solutions are zero there.
  RESIDUA_KERNEL void factor(const LaneTriangle<V, N>& h, V lambda, const Vec& damping, const Vec& moves) {
    unrolled(N, [&](int j) {
      Vec column;
      V pivot = multiply_add(lambda, damping[j], h[upper_place(j, j)]);
      unrolled(j, [&](int i) {
        V entry = h[upper_place(i, j)];
        unrolled(i, [&](int k) { entry -= entries_[upper_place(k, i)] * column[k]; });
        column[i] = entry;
        entries_[upper_place(i, j)] = entry * inverse_pivot(i);
        pivot -= entry * entry * inverse_pivot(i);
      });
      entries_[upper_place(j, j)] = select(moves[j] == 0, 0, 1 / pivot);
    });
  }

  /// The most that a pivot has fallen below its diagonal entry, as a ratio. Infinite where one is negative.
  [[nodiscard]] V weakness(const LaneTriangle<V, N>& h) const {
    V most = 0;
    unrolled(N, [&](int j) {
      most = max(most, select(inverse_pivot(j) >= 0, inverse_pivot(j) * h[upper_place(j, j)], infinity<float>));
    });
    return most;
  }

  /// Sets `step` to -A^-1 g, and returns g'A^-1 g.
  RESIDUA_KERNEL V descend(const Vec& g, Vec& step) const {
    Vec v;
    V form = 0;
    unrolled(N, [&](int j) {
      V entry = g[j];
      unrolled(j, [&](int i) { entry -= entries_[upper_place(i, j)] * v[i]; });
      v[j] = entry;
      form += entry * entry * inverse_pivot(j);
    });
    unrolled(N, [&](int from_end) {
      const int i = N - 1 - from_end;
      V entry = -v[i] * inverse_pivot(i);
      unrolled(from_end, [&](int k) { entry -= entries_[upper_place(i, N - 1 - k)] * step[N - 1 - k]; });
      step[i] = entry;
    });
    return form;
  }

  /// The diagonal of A^-1.
  RESIDUA_KERNEL void invert_diagonal(Vec& result) const {
    unrolled(N, [&](int i) {
      Vec row;  // of U^-1
      V total = inverse_pivot(i);
      unrolled(N - 1 - i, [&](int beyond) {
        const int j = i + 1 + beyond;
        V entry = entries_[upper_place(i, j)];
        unrolled(beyond, [&](int k) { entry -= entries_[upper_place(i + 1 + k, j)] * row[i + 1 + k]; });
        row[j] = entry;
        total += entry * entry * inverse_pivot(j);
      });
      result[i] = total;
    });
  }

 private:
  [[nodiscard]] V inverse_pivot(int j) const { return entries_[upper_place(j, j)]; }

  LaneTriangle<V, N> entries_;  ///< U above the diagonal, and 1 / D on it
};

}  // namespace residua::detail
