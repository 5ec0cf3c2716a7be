#pragma once

// Products with the small column-major blocks Y, of `rows` by `depth`, that couple an eliminated block to the rest.
// A Depth is an int, or a std::integral_constant that unrolls the loops.

#include <cmath>
#include <limits>
#include <type_traits>

#include "residua/algebra/products.hpp"
#include "residua/sparse/factor/pattern.hpp"

namespace residua::detail {

/// Calls `visit` with the depth as a constant for points in a plane or in space, and otherwise as it is.
template <class Visit>
void with_depth(int depth, Visit visit) {
  if (depth == 3) visit(std::integral_constant<int, 3>());
  else if (depth == 2) visit(std::integral_constant<int, 2>());
  else visit(depth);
}

/// Calls `visit(V(), i)` for each whole register of rows, and with one lane for each row that is left.
template <class Scalar, class Visit>
void each_register(int rows, Visit visit) {
  int i = 0;
  for (; i + lane_count<Scalar> <= rows; i += lane_count<Scalar>) visit(NativeLanes<Scalar>(0), i);
  for (; i < rows; ++i) visit(OneLane<Scalar>(0), i);
}

/// The packed factor L of a packed matrix plus a diagonal, with reciprocals on its diagonal. False if there is none.
template <class Scalar, class Depth>
bool factor_small(const Scalar* matrix, const Scalar* damping, Depth depth, Scalar* root) {
  for (int j = 0; j < depth; ++j) {
    for (int i = j; i < depth; ++i) {
      Scalar entry = matrix[packed(i, j, depth)] + (i == j ? damping[j] : 0);
      for (int k = 0; k < j; ++k) entry -= root[packed(i, k, depth)] * root[packed(j, k, depth)];
      if (i == j && !(entry > std::numeric_limits<Scalar>::min())) return false;
      root[packed(i, j, depth)] = i == j ? 1 / std::sqrt(entry) : entry * root[packed(j, j, depth)];
    }
  }
  return true;
}

/// Y <- Y L^-T. For one row, that is y <- L^-1 y.
template <class Scalar, class Depth>
void divide_by_root(const Scalar* root, Depth depth, Scalar* y, int rows) {
  each_register<Scalar>(rows, [&]<class V>(V /*lanes*/, int i) {
    for (int j = 0; j < depth; ++j) {
      V entry = V::load(y + j * rows + i);
      for (int k = 0; k < j; ++k) entry -= V::load(y + k * rows + i) * root[packed(j, k, depth)];
      (entry * root[packed(j, j, depth)]).store(y + j * rows + i);
    }
  });
}

/// Y <- Y L', which undoes that.
template <class Scalar, class Depth>
void multiply_by_root(const Scalar* root, Depth depth, Scalar* y, int rows) {
  for (int j = depth - 1; j >= 0; --j) {
    const Scalar diagonal = 1 / root[packed(j, j, depth)];
    each_register<Scalar>(rows, [&]<class V>(V /*lanes*/, int i) {
      V entry = V::load(y + j * rows + i) * diagonal;
      for (int k = 0; k < j; ++k) entry += V::load(y + k * rows + i) * root[packed(j, k, depth)];
      entry.store(y + j * rows + i);
    });
  }
}

/// z <- L^-T z.
template <class Scalar, class Depth>
void back_substitute(const Scalar* root, Depth depth, Scalar* z) {
  for (int j = depth - 1; j >= 0; --j) {
    for (int i = j + 1; i < depth; ++i) z[j] -= root[packed(i, j, depth)] * z[i];
    z[j] *= root[packed(j, j, depth)];
  }
}

/// v <- v - Y z.
template <class Scalar, class Depth>
void subtract_image(const Scalar* y, int rows, Depth depth, const Scalar* z, Scalar* v) {
  each_register<Scalar>(rows, [&]<class V>(V /*lanes*/, int i) {
    V entry = V::load(v + i);
    for (int k = 0; k < depth; ++k) entry -= V::load(y + k * rows + i) * z[k];
    entry.store(v + i);
  });
}

/// z <- z - Y'v.
template <class Scalar, class Depth>
void subtract_projection(const Scalar* y, int rows, Depth depth, const Scalar* v, Scalar* z) {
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

/// `Height` registers of rows of C <- C - A B', where A stays in registers.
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

/// A count of rows rounded up to whole registers.
template <class Scalar>
constexpr int in_registers(int rows) {
  return (rows + lane_count<Scalar> - 1) / lane_count<Scalar> * lane_count<Scalar>;
}

/// C <- C - A B'. The columns of C are `in_registers(a_rows)` long, and what lies past their ends is overwritten.
template <class Scalar, class Depth>
void subtract_product(const Scalar* a, int a_rows, const Scalar* b, int b_rows, Depth depth, Scalar* c) {
  if constexpr (std::same_as<Depth, int>) {
    for (int k = 0; k < depth; ++k)
      subtract_product(a + k * a_rows, a_rows, b + k * b_rows, b_rows, std::integral_constant<int, 1>(), c);
  } else {
    constexpr int width = lane_count<Scalar>;
    const int stride = in_registers<Scalar>(a_rows);
    int i = 0;
    for (; stride - i > 2 * width; i += 3 * width)
      subtract_strip<3, Depth::value>(a + i, a_rows, b, b_rows, c + i, stride);
    if (stride - i > width) subtract_strip<2, Depth::value>(a + i, a_rows, b, b_rows, c + i, stride);
    else if (stride > i) subtract_strip<1, Depth::value>(a + i, a_rows, b, b_rows, c + i, stride);
  }
}

}  // namespace residua::detail
