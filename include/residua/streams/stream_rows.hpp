#pragma once

// How LinearAccumulator and RecursiveLeastSquares read, check and weight the rows that they are given.

#include <algorithm>
#include <cmath>
#include <ranges>
#include <string>
#include <type_traits>

#include "residua/problem/own_options.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// Says whether a stream accepted the rows of a call and, if not, why. A refusal leaves the stream as it was.
struct Receipt {
  Cause cause;  ///< empty if the rows were accepted; its indices count from the first row of the call

  /// Whether the stream took the rows.
  [[nodiscard]] bool accepted() const { return !cause; }
  /// The same as accepted().
  explicit operator bool() const { return accepted(); }
  /// "accepted", or "refused: " and the cause in words.
  [[nodiscard]] std::string message() const { return accepted() ? "accepted" : "refused: " + cause.message(); }
  /// The index of the first bad row, or -1 if no one row is at fault.
  [[nodiscard]] Index bad_index() const { return cause.index(); }
};

namespace detail {

/// An option of a call that adds rows.
template <class T>
concept RowOption = PointNoise<T> || std::same_as<T, OmitMissing>;

/// Streams keep their state in double at least. In float, a row would be lost in the rounding of a sum of 10^7.
template <class Scalar>
using StreamScalar = std::common_type_t<Scalar, double>;

/// The number of columns of [A b] for N parameters, at compile time.
template <int N>
inline constexpr int augmented_size = N == dynamic ? dynamic : N + 1;

/// The number of parameters that a stream allocates for. It is valid even where `size` is refused.
inline Index allocated_size(Index size, int fixed_size) {
  return fixed_size != dynamic ? fixed_size : std::max<Index>(size, 0);
}

/// Says what is wrong with `size` parameters for a stream whose type has the size `fixed_size`, if anything.
inline Cause size_fault(Index size, int fixed_size) {
  if (size < 1) return {"the number of parameters is #; it must be at least 1", size};
  if (fixed_size != dynamic && size != fixed_size) return {"the size is #, but the type's is #", size, fixed_size};
  return {};
}

/// Copies a row to entries that lie `stride` apart, with no temporary.
template <Numbers Row, class Real>
void copy_row(const Row& row, Real* to, Index stride) {
  if constexpr (EigenDense<Row>) {
    const auto& entries = Eigen::internal::evaluator<Row>(row);
    for (Index j = 0; j < row.size(); ++j) {
      to[j * stride] = static_cast<Real>(Row::RowsAtCompileTime == 1 ? entries.coeff(0, j) : entries.coeff(j, 0));
    }
  } else {
    for (Index j = 0; const auto entry : row) to[stride * j++] = static_cast<Real>(entry);
  }
}

/// Refuses to mix absolute errors (Sigma) with relative weights. A row with no noise option has the relative weight 1.
inline Cause mixing_fault(NoiseKind held, NoiseKind given) {
  if ((held == NoiseKind::sigma) == (given == NoiseKind::sigma)) return {};
  return {"rows with Sigma and rows without it cannot be mixed"};
}

/// The options of one call that adds rows. It refers to their data, so it must not outlive them.
template <class Real>
struct RowSettings {
  template <class... Options>
  explicit RowSettings(const Options&... options) {
    static_assert((RowOption<Options> && ...), "Rows of a stream take Sigma or ResidualWeights, and OmitMissing.");
    static_assert((0 + ... + int{NoiseOption<Options>}) <= 1, "Pass only one of Sigma and ResidualWeights.");
    (read_option(options), ...);
  }

  Noise<Real> noise;
  bool omit_missing = false;

  /// Checks a block of rows against the number of parameters, `size`, and against the length of the noise option.
  [[nodiscard]] Cause shape_fault(Index rows, Index columns, Index size) const {
    if (columns != size) return {"a row has # entries for # parameters", columns, size};
    if (noise.values == nullptr || noise.values->size() == rows) return {};
    return {is_sigma() ? "Sigma has # entries for # rows" : "ResidualWeights has # entries for # rows",
            noise.values->size(), rows};
  }

  /// Checks row i of the call, [x' y] with its entries `stride` apart, and multiplies it by its weight. A row that is
  /// dropped becomes zeros, with the weight zero.
  Cause weigh_row(Index i, Real* row, Index stride, Index size, Real& weight) const {
    const Real given = noise.at(i);
    weight = is_sigma() ? 1 / given + 0 * given : given;  // an infinite sigma gives NaN, and so is refused
    Real zero_or_nan = 0;                                 // becomes NaN if a weighted entry is not finite
    for (Index j = 0; j <= size; ++j) zero_or_nan += row[j * stride] * weight * 0;
    if (!(zero_or_nan == 0 && weight > 0)) {
      bool is_missing = std::isnan(given);
      for (Index j = 0; j <= size; ++j) is_missing = is_missing || std::isnan(row[j * stride]);
      if (weight != 0 && !(omit_missing && is_missing)) return find_fault(i, row, stride, size, weight);
      weight = 0;
    }
    for (Index j = 0; weight != 1 && j <= size; ++j) row[j * stride] = weight == 0 ? 0 : row[j * stride] * weight;
    return {};
  }

 private:
  [[nodiscard]] bool is_sigma() const { return noise.kind == NoiseKind::sigma; }

  template <class Option>
  void read_option(const Option& option) {
    if constexpr (NoiseOption<Option>) noise = option.template noise<Real>();
    else omit_missing = true;
  }

  /// Says why a row that has failed the check is refused.
  RESIDUA_OUTLINE Cause find_fault(Index i, const Real* row, Index stride, Index size, Real weight) const {
    if (!(weight > 0 && std::isfinite(weight))) {
      if (is_sigma()) return Cause::at("Sigma of row # is not positive and finite", i);
      return Cause::at("the weight of row # is negative or not finite", i);
    }
    for (Index j = 0; j < size; ++j) {
      if (!std::isfinite(row[j * stride])) return Cause::at("row # is not finite in column #", i, j);
    }
    if (!std::isfinite(row[size * stride])) return Cause::at("y of row # is not finite", i);
    return Cause::at("row # overflows when weighted", i);
  }
};

}  // namespace detail
}  // namespace residua
