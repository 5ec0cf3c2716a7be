#pragma once

// The data of a vector fit are lists of numbers (NumberData) or the caller's own records (RecordData). Both classes
// `read` a block of observations as columns for the loop over lanes, and `call` the functor with the arguments that a
// register of each column stands for.

#include <algorithm>
#include <array>
#include <numeric>
#include <ranges>
#include <tuple>

#include "residua/model/predictor_reader.hpp"
#include "residua/model/predictors.hpp"

namespace residua::detail {

/// Lists of numbers or of fixed-size vectors, from each of which the functor takes one argument.
/// `Lists` are the types of their Predictors.
template <class Scalar, class... Lists>
class NumberData {
 public:
  static constexpr std::size_t count = (0 + ... + Lists::count);  ///< the columns of all the lists together

  /// The functor's arguments before the parameters, made of numbers of type T.
  template <class T>
  using Arguments = std::tuple<typename Lists::template Point<T>...>;

  explicit NumberData(const Predictors<int{count}>& all) : columns_(all.columns), reader_(columns_) {}

  [[nodiscard]] Index size() const { return reader_.size(); }

  /// Checks the data, and prepares them for reading.
  Cause open(bool omit_missing) {
    for (const Series& column : columns_) {
      if (column.size() != size()) return {"one list of the data has # entries and another #", size(), column.size()};
    }
    if (const Cause cause = reader_.check_rounding()) return cause;
    if (size() * Index{count} <= gathered_.capacity()) gather_columns();
    return reader_.check(omit_missing, "observation # is not finite", "every observation is missing");
  }

  [[nodiscard]] bool has_missing() const { return reader_.has_missing(); }
  [[nodiscard]] bool is_missing(Index i) const { return reader_.is_missing(i); }

  std::array<const Scalar*, count> read(Index first, Index rows, Scalar (&storage)[count][block_rows]) const {
    return reader_.read(first, rows, storage);
  }

  template <class T, class F, class V, class Parameters>
  auto call(F& functor, Index /*first*/, const std::array<V, count>& x, const Parameters& p) const {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return functor(argument<T, Lists, K>(x)..., p);
    }(std::index_sequence_for<Lists...>());
  }

 private:
  /// Data of up to this size are copied into columns once, on the stack. Larger data are gathered again in every pass.
  static constexpr std::size_t most_gathered_bytes = 65536;

  /// Builds the argument from list K.
  template <class T, class List, std::size_t K, class V>
  static auto argument(const std::array<V, count>& x) {
    static constexpr std::array counts{Lists::count...};
    constexpr std::size_t first = std::accumulate(counts.begin(), counts.begin() + K, std::size_t{0});
    std::array<V, List::count> own;
    RESIDUA_UNROLL
    for (std::size_t k = 0; k < List::count; ++k) own[k] = x[first + k];
    return make_point<T, List>(own);
  }

  /// Lanes need contiguous columns of Scalars. This replaces each column that is not one by a copy that is.
  void gather_columns() {
    Scalar* to = gathered_.data();
    for (Series& column : columns_) {
      if (column.read(0, size(), to) == to) column = Series(to, size(), sizeof(Scalar));
      to += size();
    }
  }

  std::array<Series, count> columns_;
  PredictorReader<Scalar, count> reader_;
  Scratch<Scalar, Index{most_gathered_bytes / sizeof(Scalar)}> gathered_;
};

/// A range of the caller's own records, which the functor takes as they are, one at a time. The loop over lanes is
/// given a single column, which holds the index of each record within its block.
template <class Scalar, class Range>
class RecordData {
 public:
  static constexpr std::size_t count = 1;

  template <class T>
  using Arguments = std::tuple<std::ranges::range_value_t<const Range>>;

  explicit RecordData(const Range& records) : records_(records) {}

  [[nodiscard]] Index size() const { return static_cast<Index>(std::ranges::size(records_)); }
  Cause open(bool /*omit_missing*/) { return {}; }
  [[nodiscard]] bool has_missing() const { return false; }
  [[nodiscard]] bool is_missing(Index /*i*/) const { return false; }

  std::array<const Scalar*, 1> read(Index /*first*/, Index rows, Scalar (&storage)[1][block_rows]) const {
    std::iota(storage[0], storage[0] + rows, Scalar(0));
    return {storage[0]};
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

/// Data for a NumberData: what may be the x of a curve, or a tuple of such lists.
template <class Data>
concept ListsOfNumbers = Abscissae<Data> || is_tuple_of_lists<Data>;

/// Data for a RecordData: any other random-access range.
template <class Data>
concept Records = !EigenDense<Data> && !ListsOfNumbers<Data> && std::ranges::random_access_range<const Data> &&
                  std::ranges::sized_range<const Data>;

/// Joins the columns of several Predictors into one, `all`, and returns `use(type, all)`. `type` is a
/// std::type_identity of the NumberData that splits `all` into these lists again.
template <class Scalar, class Use, class... Lists>
auto with_columns(const Use& use, const Lists&... lists) {
  using Data = NumberData<Scalar, Lists...>;
  Predictors<int{Data::count}> all;
  auto to = all.columns.begin();
  ((to = std::copy(lists.columns.begin(), lists.columns.end(), to)), ...);
  return use(std::type_identity<Data>(), all);
}

}  // namespace residua::detail
