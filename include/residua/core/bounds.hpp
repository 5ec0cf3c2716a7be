#pragma once

// The options `Bounds` and `Fixed`, and the box of feasible parameters that a solve makes of them.

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <vector>

#include "residua/core/list_traits.hpp"
#include "residua/core/scratch.hpp"
#include "residua/core/series.hpp"
#include "residua/core/status.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// A copy of a list with up to one number for each parameter, on the heap only when there are very many. It holds long
/// doubles, since an option does not know which type the solve computes in.
class ParameterList {
 public:
  ParameterList() = default;
  ParameterList(std::initializer_list<long double> numbers) { assign(Series(numbers)); }
  template <Numbers T>
  ParameterList(const T& numbers) {
    if constexpr (EigenDense<T>) assign_evaluated(numbers.eval());
    else assign(Series(numbers));
  }

  [[nodiscard]] Index size() const { return size_; }
  long double operator[](Index j) const { return (size_ > stack_parameters ? heap_.data() : inline_.data())[j]; }

 private:
  /// The named argument keeps the Series a view, so that it does not copy an evaluated expression once more.
  template <class Plain>
  void assign_evaluated(const Plain& numbers) {
    assign(Series(numbers));
  }

  void assign(const Series& numbers) {
    size_ = numbers.size();
    if (size_ > stack_parameters) heap_.resize(static_cast<std::size_t>(size_));
    long double* to = size_ > stack_parameters ? heap_.data() : inline_.data();
    for (Index j = 0; j < size_; ++j) to[j] = numbers.at<long double>(j);
  }

  Index size_ = 0;
  std::array<long double, stack_parameters> inline_{};
  std::vector<long double> heap_;
};

}  // namespace detail

/// An option that keeps lower <= p <= upper. The model is never evaluated outside the bounds, and a start outside
/// them is refused.
struct Bounds {
  /// No bounds.
  Bounds() = default;

  /// Copies two lists of numbers, each with an entry for every parameter. An infinite entry leaves that side of its
  /// parameter open, and an empty list leaves that side of all open. Equal bounds fix a parameter.
  Bounds(detail::ParameterList lower_bounds, detail::ParameterList upper_bounds)
      : lower(std::move(lower_bounds)), upper(std::move(upper_bounds)) {}

  detail::ParameterList lower;  ///< empty, or the lowest value of each parameter
  detail::ParameterList upper;  ///< empty, or the highest value of each parameter
};

/// An option that holds some parameters at their starting values.
struct Fixed {
  /// Takes the indices of those parameters, counted from zero, as in `Fixed{0, 2}`.
  Fixed(std::initializer_list<Index> list) : indices(std::span(list.begin(), list.size())) {}

  /// A mask of bools does not compile, since it would be read as the indices 0 and 1.
  template <std::same_as<bool> Flag>
  Fixed(std::initializer_list<Flag> mask) : Fixed(std::span(mask)) {}

  /// Names do not compile either, and the error says what to write.
  template <detail::Text... Name>
    requires(sizeof...(Name) > 0)
  explicit Fixed(const Name&... /*names*/) {
    static_assert(detail::never<Name...>, "Fixed takes the indices of parameters, as in Fixed{0, 2}, not their names.");
  }

  /// Takes the indices from any list of integers, such as a `std::vector<int>`.
  template <Numbers T>
  explicit Fixed(const T& list) : indices(list) {
    static_assert(std::integral<detail::Element<T>> && !std::same_as<detail::Element<T>, bool>,
                  "Fixed takes the indices of parameters, as in Fixed{0, 2}, rather than a mask or their values.");
  }

  detail::ParameterList indices;  ///< of the parameters that are held
};

namespace detail {

/// The feasible region lower <= p <= upper of a solve, with equal bounds for each fixed parameter.
template <class Scalar, int N>
struct Box {
  Vector<Scalar, N> lower;
  Vector<Scalar, N> upper;
  bool bounded = false;  ///< false if no option has set a bound, so that tests against the box can be skipped

