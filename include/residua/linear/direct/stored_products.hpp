#pragma once

// The normal equations of rows that are read where the caller holds them.

#include "residua/algebra/packed.hpp"
#include "residua/linear/direct/linear_problem.hpp"

namespace residua::detail {

/// Adds [A'r, r'r] to `total`, for r = A x - b. The residuals of a strip of rows never leave their registers. Meanwhile
/// it fetches the rows that come next.
template <class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL void add_gradient(const StoredRows<Scalar>& rows, const Scalar* x, Scalar* total) {
  constexpr int count = StoredRows<Scalar>::strip / V::width;
  const auto each = [](auto visit) { Extent<count>::repeat(count, visit); };
  const Block<const Scalar> a = rows.a;
  const Scalar* b = rows.b;
  const Index ahead = rows.ahead;
  const auto fetch = [&](const Scalar* column) {
    RESIDUA_UNROLL
    for (Index i = 0; i < count * V::width; i += 64 / Index{sizeof(Scalar)}) RESIDUA_PREFETCH(column + i + ahead);
  };
  V sums[most_packed + 1];
  const auto add = [&](Index j, auto entry, const V* residuals) {
    V pair[2] = {entry(0) * residuals[0], entry(1) * residuals[1]};
    each([&](int k) { pair[k % 2] = k < 2 ? pair[k] : multiply_add(entry(k), residuals[k], pair[k % 2]); });
    sums[j] += pair[0] + pair[1];
  };
  std::fill_n(sums, a.columns + 1, V(0));
  for (Index i = 0; i < a.rows; i += count * V::width) {
    V residuals[count];
    if (ahead != 0) fetch(b + i);
    each([&](int k) { residuals[k] = -V::load(b + i + k * V::width); });
    for (Index j = 0; j < a.columns; ++j) {
      each([&](int k) { residuals[k] = multiply_add(V::load(&a(i + k * V::width, j)), V(x[j]), residuals[k]); });
    }
    for (Index j = 0; j < a.columns; ++j) {
      if (ahead != 0) fetch(&a(i, j));
      add(
          j, [&](int k) { return V::load(&a(i + k * V::width, j)); }, residuals);
    }
    add(
        a.columns, [&](int k) { return residuals[k]; }, residuals);
  }
  for (Index j = 0; j <= a.columns; ++j) total[j] += sum(sums[j]);
}

/// Adds [A r]'[A r] to the upper triangle of `total`, for at most `most_packed` columns.
template <class Scalar>
void add_stored_products(const StoredRows<Scalar>& rows, const Scalar* x, const Block<Scalar>& total) {
  // Whole registers have no padding to clear, so A is only read.
  add_products<Scalar>({const_cast<Scalar*>(rows.a.data), rows.a.rows, rows.a.columns, rows.a.stride}, total);
  add_gradient(rows, x, total.last_column());
}

}  // namespace residua::detail
