#pragma once

// What the accumulator and the recursive solver share: how they read a row, and how they refuse one.

#include <algorithm>
#include <cmath>
#include <ranges>
#include <string>

#include "residua/problem/own_options.hpp"

namespace residua {  // the same in every build

/// Whether a stream took what it was given. A refusal leaves the stream as it was.
struct Receipt {
  Cause cause;  ///< its indices count from the first row of this call

  [[nodiscard]] bool accepted() const { return !cause; }
  explicit operator bool() const { return accepted(); }
  [[nodiscard]] std::string message() const { return accepted() ? "accepted" : "refused: " + cause.message(); }
  /// The first bad row, or -1.
  [[nodiscard]] Index bad_index() const { return cause.index(); }
};

namespace detail {

template <class T>
concept RowOption = PointNoise<T> || std::same_as<T, OmitMissing>;

/// Streams keep their state in double at least: in float, one row in 10^7 is lost in the rounding of the sums.
template <class Scalar>
using StreamScalar = std::common_type_t<Scalar, double>;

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

/// Absolute errors and relative ones do not mix. Rows with no noise option have the relative weight 1.
inline Cause mixing_fault(NoiseKind held, NoiseKind given) {
  if ((held == NoiseKind::sigma) == (given == NoiseKind::sigma)) return {};
  return {"rows with Sigma and rows without it cannot be mixed"};
}

/// The options of one call that adds rows. It views them.
template <class Real>
struct RowSettings {
  template <class... Options>
  explicit RowSettings(const Options&... options) {
    static_assert((RowOption<Options> && ...), "Rows of a stream take Sigma or ResidualWeights, and OmitMissing.");
    static_assert((0 + ... + int{NoiseOption<Options>}) <= 1, "Pass only one of Sigma and ResidualWeights.");
    (take(options), ...);
  }

  Noise<Real> noise;
  bool omit_missing = false;

  [[nodiscard]] Cause shape_fault(Index rows, Index columns, Index size) const {
    if (columns != size) return {"a row has # entries for # parameters", columns, size};
    if (noise.values == nullptr || noise.values->size() == rows) return {};
    return {is_sigma() ? "Sigma has # entries for # rows" : "ResidualWeights has # entries for # rows",
            noise.values->size(), rows};
  }

  /// Checks row i of the call, [x' y] at `stride`, and multiplies it by its weight. A dropped row becomes zeros.
  Cause weigh(Index i, Real* row, Index stride, Index size, Real& weight) const {
    const Real given = noise.at(i);
    weight = is_sigma() ? 1 / given + 0 * given : given;
    Real poison = 0;
    for (Index j = 0; j <= size; ++j) poison += row[j * stride] * weight * 0;
    if (!(poison == 0 && weight > 0)) {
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
  void take(const Option& option) {
    if constexpr (NoiseOption<Option>) noise = option.template noise<Real>();
    else omit_missing = true;
  }

  RESIDUA_OUTLINE Cause find_fault(Index i, const Real* row, Index stride, Index size, Real weight) const {
    if (!(weight > 0 && std::isfinite(weight))) {
      return Cause::at(
          is_sigma() ? "Sigma of row # is not positive and finite" : "the weight of row # is negative or not finite",
          i);
    }
    for (Index j = 0; j < size; ++j) {
      if (!std::isfinite(row[j * stride])) return Cause::at("row # is not finite in column #", i, j);
    }
    return Cause::at(std::isfinite(row[size * stride]) ? "row # overflows when weighted" : "y of row # is not finite",
                     i);
  }
};

}  // namespace detail
}  // namespace residua