  explicit Box(Index size)
      : lower(Vector<Scalar, N>::Constant(size, -infinity<Scalar>)),
        upper(Vector<Scalar, N>::Constant(size, infinity<Scalar>)) {}

  /// Takes over the bounds of the option, or says what is wrong with them.
  Cause set_bounds(const Bounds& bounds) {
    const Index size = lower.size();
    for (const ParameterList* side : {&bounds.lower, &bounds.upper}) {
      if (side->size() != 0 && side->size() != size)
        return {"Bounds has # entries for # parameters", side->size(), size};
    }
    for (Index j = 0; j < size; ++j) {
      if (bounds.lower.size() != 0) lower[j] = static_cast<Scalar>(bounds.lower[j]);
      if (bounds.upper.size() != 0) upper[j] = static_cast<Scalar>(bounds.upper[j]);
      if (std::isnan(lower[j]) || std::isnan(upper[j])) return Cause::at("a bound of parameter # is NaN", j);
      if (lower[j] > upper[j]) return Cause::at("the lower bound of parameter # is above its upper bound", j);
    }
    bounded = true;
    return {};
  }

  /// Sets the box up for a solve from `start`, or says what is wrong with that or the options, which may be null.
  Cause set_up(const Vector<Scalar, N>& start, const Bounds* bounds, const Fixed* fixed) {
    if (start.size() == 0) return {"the start is empty"};
    if (const Index j = first_not_finite(start.data(), start.size()); j >= 0) {
      return Cause::at("start[#] is not finite", j);
    }
    if (const Cause cause = bounds != nullptr ? set_bounds(*bounds) : Cause()) return cause;
    for (Index j = 0; bounded && j < start.size(); ++j) {
      if (start[j] < lower[j] || start[j] > upper[j]) return Cause::at("start[#] is outside its bounds", j);
    }
    for (Index k = 0; fixed != nullptr && k < fixed->indices.size(); ++k) {
      const auto j = static_cast<Index>(fixed->indices[k]);
      if (j < 0 || j >= start.size()) return Cause::at("Fixed names parameter #, but there are #", j, start.size());
      lower[j] = upper[j] = start[j];
      bounded = true;
    }
    return {};
  }

  /// Whether parameter j is fixed.
  [[nodiscard]] bool fixes(Index j) const { return lower[j] == upper[j]; }

  /// Whether a move of parameter j from `value`, in the direction of `move`, would leave the box at once.
  [[nodiscard]] bool blocks(Index j, Scalar value, Scalar move) const {
    return fixes(j) || (move < 0 && value <= lower[j]) || (move > 0 && value >= upper[j]);
  }

  /// The longest part of a step from x that stays inside the box, with its direction unchanged.
  [[nodiscard]] Vector<Scalar, N> feasible_part(const Vector<Scalar, N>& x, const Vector<Scalar, N>& step) const {
    Scalar fraction = 1;
    for (Index j = 0; bounded && j < x.size(); ++j) {
      if (step[j] != 0) fraction = std::min(fraction, ((step[j] < 0 ? lower[j] : upper[j]) - x[j]) / step[j]);
    }
    return std::max(fraction, Scalar(0)) * step;
  }

  /// x + step, projected onto the box. A step that reaches a bound but for rounding ends exactly on it.
  [[nodiscard]] Vector<Scalar, N> move(const Vector<Scalar, N>& x, const Vector<Scalar, N>& step) const {
    // A step that was computed to end on a bound can fall short by the rounding of a few operations.
    constexpr Scalar rounding_margin = 8 * epsilon<Scalar>;
    Vector<Scalar, N> result = x + step;
    for (Index j = 0; bounded && j < x.size(); ++j) {
      const Scalar longer = step[j] * (1 + rounding_margin);
      if (longer <= lower[j] - x[j] || result[j] < lower[j]) result[j] = lower[j];
      if (longer >= upper[j] - x[j] || result[j] > upper[j]) result[j] = upper[j];
    }
    return result;
  }
};

}  // namespace detail
}  // namespace residua
