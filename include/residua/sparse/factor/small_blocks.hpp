#pragma once

// The dense kernels of the Schur complement. They work on an eliminated block's Cholesky factor L, which is `depth` by
// `depth`, and on the column-major blocks Y, of `rows` by `depth`, that couple it to a kept block. A Depth is an int,
// or a std::integral_constant, which lets the compiler unroll the loops.

#include <cmath>
#include <limits>
#include <type_traits>

#include "residua/algebra/products.hpp"
#include "residua/sparse/factor/pattern.hpp"

namespace residua::detail {

/// Calls `visit(depth)`, with a compile-time constant for the common depths, those of points in a plane or in space.
template <class Visit>
void with_constant_depth(int depth, Visit visit) {
  if (depth == 3) visit(std::integral_constant<int, 3>());
  else if (depth == 2) visit(std::integral_constant<int, 2>());
  else visit(depth);
}

/// Calls `visit(V(), i)` for the rows from i on. V is a whole register as long as one fits, and then a single lane.
template <class Scalar, class Visit>
void each_register(int rows, Visit visit) {
  int i = 0;
  for (; i + lane_count<Scalar> <= rows; i += lane_count<Scalar>) visit(NativeLanes<Scalar>(0), i);
  for (; i < rows; ++i) visit(OneLane<Scalar>(0), i);
}

/// Computes the packed Cholesky factor L of a packed matrix plus diag(damping), with the diagonal stored as
/// reciprocals. Returns false if the sum is not numerically positive definite.
template <class Scalar, class Depth>
bool factor_block(const Scalar* matrix, const Scalar* damping, Depth depth, Scalar* factor) {
  for (int j = 0; j < depth; ++j) {
    for (int i = j; i < depth; ++i) {
      Scalar entry = matrix[packed(i, j, depth)] + (i == j ? damping[j] : 0);
      for (int k = 0; k < j; ++k) entry -= factor[packed(i, k, depth)] * factor[packed(j, k, depth)];
      if (i == j && !(entry > std::numeric_limits<Scalar>::min())) return false;
      factor[packed(i, j, depth)] = i == j ? 1 / std::sqrt(entry) : entry * factor[packed(j, j, depth)];
    }
  }
  return true;
}

/// Y <- Y L^-T. For one row, that is y <- L^-1 y.
template <class Scalar, class Depth>
void divide_by_factor(const Scalar* factor, Depth depth, Scalar* y, int rows) {
  each_register<Scalar>(rows, [&]<class V>(V /*lanes*/, int i) {
    for (int j = 0; j < depth; ++j) {
      V entry = V::load(y + j * rows + i);
      for (int k = 0; k < j; ++k) entry -= V::load(y + k * rows + i) * factor[packed(j, k, depth)];
      (entry * factor[packed(j, j, depth)]).store(y + j * rows + i);
    }
  });
}

/// Y <- Y L', which undoes `divide_by_factor`.
template <class Scalar, class Depth>
void multiply_by_factor(const Scalar* factor, Depth depth, Scalar* y, int rows) {
  for (int j = depth - 1; j >= 0; --j) {
    const Scalar diagonal = 1 / factor[packed(j, j, depth)];
    each_register<Scalar>(rows, [&]<class V>(V /*lanes*/, int i) {
      V entry = V::load(y + j * rows + i) * diagonal;
      for (int k = 0; k < j; ++k) entry += V::load(y + k * rows + i) * factor[packed(j, k, depth)];
      entry.store(y + j * rows + i);
    });
  }
}

/// z <- L^-T z.
template <class Scalar, class Depth>
void back_substitute(const Scalar* factor, Depth depth, Scalar* z) {
  for (int j = depth - 1; j >= 0; --j) {
    for (int i = j + 1; i < depth; ++i) z[j] -= factor[packed(i, j, depth)] * z[i];
    z[j] *= factor[packed(j, j, depth)];
  }
}

/// v <- v - Y z.
template <class Scalar, class Depth>
void subtract_y_times(const Scalar* y, int rows, Depth depth, const Scalar* z, Scalar* v) {
  each_register<Scalar>(rows, [&]<class V>(V /*lanes*/, int i) {
    V entry = V::load(v + i);
    for (int k = 0; k < depth; ++k) entry -= V::load(y + k * rows + i) * z[k];
    entry.store(v + i);
  });
}

/// z <- z - Y'v.
template <class Scalar, class Depth>
void subtract_y_transposed_times(const Scalar* y, int rows, Depth depth, const Scalar* v, Scalar* z) {
  constexpr int width = lane_count<Scalar>;
  for (int k = 0; k < depth; ++k, y += rows) {
    NativeLanes<Scalar> lanes = 0;
    int i = 0;
    for (; i + width <= rows; i += width) lanes += NativeLanes<Scalar>::load(y + i) * NativeLanes<Scalar>::load(v + i);
    Scalar total = sum(lanes);
    for (; i < rows; ++i) total += y[i] * v[i];
    z[k] -= total;
  }
}

/// Does C <- C - A B' for `Height` registers of rows, with those rows of A kept in registers.
template <int Height, int Depth, class Scalar, class V = NativeLanes<Scalar>>
void subtract_strip(const Scalar* a, int a_rows, const Scalar* b, int b_rows, Scalar* c, int c_stride) {
  V left[Depth][Height];
  RESIDUA_UNROLL
  for (int k = 0; k < Depth * Height; ++k)
    left[k / Height][k % Height] = load_once<V>(a + k / Height * a_rows + k % Height * V::width);
  for (int j = 0; j < b_rows; ++j, c += c_stride) {
    V right[Depth];
    RESIDUA_UNROLL
    for (int k = 0; k < Depth; ++k) right[k] = b[k * b_rows + j];
    RESIDUA_UNROLL
    for (int h = 0; h < Height; ++h) {
      V entry = V::load(c + h * V::width);
      RESIDUA_UNROLL
      for (int k = 0; k < Depth; ++k) entry -= left[k][h] * right[k];
      entry.store(c + h * V::width);
    }
  }
}

/// A number of rows, rounded up to whole registers.
template <class Scalar>
constexpr int padded_rows(int rows) {
  return (rows + lane_count<Scalar> - 1) / lane_count<Scalar> * lane_count<Scalar>;
}

/// C <- C - A B', where A and B have `depth` columns. Each column of C is padded to `padded_rows(a_rows)` numbers, and
/// the padding is overwritten.
template <class Scalar, class Depth>
void subtract_product(const Scalar* a, int a_rows, const Scalar* b, int b_rows, Depth depth, Scalar* c) {
  if constexpr (std::same_as<Depth, int>) {
    for (int k = 0; k < depth; ++k)
      subtract_product(a + k * a_rows, a_rows, b + k * b_rows, b_rows, std::integral_constant<int, 1>(), c);
  } else {
    constexpr int width = lane_count<Scalar>;
    const int stride = padded_rows<Scalar>(a_rows);
    int i = 0;
    for (; stride - i > 2 * width; i += 3 * width)
      subtract_strip<3, Depth::value>(a + i, a_rows, b, b_rows, c + i, stride);
    if (stride - i > width) subtract_strip<2, Depth::value>(a + i, a_rows, b, b_rows, c + i, stride);
    else if (stride > i) subtract_strip<1, Depth::value>(a + i, a_rows, b, b_rows, c + i, stride);
  }
}

}  // namespace residua::detail
