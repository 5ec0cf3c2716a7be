#pragma once

#include <concepts>
#include <span>

#include "residua/batch/options.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// The data and the options of a batch, with their types erased.
template <class Scalar, int N>
struct Curves {
  explicit Curves(Settings<Scalar> common) : settings(std::move(common)) {}

  Settings<Scalar> settings;  ///< what holds for all curves
  std::span<const Table> x;   ///< one for each predictor
  Table y;
  Table starts;
  const Table* noise = nullptr;  ///< the values of settings.noise, where they differ by curve
  const BoundsPerCurve* bounds = nullptr;
  FunctionRef<bool(Index, Index)> progress;

  [[nodiscard]] Index count() const { return y.columns(); }
  [[nodiscard]] Index points() const { return y.rows(); }
  [[nodiscard]] Index size() const { return starts.rows(); }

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

  /// What is wrong with the call as a whole.
  [[nodiscard]] Cause fault() const {
    const auto suits = [&](const Table& table) { return table.columns() == 1 || table.columns() == count(); };
    if (x[0].rows() != points()) return {"there are # observations of x but Y has # rows", x[0].rows(), points()};
    if (!suits(x[0])) return {"x has # columns for # curves", x[0].columns(), count()};
    if (!suits(starts)) return {"the start has # columns for # curves", starts.columns(), count()};
    if (noise != nullptr && !(suits(*noise) && (noise->rows() == points() || noise->rows() == 1))) {
      return {"the noise per curve is # by #; it must have the shape of Y, or be one row", noise->rows(),
              noise->columns()};
    }
    if (const Series* values = settings.noise.values; values != nullptr && values->size() != points()) {
      return {"the noise has # entries for # observations", values->size(), points()};
    }
    if (bounds != nullptr) {
      for (const Table* side : {&bounds->lower, &bounds->upper}) {
        if (suits(*side) && side->rows() == size()) continue;
        return {"BoundsPerCurve is # by #; it must have # rows and a column per curve", side->rows(), side->columns(),
                size()};
      }
    }
    return settings.fault(size());
  }

  [[nodiscard]] Vector<Scalar, N> column_of(const Table& table, Index k) const {
    Vector<Scalar, N> result;
    result.resize(size());
    const Scalar* values = table.column(k).read(0, size(), result.data());
    for (Index j = 0; j < size(); ++j) result[j] = values[j];
    return result;
  }

  [[nodiscard]] Bounds bounds_of(Index k) const { return {column_of(bounds->lower, k), column_of(bounds->upper, k)}; }

  /// The noise of curve k, which may view `values`.
  Noise<Scalar> noise_of(Index k, Series& values) const {
    if (noise == nullptr) return settings.noise;
    values = noise->column(k);
    if (noise->rows() == points()) return {settings.noise.kind, &values, 1, {}};
    return {settings.noise.kind, nullptr, values.at<Scalar>(0), {}};
  }
};

}  // namespace residua::detail
