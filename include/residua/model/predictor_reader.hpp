#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "residua/algebra/products.hpp"
#include "residua/core/range.hpp"
#include "residua/model/data_rounding.hpp"

namespace residua::detail {

/// Checks the x of a fit, which has `Count` predictors, and reads it as blocks of Scalars for the model.
///
/// Under OmitMissing a NaN marks a missing observation. Its row gets a weight of zero but is still evaluated, and a
/// model might loop for ever on a NaN. So each NaN is read as the entry of the first complete row instead.
template <class Scalar, std::size_t Count>
class PredictorReader {
 public:
  using Columns = std::array<const Scalar*, Count>;
  using Storage = Scalar[Count][block_rows];

  explicit PredictorReader(const std::array<Series, Count>& predictors) : predictors_(predictors) {}

  [[nodiscard]] Index size() const { return predictors_[0].size(); }

  /// Refuses an infinity, and also a NaN unless missing observations are to be omitted. `not_finite` is the message for
  /// that, with a # for the row, and `all_missing` is the message if no row is complete.
  Cause check(bool omit_missing, const char* not_finite, const char* all_missing) {
    Storage storage;
    bool has_nan = false;
    for (Index first = 0; first < size(); first += block_rows) {
      const Index rows = std::min(block_rows, size() - first);
      const Columns columns = read(first, rows, storage);
      if (std::ranges::all_of(columns, [rows](const Scalar* x) { return is_finite(x, rows); })) continue;
      has_nan = true;
      for (Index i = 0; i < rows; ++i) {
        const auto is_refused = [&](const Scalar* x) { return omit_missing ? std::isinf(x[i]) : !std::isfinite(x[i]); };
        if (std::ranges::any_of(columns, is_refused)) return Cause::at(not_finite, first + i);
      }
    }
    for (Index row = 0; has_nan && row < size() && !has_missing(); ++row) {
      if (!is_missing(row)) complete_row_ = row;
    }
    return has_nan && !has_missing() ? Cause(all_missing) : Cause();
  }

  /// Refuses an x that the conversion to Scalar would blur.
  [[nodiscard]] Cause check_rounding() const { return rounding_fault_of_x<Scalar>(predictors_); }

  /// Whether `check` has found missing observations.
  [[nodiscard]] bool has_missing() const { return complete_row_ >= 0; }

  [[nodiscard]] bool is_missing(Index row) const {
    return std::ranges::any_of(predictors_, [row](const Series& x) { return std::isnan(x.at<Scalar>(row)); });
  }

  /// Sets weights[i] to zero where observation first + i is missing.
  void drop_missing(Index first, Index count, Scalar* weights) const {
    for (Index i = 0; has_missing() && i < count; ++i) {
      if (is_missing(first + i)) weights[i] = 0;
    }
  }

  /// Widens a range to hold the values of all the predictors.
  RESIDUA_OUTLINE void include_in(Range<Scalar>& range) const {
    for (const Series& x : predictors_) {
      for (Index row = 0; row < x.size(); ++row) range.include(x.at<Scalar>(row));
    }
  }

  /// Returns at most `block_rows` rows from `first` on. They are copied to `storage` only if they need converting.
  Columns read(Index first, Index rows, Storage& storage) const {
    Columns columns;
    for (std::size_t k = 0; k < Count; ++k) {
      columns[k] = predictors_[k].read(first, rows, storage[k]);
      if (!has_missing()) continue;
      const auto substitute = predictors_[k].template at<Scalar>(complete_row_);
      for (Index i = 0; i < rows; ++i) storage[k][i] = std::isnan(columns[k][i]) ? substitute : columns[k][i];
      columns[k] = storage[k];
    }
    return columns;
  }

  /// Points `columns` to the caller's own memory from row `first` on. Returns false if the rows need converting.
  bool view(Index first, Columns& columns) const {
    for (std::size_t k = 0; k < Count; ++k) columns[k] = predictors_[k].template in_place<Scalar>(first);
    return !has_missing() && std::ranges::count(columns, nullptr) == 0;
  }

  /// Reads `count` rows from `first` on, and calls `visit(offset, rows, columns)` for each block of them.
  template <class Visit>
  RESIDUA_OUTLINE void each_block(Index first, Index count, Visit visit) const {
    Storage storage;
    for (Index offset = 0; offset < count; offset += block_rows) {
      const Index rows = std::min(block_rows, count - offset);
      visit(offset, rows, read(first + offset, rows, storage));
    }
  }

 private:
  /// The sum of squares is the faster test, but it may overflow for finite numbers.
  static bool is_finite(const Scalar* x, Index rows) { return std::isfinite(dot(x, x, rows)) || all_finite(x, rows); }

  const std::array<Series, Count>& predictors_;
  Index complete_row_ = -1;  ///< the row that stands in for NaNs, or -1 if there are none
};

}  // namespace residua::detail
