#pragma once

// Small symmetric matrices, held as an upper triangle that is packed by columns.

#include <algorithm>
#include <array>
#include <utility>

#include "residua/algebra/products.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// The place of entry (i, j), with i <= j.
constexpr int upper_place(int i, int j) { return j * (j + 1) / 2 + i; }

/// The most parameters of a packed matrix.
inline constexpr int most_packed = 16;

/// A plain array that can be copied.
template <class V, int Size>
struct LaneArray {
  V entries[Size];

  V& operator[](int j) { return entries[j]; }
  const V& operator[](int j) const { return entries[j]; }
};

/// A number of parameters, and loops over them that are unrolled where it is known when compiling.
template <int N>
class Extent {
 public:
  static constexpr int most = N == dynamic ? most_packed : N;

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

  template <class Visit>
  void each(Visit visit) const {
    repeat(size(), visit);
  }

  template <class Term>
  auto sum_of(Term term) const {
    auto total = term(0);
    repeat(size() - 1, [&](int j) { total += term(j + 1); });
    return total;
  }

 private:
  int count_;
};

/// Adds up, lane by lane, the products of pairs of columns for the `Count` places from `First` on.
template <int First, class V, int Count, class Scalar>
void add_places(const Scalar* columns, Index stride, Index count, V (&totals)[Count]) {
  static constexpr auto pairs = [] {
    std::array<std::array<Index, 2>, std::size_t{Count}> result{};
    for (int j = 0; upper_place(0, j) < First + Count; ++j) {
      for (int i = 0; i <= j; ++i) {
        if (const int k = upper_place(i, j) - First; k >= 0 && k < Count) result.data()[k] = {i, j};
      }
    }
    return result;
  }();
  constexpr auto width = static_cast<int>(pairs.back()[1]) + 1;
  for (const Scalar* row = columns; row < columns + count; row += V::width) {
    V held[width];  // loaded once, where there are registers to spare
    constexpr bool holds = Count + width <= 16;
    if constexpr (holds) Extent<width>::repeat(width, [&](int j) { held[j] = load_once<V>(row + j * stride); });
    const auto entry = [&](Index j) { return holds ? held[j] : V::load(row + j * stride); };
    [&]<int... K>(std::integer_sequence<int, K...>) {
      ((totals[K] = multiply_add(entry(pairs[K][0]), entry(pairs[K][1]), totals[K])), ...);
    }
    (std::make_integer_sequence<int, Count>());
  }
}

/// Room for the packed [J r]'[J r] of N parameters, in whole registers.
template <class Scalar, int N>
using PackedProducts = LaneArray<Scalar, static_cast<int>(padded(upper_place(0, Extent<N>::most + 1)))>;

/// Sets `products` to A'A for the padded block A, which has N + 1 columns, or else adds that to it.
template <int N, class Scalar, class V = NativeLanes<Scalar>>
requires(N != dynamic) RESIDUA_KERNEL
    void pack_products(const Block<Scalar>& block, bool adds, PackedProducts<Scalar, N>& products) {
  constexpr int places = upper_place(0, N + 1);
  constexpr int most = std::max(12 / V::width, 1) * V::width;  // sums that stay in registers
  const Block<Scalar> rows{block.data, block.rows, N + 1, block.stride};
  clear_padding(rows);
  const auto add = [&]<int First>(std::integral_constant<int, First>) {
    constexpr int count = std::min(most, places - First);
    V totals[count];
    Extent<N>::repeat(count, [&](int k) { totals[k] = 0; });
    add_places<First>(rows.data, rows.stride, rows.rows, totals);
    RESIDUA_UNROLL
    for (int k = 0; k < count; k += V::width) {
      const V sums = sum_each<V>([&](int lane) { return totals[std::min(k + lane, count - 1)]; });
      (adds ? sums + V::load(&products[First + k]) : sums).store(&products[First + k]);
    }
  };
  [&]<int... T>(std::integer_sequence<int, T...>) { (add(std::integral_constant<int, T * most>()), ...); }
  (std::make_integer_sequence<int, (places + most - 1) / most>());
}

template <int N, class Scalar>
requires(N == dynamic) void pack_products(const Block<Scalar>& rows, bool adds, PackedProducts<Scalar, N>& products) {
  const SmallBuffer<Scalar> total(rows.columns, rows.columns);
  std::fill_n(total.data, total.stride * total.columns, Scalar(0));
  add_products(rows, total);
  int place = 0;
  Extent<N>::repeat(static_cast<int>(rows.columns), [&](int j) {
    Extent<N>::repeat(j + 1, [&](int i) {
      products[place] = total(i, j) + (adds ? products[place] : 0);
      ++place;
    });
  });
}

}  // namespace residua::detail
RESIDUA_END_INLINE
