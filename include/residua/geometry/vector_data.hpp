#pragma once

// The data of a vector fit. Either kind hands the kernel some columns for a block of observations (`read`), and turns a
// register of each back into the functor's arguments (`call`).

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <tuple>

#include "residua/algebra/products.hpp"
#include "residua/model/curve_kernel.hpp"
#include "residua/model/data_rounding.hpp"

namespace residua::detail {

/// Lists of numbers or of fixed-size vectors, with an argument from each. `Lists` are their Predictors.
template <class Scalar, class... Lists>
class NumberData {
 public:
  static constexpr std::size_t count = (0 + ... + Lists::count);
  using Columns = std::array<const Scalar*, count>;

  /// The functor's arguments before the parameters, made of T.
  template <class T>
  using Arguments = std::tuple<typename Lists::template Point<T>...>;

  explicit NumberData(const Predictors<int{count}>& all) : columns_(all.columns) {}

  [[nodiscard]] Index size() const { return columns_[0].size(); }

  Cause open(bool omit_missing) {
    for (const Series& column : columns_) {
      if (column.size() != size()) return {"one list of the data has # entries and another #", size(), column.size()};
    }
    if (const Cause cause = rounding_fault_of_x<Scalar>(columns_)) return cause;
    if (size() * Index{count} <= kept_.capacity()) keep_side_by_side();
    Scalar scratch[count][block_rows];
    bool is_whole = true;
    for (Index first = 0; first < size(); first += block_rows) {
      const Index rows = std::min(block_rows, size() - first);
      const Columns columns = read(first, rows, scratch);
      const auto is_finite = [&](const Scalar* x) { return std::isfinite(dot(x, x, rows)) || all_finite(x, rows); };
      if (std::ranges::all_of(columns, is_finite)) continue;
      is_whole = false;
      for (Index i = 0; i < rows; ++i) {
        const auto is_bad = [&](const Scalar* x) { return omit_missing ? std::isinf(x[i]) : !std::isfinite(x[i]); };
        if (std::ranges::any_of(columns, is_bad)) return Cause::at("observation # is not finite", first + i);
      }
    }
    for (Index i = 0; !is_whole && i < size() && stand_in_ < 0; ++i) {
      if (!is_missing(i)) stand_in_ = i;
    }
    return !is_whole && stand_in_ < 0 ? Cause("every observation is missing") : Cause();
  }

  [[nodiscard]] bool has_gaps() const { return stand_in_ >= 0; }
  [[nodiscard]] bool is_missing(Index i) const {
    return std::ranges::any_of(columns_, [&](const Series& column) { return std::isnan(column.at<Scalar>(i)); });
  }

  Columns read(Index first, Index rows, Scalar (&scratch)[count][block_rows]) const {
    Columns result;
    for (std::size_t k = 0; k < count; ++k) {
      result[k] = columns_[k].read(first, rows, scratch[k]);
      if (stand_in_ < 0) continue;
      const auto other = columns_[k].template at<Scalar>(stand_in_);
      std::replace_copy_if(
          result[k], result[k] + rows, scratch[k], [](Scalar x) { return std::isnan(x); }, other);
      result[k] = scratch[k];
    }
    return result;
  }

  template <class T, class F, class V, class Parameters>
  auto call(F& functor, Index /*first*/, const std::array<V, count>& x, const Parameters& p) const {
    return [&]<std::size_t... K>(std::index_sequence<K...>) { return functor(argument<T, Lists, K>(x)..., p); }
    (std::index_sequence_for<Lists...>());
  }

 private:
  template <class T, class List, std::size_t K, class V>
  static auto argument(const std::array<V, count>& x) {
    static constexpr std::array counts{Lists::count...};
    constexpr std::size_t first = std::accumulate(counts.begin(), counts.begin() + K, std::size_t{0});
    std::array<V, List::count> own;
    RESIDUA_UNROLL
    for (std::size_t k = 0; k < List::count; ++k) own[k] = x[first + k];
    return make_point<T, List>(own);
  }

  /// Data that lie vector by vector must be gathered for the lanes. Where there is room, that is done only once.
  void keep_side_by_side() {
    Scalar* to = kept_.data();
    for (Series& column : columns_) {
      if (column.read(0, size(), to) == to) column = Series(to, size(), sizeof(Scalar));
      to += size();
    }
  }

  std::array<Series, count> columns_;
  Scratch<Scalar, Index{65536 / sizeof(Scalar)}> kept_;
  Index stand_in_ = -1;  ///< an observation whose numbers replace any NaN, so that no functor meets one
};

/// A range of the caller's own records, which the functor takes as they are, one at a time. The only column counts the
/// observations of a block.
template <class Scalar, class Range>
class RecordData {
 public:
  static constexpr std::size_t count = 1;

  template <class T>
  using Arguments = std::tuple<std::ranges::range_value_t<const Range>>;

  explicit RecordData(const Range& records) : records_(records) {}

  [[nodiscard]] Index size() const { return static_cast<Index>(std::ranges::size(records_)); }
  Cause open(bool /*omit_missing*/) { return {}; }
  [[nodiscard]] bool has_gaps() const { return false; }
  [[nodiscard]] bool is_missing(Index /*i*/) const { return false; }

  std::array<const Scalar*, 1> read(Index /*first*/, Index rows, Scalar (&scratch)[1][block_rows]) const {
    std::iota(scratch[0], scratch[0] + rows, Scalar(0));
    return {scratch[0]};
  }

  template <class T, class F, class Parameters>
  auto call(F& functor, Index first, const std::array<OneLane<Scalar>, 1>& x, const Parameters& p) const {
    return functor(std::ranges::begin(records_)[first + static_cast<Index>(x[0].values)], p);
  }

 private:
  const Range& records_;
};

template <class Data>
inline constexpr bool is_tuple_of_lists = false;
template <class... Lists>
inline constexpr bool is_tuple_of_lists<std::tuple<Lists...>> = (Abscissae<std::remove_cvref_t<Lists>> && ...);

template <class Data>
concept ListsOfNumbers = Abscissae<Data> || is_tuple_of_lists<Data>;

template <class Data>
concept Records = !EigenDense<Data> && !ListsOfNumbers<Data> && std::ranges::random_access_range<const Data> &&
                  std::ranges::sized_range<const Data>;

/// Returns `use(type, all)`, for the type of these lists' NumberData and all their columns.
template <class Scalar, class Use, class... Lists>
auto with_columns(const Use& use, const Lists&... lists) {
  using Data = NumberData<Scalar, Lists...>;
  Predictors<int{Data::count}> all;
  auto to = all.columns.begin();
  ((to = std::copy(lists.columns.begin(), lists.columns.end(), to)), ...);
  return use(std::type_identity<Data>(), all);
}

}  // namespace residua::detail
