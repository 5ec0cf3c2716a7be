#pragma once

// The two containers in which the sparse code keeps its indices and values.

#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

#include "residua/core/types.hpp"

namespace residua::detail {

/// A std::vector that is sized and indexed by the signed Index, which saves a cast at every use.
template <class T>
class List : public std::vector<T> {
  using Base = std::vector<T>;

 public:
  List() = default;
  explicit List(Index count, const T& value = T()) : Base(static_cast<std::size_t>(count), value) {}

  [[nodiscard]] Index count() const { return static_cast<Index>(Base::size()); }
  T& operator[](Index i) { return Base::operator[](static_cast<std::size_t>(i)); }
  const T& operator[](Index i) const { return Base::operator[](static_cast<std::size_t>(i)); }
};

/// A list of lists in compressed form, like the columns of a compressed sparse matrix.
template <class T>
struct Lists {
  Lists() = default;

  /// `each(add)` must call `add(list, item)` for every item. It is run twice: once to count, and once to fill.
  template <class Each>
  Lists(Index list_count, Each each) : starts(list_count + 1) {
    each([&](Index list, const T& /*item*/) { ++starts[list + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    items = List<T>(starts.back());
    List<Index> next = starts;
    each([&](Index list, const T& item) { items[next[list]++] = item; });
  }

  [[nodiscard]] int count() const { return static_cast<int>(starts.count() - 1); }
  std::span<const T> operator[](Index list) const {
    return {items.data() + starts[list], items.data() + starts[list + 1]};
  }

  /// Ends the list that `items.push_back` has been filling.
  void close() { starts.push_back(items.count()); }

  List<Index> starts = List<Index>(1);  ///< where each list begins in `items`, and last the number of items
  List<T> items;
};

}  // namespace residua::detail
