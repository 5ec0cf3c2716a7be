#pragma once

#include <utility>

#include "residua/core/target.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// A smooth scalar function to minimise, as opposed to residuals to square. Make one with `objective`.
template <class F>
struct Objective {
  F function;  ///< the caller's function, or a reference to it
};

/// Marks `function(p)`, which returns one number, as an objective for a solver's `solve`. It may have the members
/// `gradient(p)` and `hessian(p)`. A temporary is kept in the result.
template <class F>
Objective<F> objective(F&& function) {
  return {std::forward<F>(function)};
}

/// The same for a named function, to which the result only refers.
template <class F>
Objective<F&> objective(F& function RESIDUA_LIFETIME_BOUND) {
  return {function};
}

namespace detail {

template <class T>
inline constexpr bool is_objective = false;
template <class F>
inline constexpr bool is_objective<Objective<F>> = true;

}  // namespace detail
}  // namespace residua
