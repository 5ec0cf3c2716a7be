#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include "residua/core/series.hpp"
#include "residua/problem/noise.hpp"

namespace residua::detail {

/// The caller's matrix with its type and layout erased, as a Series for each curve. It views an lvalue, and owns a
/// temporary or an evaluated expression.
class Table {
 public:
  Table() = default;
  /// One column that serves every curve.
  explicit Table(Series column) : first_(std::move(column)), columns_(1) {}

  /// Views a matrix. The conversions are implicit so that an option can take a Table by value, and Clang still follows
  /// RESIDUA_LIFETIME_BOUND from the matrix to the option.
  template <OwningMatrix T>
  Table(T& matrix RESIDUA_LIFETIME_BOUND) : columns_(matrix.cols()) {
    view(matrix, {});
  }

  /// Views numbers that outlive the argument, such as those of a Map, and copies any others.
  template <EigenNumbers T>
  Table(T&& matrix) : columns_(matrix.cols()) {  // NOLINT(bugprone-forwarding-*)
    if constexpr (InMemory<T> && OutlivesCall<T>) {
      view(matrix, {});
    } else {
      const auto copy = std::make_shared<typename std::remove_cvref_t<T>::PlainObject>(std::forward<T>(matrix));
      view(*copy, copy);
    }
  }

  [[nodiscard]] Index rows() const { return first_.size(); }
  [[nodiscard]] Index columns() const { return columns_; }
  /// Whether one column serves every curve.
  [[nodiscard]] bool is_shared() const { return columns_ <= 1; }

  /// The column of curve k, as a view that must not outlive the table.
  [[nodiscard]] Series column(Index k) const { return first_.shifted(is_shared() ? 0 : k * spacing_); }

 private:
  template <class Matrix>
  void view(const Matrix& matrix, std::shared_ptr<const void> owner) {
    constexpr Index bytes = sizeof(typename Matrix::Scalar);
    first_ = Series(matrix.data(), matrix.rows(), matrix.rowStride() * bytes, std::move(owner));
    spacing_ = matrix.colStride() * bytes;
  }

  Series first_;
  Index columns_ = 0;
  Index spacing_ = 0;  ///< from one column to the next, in bytes
};

}  // namespace residua::detail
