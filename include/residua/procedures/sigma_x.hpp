#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "residua/core/series.hpp"
#include "residua/core/status.hpp"
#include "residua/problem/noise.hpp"

namespace residua {  // the same in every build

/// The standard deviation of x, for orthogonal_fit: one number, or a list with one per observation. With several
/// predictors it may also be a list with one per predictor, or a matrix of the shape of x. Zero marks an exact x.
class SigmaX {
 public:
  template <Arithmetic A>
  explicit SigmaX(A for_all) : constant_(static_cast<long double>(for_all)) {}

  template <Numbers T>
  explicit SigmaX(T&& list) {  // NOLINT(bugprone-forwarding-*)
    columns_.emplace_back(std::forward<T>(list));
  }

  template <EigenNumbers T>
  requires(!Numbers<T>) explicit SigmaX(T&& matrix) {  // NOLINT(bugprone-forwarding-*)
    for (Index k = 0; k < matrix.cols(); ++k) {
      const auto column = matrix.col(k);
      if constexpr (detail::Lasting<T>) columns_.emplace_back(column);
      else columns_.emplace_back(column.eval());
    }
    is_matrix_ = true;
  }

  /// The same for a list and a matrix that are viewed, with the mark that lets the compiler see them dangle.
  template <detail::OwningList T>
  explicit SigmaX(T& list RESIDUA_LIFETIME_BOUND) : columns_{detail::Series(list)} {}

  template <detail::OwningMatrix T>
  requires(!Numbers<T>) explicit SigmaX(T& matrix RESIDUA_LIFETIME_BOUND)
      : SigmaX(T::Map(matrix.data(), matrix.rows(), matrix.cols())) {}

  [[nodiscard]] Cause check_shape(Index rows, Index predictors) const {
    if (is_matrix_ && std::ssize(columns_) != predictors) {
      return {"SigmaX has # columns for # predictors", std::ssize(columns_), predictors};
    }
    if (columns_.empty() || is_per_predictor(predictors) || columns_[0].size() == rows) return {};
    return {"SigmaX has # entries for # observations", columns_[0].size(), rows};
  }

  /// Copies the values for predictor k, of `count` observations from `first` on.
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

  std::vector<detail::Series> columns_;
  long double constant_ = 0;
  bool is_matrix_ = false;
};

}  // namespace residua
