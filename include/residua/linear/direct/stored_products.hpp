#pragma once

// Forms the normal equations straight from the caller's A and b, without copying them into blocks.

#include "residua/algebra/packed.hpp"
#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// Adds [A'r, r'r] to `total`, for r = A x - b. It keeps the residuals in registers, and prefetches later rows.
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void add_stored_gradient(const StoredRows<Scalar>& rows, const Scalar* x, Scalar* total) {
  constexpr int count = StoredRows<Scalar>::strip / V::width;
  constexpr Index per_cache_line = 64 / Index{sizeof(Scalar)};
  const auto each = [](auto visit) { Extent<count>::repeat(count, visit); };
  const Block<const Scalar> a = rows.a;
  const Scalar* b = rows.b;
  const Index ahead = rows.prefetch_distance;
  const auto prefetch = [&](const Scalar* column) {
    RESIDUA_UNROLL
    for (Index i = 0; i < count * V::width; i += per_cache_line) RESIDUA_PREFETCH(column + i + ahead);
  };
  V sums[max_packed_size + 1];
  // The even and the odd registers are summed apart, which halves the chain of dependent additions.
  const auto add_dot_product = [&](Index j, auto entry, const V* residuals) {
    V pair[2] = {entry(0) * residuals[0], entry(1) * residuals[1]};
    each([&](int k) { pair[k % 2] = k < 2 ? pair[k] : multiply_add(entry(k), residuals[k], pair[k % 2]); });
    sums[j] += pair[0] + pair[1];
  };
  std::fill_n(sums, a.columns + 1, V(0));
  for (Index i = 0; i < a.rows; i += count * V::width) {
    V residuals[count];
    if (ahead != 0) prefetch(b + i);
    each([&](int k) { residuals[k] = -V::load(b + i + k * V::width); });
    for (Index j = 0; j < a.columns; ++j) {
      each([&](int k) { residuals[k] = multiply_add(V::load(&a(i + k * V::width, j)), V(x[j]), residuals[k]); });
    }
    for (Index j = 0; j < a.columns; ++j) {
      if (ahead != 0) prefetch(&a(i, j));
      const auto column = [&](int k) { return V::load(&a(i + k * V::width, j)); };
      add_dot_product(j, column, residuals);
    }
    const auto residual = [&](int k) { return residuals[k]; };
    add_dot_product(a.columns, residual, residuals);
  }
  for (Index j = 0; j <= a.columns; ++j) total[j] += sum(sums[j]);
}

/// Adds [A r]'[A r] to the upper triangle of `total`, for at most `max_packed_size` columns.
template <class Scalar>
void add_stored_products(const StoredRows<Scalar>& rows, const Scalar* x, const Block<Scalar>& total) {
  // add_products writes only to clear padding, and whole strips have none, so the caller's A is not changed.
  add_products<Scalar>({const_cast<Scalar*>(rows.a.data), rows.a.rows, rows.a.columns, rows.a.stride}, total);
  add_stored_gradient(rows, x, total.last_column());
}

}  // namespace residua::detail
