#pragma once

// A call takes its options in any order, and tells them apart by their types. They are then gathered in Settings.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "residua/core/bounds.hpp"
#include "residua/core/deadline.hpp"
#include "residua/core/options.hpp"
#include "residua/problem/noise.hpp"
#include "residua/problem/reweight.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp
namespace detail {

/// What an option decides. A call takes at most one of each.
enum class Role { none, stopping, bounds, fixed, noise, loss, threads, missing, names, callback, solver };

template <class T>
inline constexpr bool is_callback = std::same_as<T, PrintProgress>;
template <class Callback>
inline constexpr bool is_callback<OnIteration<Callback>> = true;

/// The role of an option of type T, or Role::none if T is not an option. A solver is known by its `order`.
template <class T>
consteval Role role_of() {
  if (std::same_as<T, Stopping>) return Role::stopping;
  if (std::same_as<T, Bounds>) return Role::bounds;
  if (std::same_as<T, Fixed>) return Role::fixed;
  if (NoiseOption<T>) return Role::noise;
  if (LossOption<T>) return Role::loss;
  if (std::same_as<T, Threads>) return Role::threads;
  if (std::same_as<T, OmitMissing>) return Role::missing;
  if (std::same_as<T, Names>) return Role::names;
  if (is_callback<T>) return Role::callback;
  constexpr bool is_solver = requires { T::order; };
  return is_solver ? Role::solver : Role::none;
}

/// How many of the options have this role.
template <Role Wanted, class... Options>
inline constexpr int count_of = (0 + ... + int{role_of<Options>() == Wanted});

/// The option with this role, or else the last argument.
template <Role Wanted, class First, class... Rest>
const auto& option_or(const First& first, const Rest&... rest) {
  if constexpr (role_of<First>() == Wanted || sizeof...(Rest) == 0) return first;
  else return option_or<Wanted>(rest...);
}

/// What has come of offering the callback and the clock a chance to stop a solve. A later entry outranks an earlier
/// one.
enum class PollResult { nothing, callback_ran, time_is_up, callback_stopped };

/// For a call that runs several fits: their Stopping, with only what is left of the call's time.
inline Stopping with_time_left(Stopping stopping, const Deadline& deadline) {
  if (stopping.max_seconds > 0) stopping.max_seconds = std::max(deadline.seconds_left(), 0.0);
  return stopping;
}

template <class Scalar>
class RowPartition;

/// A call's options as run-time values, so that no solver is compiled again for them. It views the options.
template <class Scalar>
struct Settings {
  template <class... Options>
  explicit Settings(const Options&... options) {
    static_assert(count_of<Role::none, Options...> == 0,
                  "An argument after the start is not an option: wrap it, as in residua::Sigma{s} or "
                  "residua::OnIteration{callback}, or leave it out if it is for another call, as SigmaX is for "
                  "orthogonal_fit and Starts for multi_start.");
    static_assert(count_of<Role::noise, Options...> <= 1,
                  "Pass only one of Sigma, ResidualWeights, NoiseCovariance, Information and Poisson.");
    static_assert(count_of<Role::loss, Options...> <= 1, "Pass only one loss.");
    static_assert(((role_of<Options>() == Role::none || role_of<Options>() == Role::noise ||
                    role_of<Options>() == Role::loss || count_of<role_of<Options>(), Options...> == 1) &&
                   ...),
                  "Pass each kind of option only once.");
    (take(options), ...);
  }

  Stopping stopping;
  Deadline deadline;  ///< it runs from the making of the settings, so all solves of one call share it
  const Bounds* bounds = nullptr;
  const Fixed* fixed = nullptr;
  const Names* names = nullptr;
  Noise<Scalar> noise;
  AnyLoss<Scalar> loss;
  FunctionRef<bool(const Iteration<Scalar>&)> callback;
  RowPartition<Scalar>* partition = nullptr;  ///< the processes that hold the other rows, if any do
  /// With such processes: turns this one's result of a poll into the one that all of them act on.
  FunctionRef<PollResult(PollResult)> merge_polls;
  int threads = 1;
  bool omit_missing = false;

  /// What is wrong with the options for a problem of `size` parameters, bounds and noise apart.
  [[nodiscard]] Cause fault(Index size) const {
    if (threads < 1 || threads > most_threads) return {"Threads is #; it must be from 1 to #", threads, most_threads};
    if (names != nullptr && std::ssize(names->names) != size) {
      return {"Names has # entries for # parameters", std::ssize(names->names), size};
    }
    const auto scale = static_cast<Scalar>(loss.scale.value_or(1));
    if (!(scale > 0 && std::isfinite(scale))) return {"the scale of the loss must be positive and finite"};
    return stopping.fault();
  }

 private:
  static constexpr int most_threads = 1024;  ///< more is surely a mistake, and OpenMP may abort if it cannot start them

  template <class Option>
  void take(const Option& option) {
    constexpr Role role = role_of<Option>();
    if constexpr (role == Role::stopping) stopping = option;
    if constexpr (role == Role::stopping) deadline = Deadline(option.max_seconds);
    if constexpr (role == Role::bounds) bounds = &option;
    if constexpr (role == Role::fixed) fixed = &option;
    if constexpr (role == Role::names) names = &option;
    if constexpr (role == Role::noise) noise = option.template noise<Scalar>();
    if constexpr (role == Role::loss) loss = AnyLoss<Scalar>(option);
    if constexpr (role == Role::callback) callback = option;
    if constexpr (role == Role::threads) threads = option.count;
    if constexpr (role == Role::missing) omit_missing = true;
  }
};

}  // namespace detail
}  // namespace residua
