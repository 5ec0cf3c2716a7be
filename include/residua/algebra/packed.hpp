#pragma once

// Small symmetric matrices as packed triangles. Only the upper triangle is kept, column after column, in one array of
// the entries a00, a01, a11, a02 and so on. The index of an entry does not depend on the size, so the packed
// [J r]'[J r] begins with J'J, which is followed by J'r and then r'r.

#include <algorithm>
#include <array>
#include <utility>

#include "residua/algebra/products.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// The index of entry (i, j), with i <= j, in a packed triangle. That of (0, n) is the length of a triangle of size n.
constexpr int packed_index(int i, int j) { return j * (j + 1) / 2 + i; }

/// The most parameters for which packed triangles are used. Their loops are unrolled, so the code grows as the cube of
/// this, and larger matrices are better served by SIMD loops along their rows.
inline constexpr int max_packed_size = 16;

/// An array of numbers or lanes that can be copied, and is indexed by int.
template <class V, int Size>
struct LaneArray {
  V entries[Size];

  V& operator[](int j) { return entries[j]; }
  const V& operator[](int j) const { return entries[j]; }
};

/// The number of parameters, N or else one that is given at run time, with loops over them. For a fixed N the
/// loops are unrolled.
template <int N>
class Extent {
 public:
  /// The length that an array needs to hold an entry for each parameter.
  static constexpr int most = N == dynamic ? max_packed_size : N;

  explicit Extent(Index count) : count_(static_cast<int>(count)) {}
  [[nodiscard]] int size() const { return N == dynamic ? count_ : N; }

  /// Calls `visit(j)` for j = 0, ..., count - 1.
  template <class Visit>
  static void repeat(int count, Visit visit) {
    if constexpr (N == dynamic) {
      for (int j = 0; j < count; ++j) {
        RESIDUA_SHORT_LOOP;
        visit(j);
      }
    } else {
      RESIDUA_UNROLL_LATE
      for (int j = 0; j < count; ++j) visit(j);
    }
  }

  /// Calls `visit(j)` for each parameter.
  template <class Visit>
  void each(Visit visit) const {
    repeat(size(), visit);
  }

  /// The sum of `term(j)` over the parameters.
  template <class Term>
  auto sum_of(Term term) const {
    auto total = term(0);
    repeat(size() - 1, [&](int j) { total += term(j + 1); });
    return total;
  }

 private:
  int count_;
};

/// Adds to `totals` the `Count` entries of the packed A'A from index `First` on, for `count` rows of A. Each lane has
/// its own sums, so the lanes may be different rows of one matrix, or the same row of different ones.
template <int First, class V, int Count, class Scalar>
void add_packed_entries(const Scalar* columns, Index stride, Index count, V (&totals)[Count]) {
  // The two columns of A whose product each entry is.
  static constexpr auto pairs = [] {
    std::array<std::array<Index, 2>, std::size_t{Count}> result{};
    for (int j = 0; packed_index(0, j) < First + Count; ++j) {
      for (int i = 0; i <= j; ++i) {
        if (const int k = packed_index(i, j) - First; k >= 0 && k < Count) result.data()[k] = {i, j};
      }
    }
    return result;
  }();
  constexpr auto width = static_cast<int>(pairs.back()[1]) + 1;
  // The entries of a row are loaded only once if they fit beside the sums, in the 16 registers of AVX2.
  constexpr int registers = 16;
  constexpr bool row_fits = Count + width <= registers;
  for (const Scalar* row = columns; row < columns + count; row += V::width) {
    V held[width];
    if constexpr (row_fits) Extent<width>::repeat(width, [&](int j) { held[j] = load_once<V>(row + j * stride); });
    const auto entry = [&](Index j) { return row_fits ? held[j] : V::load(row + j * stride); };
    [&]<int... K>(std::integer_sequence<int, K...>) {
      ((totals[K] = multiply_add(entry(pairs[K][0]), entry(pairs[K][1]), totals[K])), ...);
    }(std::make_integer_sequence<int, Count>());
  }
}

/// Room for the packed [J r]'[J r] of N parameters, in whole registers.
template <class Scalar, int N>
using PackedProducts = LaneArray<Scalar, static_cast<int>(padded(packed_index(0, Extent<N>::most + 1)))>;

/// Sets `products` to the packed A'A or, with `adds`, adds that to it. A is a padded block with N + 1 columns.
template <int N, class Scalar, class V = NativeLanes<Scalar>>
  requires(N != dynamic)
RESIDUA_KERNEL void pack_products(const Block<Scalar>& block, bool adds, PackedProducts<Scalar, N>& products) {
  constexpr int entries = packed_index(0, N + 1);
  // One pass over the rows takes as many entries as a tile does, so that their sums stay in registers.
  constexpr int per_pass = std::max(tile_height * tile_width / V::width, 1) * V::width;
  const Block<Scalar> rows{block.data, block.rows, N + 1, block.stride};
  clear_padding(rows);
  const auto add_pass = [&]<int First>(std::integral_constant<int, First>) {
    constexpr int count = std::min(per_pass, entries - First);
    V totals[count];
    Extent<N>::repeat(count, [&](int k) { totals[k] = 0; });
    add_packed_entries<First>(rows.data, rows.stride, rows.rows, totals);
    RESIDUA_UNROLL
    for (int k = 0; k < count; k += V::width) {
      const V sums = sum_each<V>([&](int lane) { return totals[std::min(k + lane, count - 1)]; });
      (adds ? sums + V::load(&products[First + k]) : sums).store(&products[First + k]);
    }
  };
  [&]<int... T>(std::integer_sequence<int, T...>) {
    (add_pass(std::integral_constant<int, T * per_pass>()), ...);
  }(std::make_integer_sequence<int, (entries + per_pass - 1) / per_pass>());
}

/// The same for a number of columns that is known only at run time.
template <int N, class Scalar>
  requires(N == dynamic)
void pack_products(const Block<Scalar>& rows, bool adds, PackedProducts<Scalar, N>& products) {
  const SmallBuffer<Scalar> total(rows.columns, rows.columns);
  std::fill_n(total.data, total.stride * total.columns, Scalar(0));
  add_products(rows, total);
  int index = 0;
  Extent<N>::repeat(static_cast<int>(rows.columns), [&](int j) {
    Extent<N>::repeat(j + 1, [&](int i) {
      products[index] = total(i, j) + (adds ? products[index] : 0);
      ++index;
    });
  });
}

}  // namespace residua::detail
RESIDUA_END_INLINE
