#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "residua/core/series.hpp"
#include "residua/core/status.hpp"
#include "residua/problem/noise.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// The standard deviation of x, as an option of orthogonal_fit. Zero marks an x that is exact. A list or a matrix is
/// viewed if it is an lvalue, and must then outlive the option; a temporary is kept.
class SigmaX {
 public:
  /// One value for every x.
  template <Arithmetic A>
  explicit SigmaX(A for_all) : constant_(static_cast<long double>(for_all)) {}

  /// A value for each observation or, with several predictors, one for each predictor.
  template <Numbers T>
  explicit SigmaX(T&& list) {  // NOLINT(bugprone-forwarding-*)
    columns_.emplace_back(std::forward<T>(list));
  }

  /// A matrix of the shape of x, with a value for each entry.
  template <EigenNumbers T>
    requires(!Numbers<T>)
  explicit SigmaX(T&& matrix) {  // NOLINT(bugprone-forwarding-*)
    for (Index k = 0; k < matrix.cols(); ++k) {
      const auto column = matrix.col(k);
      if constexpr (detail::OutlivesCall<T>) columns_.emplace_back(column);
      else columns_.emplace_back(column.eval());
    }
    is_matrix_ = true;
  }

  /// The same for a list or a matrix that is viewed. These two overloads let the compiler warn of a dangling reference.
  template <detail::OwningList T>
  explicit SigmaX(T& list RESIDUA_LIFETIME_BOUND) : columns_{detail::Series(list)} {}

  template <detail::OwningMatrix T>
    requires(!Numbers<T>)
  explicit SigmaX(T& matrix RESIDUA_LIFETIME_BOUND) : SigmaX(T::Map(matrix.data(), matrix.rows(), matrix.cols())) {}

  /// Why the values do not suit an x of this shape, or an empty Cause.
  [[nodiscard]] Cause check_shape(Index rows, Index predictors) const {
    if (is_matrix_ && std::ssize(columns_) != predictors) {
      return {"SigmaX has # columns for # predictors", std::ssize(columns_), predictors};
    }
    if (columns_.empty() || is_per_predictor(predictors) || columns_[0].size() == rows) return {};
    return {"SigmaX has # entries for # observations", columns_[0].size(), rows};
  }

  /// Copies to `to` the values for predictor k of `count` observations from `first` on.
  template <class Scalar>
  void read(Index k, Index predictors, Index first, Index count, Scalar* to) const {
    if (columns_.empty() || is_per_predictor(predictors)) {
      std::fill_n(to, count, columns_.empty() ? static_cast<Scalar>(constant_) : columns_[0].at<Scalar>(k));
    } else if (const Scalar* from = columns_.data()[is_matrix_ ? k : 0].read(first, count, to); from != to) {
      std::copy_n(from, count, to);
    }
  }

 private:
  [[nodiscard]] bool is_per_predictor(Index predictors) const {
    return !is_matrix_ && predictors > 1 && columns_[0].size() == predictors;
  }

  std::vector<detail::Series> columns_;  ///< empty for a single value
  long double constant_ = 0;
  bool is_matrix_ = false;
};

}  // namespace residua
