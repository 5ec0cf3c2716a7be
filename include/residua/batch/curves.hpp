#pragma once

#include <concepts>
#include <span>

#include "residua/batch/options.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// The data and the options of a batch, with their types erased. It views the options.
template <class Scalar, int N>
struct Curves {
  explicit Curves(Settings<Scalar> common) : settings(std::move(common)) {}

  Settings<Scalar> settings;  ///< the options that hold for all curves
  std::span<const Table> x;   ///< one for each predictor
  Table y;
  Table starts;
  const Table* noise = nullptr;              ///< the sigmas or weights, or null unless they differ by curve
  const BoundsPerCurve* bounds = nullptr;    ///< null unless they differ by curve
  FunctionRef<bool(Index, Index)> progress;  ///< the OnProgress option, if there is one

  /// The number of curves.
  [[nodiscard]] Index count() const { return y.columns(); }
  /// The number of points in each.
  [[nodiscard]] Index points() const { return y.rows(); }
  /// The number of parameters.
  [[nodiscard]] Index size() const { return starts.rows(); }

  /// Notes an option that only a batch takes. The other overload ignores those that `settings` already holds.
  template <std::derived_from<BatchOption> Option>
  void take(const Option& option) {
    if constexpr (std::same_as<Option, BoundsPerCurve>) {
      bounds = &option;
    } else if constexpr (requires { Option::kind; }) {
      noise = &option.table;
      settings.noise.kind = Option::kind;
    } else {
      progress = option;
    }
  }
  void take(const auto& /*option of a single fit*/) {}

  /// What is wrong with the call as a whole, such as shapes that do not match.
  [[nodiscard]] Cause fault() const {
    // A table has a column for each curve, or one for all.
    const auto has_valid_columns = [&](const Table& table) {
      return table.columns() == 1 || table.columns() == count();
    };
    if (x[0].rows() != points()) return {"there are # observations of x but Y has # rows", x[0].rows(), points()};
    if (!has_valid_columns(x[0])) return {"x has # columns for # curves", x[0].columns(), count()};
    if (!has_valid_columns(starts)) return {"the start has # columns for # curves", starts.columns(), count()};
    if (noise != nullptr && !(has_valid_columns(*noise) && (noise->rows() == points() || noise->rows() == 1))) {
      return {"the noise per curve is # by #; it must have the shape of Y, or be one row", noise->rows(),
              noise->columns()};
    }
    if (const Series* values = settings.noise.values; values != nullptr && values->size() != points()) {
      return {"the noise has # entries for # observations", values->size(), points()};
    }
    if (bounds != nullptr) {
      for (const Table* side : {&bounds->lower, &bounds->upper}) {
        if (has_valid_columns(*side) && side->rows() == size()) continue;
        return {"BoundsPerCurve is # by #; it must have # rows and a column per curve", side->rows(), side->columns(),
                size()};
      }
    }
    return settings.fault(size());
  }

  /// The column of curve k in a table that has a row for each parameter.
  [[nodiscard]] Vector<Scalar, N> column_of(const Table& table, Index k) const {
    Vector<Scalar, N> result;
    result.resize(size());
    const Scalar* values = table.column(k).read(0, size(), result.data());
    for (Index j = 0; j < size(); ++j) result[j] = values[j];
    return result;
  }

  /// The bounds of curve k, where they differ by curve.
  [[nodiscard]] Bounds bounds_of(Index k) const { return {column_of(bounds->lower, k), column_of(bounds->upper, k)}; }

  /// The noise of curve k. The result may point to `values`, which this sets.
  Noise<Scalar> noise_of(Index k, Series& values) const {
    if (noise == nullptr) return settings.noise;
    values = noise->column(k);
    if (noise->rows() == points()) return {settings.noise.kind, &values, 1, {}};
    return {settings.noise.kind, nullptr, values.at<Scalar>(0), {}};
  }
};

}  // namespace residua::detail
