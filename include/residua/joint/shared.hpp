#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "residua/core/bounds.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// Says which parameters the sets of a DataSets have in common, either by name or by index.
struct Shared {
  /// Shares nothing.
  Shared() = default;
  /// Shares each of these names among the sets that use it, as in Shared{"rate", "centre"}.
  Shared(std::initializer_list<const char*> list) : names(list.begin(), list.end()) {}
  /// Shares the parameters with these indices in every set's model, as in Shared{1, 3}.
  Shared(std::initializer_list<int> list) : indices(list.begin(), list.end()) {}
  /// The same two, from lists that are made at run time.
  explicit Shared(std::vector<std::string> list) : names(std::move(list)) {}
  explicit Shared(std::vector<Index> list) : indices(std::move(list)) {}

  std::vector<std::string> names;  ///< of the parameters that are shared by name
  std::vector<Index> indices;      ///< of those that are shared by their place in each set
};

namespace detail {

/// The parameters of several data sets as one list, with the shared ones first.
template <class Scalar>
class JointParameters {
 public:
  struct Entry {
    std::string name;
    Scalar start = not_a_number<Scalar>;
    Scalar lower = -infinity<Scalar>;
    Scalar upper = infinity<Scalar>;
    bool is_used = false;  ///< whether any set has this parameter
  };

  explicit JointParameters(Shared shared)
      : entries(shared.names.size() + shared.indices.size()), shared_(std::move(shared)) {}

  std::vector<Entry> entries;

  /// Adds the parameters of one more set, and appends their indices in the list to `columns`. A shared parameter keeps
  /// to the bounds of all its sets, and starts where the first of them says, moved into those bounds.
  Cause add(Index set, const Vector<Scalar>& start, const Box<Scalar, dynamic>& box, std::span<const std::string> names,
            std::vector<Index>& columns) {
    Cause fault;
    for (const Index j : shared_.indices) {
      if (j < 0 || j >= start.size()) fault = Cause::at("Shared names parameter #, but there are #", j, start.size());
    }
    for (Index j = 0; j < start.size(); ++j) {
      const std::string name = j < std::ssize(names) ? names.data()[j] : std::string("p") += std::to_string(j);
      Index column = find_shared(j, name);
      if (std::ranges::count(columns, column) > 0) fault = Cause::at("parameter # repeats a shared name", j);
      if (column < 0) {
        column = std::ssize(entries);
        entries.push_back({name + '[' + std::to_string(set) + ']'});
      }
      columns.push_back(column);
      Entry& entry = entries.data()[column];
      if (entry.name.empty()) entry.name = name;
      if (!std::exchange(entry.is_used, true)) entry.start = start[j];
      entry.lower = std::max(entry.lower, box.lower[j]);
      entry.upper = std::min(entry.upper, box.upper[j]);
      if (entry.lower <= entry.upper) entry.start = std::clamp(entry.start, entry.lower, entry.upper);
      else fault = Cause::at("parameter # is shared, and an earlier set bounds or fixes it elsewhere", j);
    }
    return fault;
  }

  /// Once all sets have been added, names a shared parameter that none of them uses. Otherwise it is empty.
  [[nodiscard]] Cause fault() const {
    const auto unused = std::ranges::find(entries, false, &Entry::is_used);
    if (unused == entries.end()) return {};
    return Cause::at("entry # of Shared repeats another, or is no parameter of any data set", unused - entries.begin());
  }

  /// Collects one member of every entry, as in `all(&Entry::start)`.
  template <class T>
  [[nodiscard]] std::vector<T> all(T Entry::* member) const {
    std::vector<T> result;
    result.reserve(entries.size());
    for (const Entry& entry : entries) result.push_back(entry.*member);
    return result;
  }

 private:
  /// The index in the list of a set's parameter j, which has this name, or -1 if it is not shared.
  [[nodiscard]] Index find_shared(Index j, const std::string& name) const {
    const Index named = std::ranges::find(shared_.names, name) - shared_.names.begin();
    if (named < std::ssize(shared_.names)) return named;
    const Index listed = std::ranges::find(shared_.indices, j) - shared_.indices.begin();
    return listed < std::ssize(shared_.indices) ? named + listed : -1;
  }

  Shared shared_;
};

}  // namespace detail
}  // namespace residua
