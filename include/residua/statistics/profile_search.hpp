#pragma once

// Profile-likelihood intervals: the result type, and the search for their ends.

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>

#include "residua/core/deadline.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/statistics/fit.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// What ends a profile-likelihood interval on one side.
enum class Limit {
  data,     ///< the cost rises to the threshold there
  bound,    ///< the parameter's bound comes first
  open,     ///< nothing: the cost stays below the threshold, and the end is infinite
  unknown,  ///< it could not be found, and the end is NaN
};

/// The result of profile_interval: the values of one parameter at which the others can keep the cost within a threshold
/// of its minimum.
template <std::floating_point Scalar>
struct ProfileInterval : Interval<Scalar> {
  Limit lower_limit = Limit::unknown;  ///< what ends the interval below
  Limit upper_limit = Limit::unknown;  ///< what ends it above
  Cause cause;                         ///< why an end is unknown, if one is

  /// Whether both ends are known. They may be infinite.
  [[nodiscard]] bool found() const { return lower_limit != Limit::unknown && upper_limit != Limit::unknown; }
  /// The cause in a sentence, or an empty string.
  [[nodiscard]] std::string message() const { return cause.message(); }
};

/// Prints the ends, and the cause if one is unknown.
template <std::floating_point Scalar>
std::ostream& operator<<(std::ostream& out, const ProfileInterval<Scalar>& interval) {
  out << static_cast<const Interval<Scalar>&>(interval);
  return interval.found() ? out : out << " (" << interval.message() << ')';
}

namespace detail {

/// Finds the ends of the profile-likelihood interval of parameter j, by fits with that parameter held.
///
/// The *height* of the profile is the square root of the rise in 2 cost, in units that make it the distance in standard
/// errors for a linear model. It is therefore nearly linear in the parameter, and a secant method needs few fits to
/// find where it reaches the threshold, which is the critical value.
template <class Scalar, int N>
class ProfileSearch {
  using Vec = Vector<Scalar, N>;

 public:
  /// Repeats the fit from a start, within bounds.
  using Refit = FunctionRef<Fit<Scalar, N>(const Vec& start, const Bounds&)>;

  ProfileSearch(const Fit<Scalar, N>& fit, Index j, Confidence confidence, Refit refit, const Deadline& deadline)
      : fit_(fit),
        j_(j),
        confidence_(confidence),
        threshold_(fit.critical_value(confidence)),
        refit_(refit),
        deadline_(deadline) {}

  ProfileInterval<Scalar> find() {
    ProfileInterval<Scalar> result;
    result.cause = check_call();
    if (result.cause) return result;
    // The interval of an exact fit is too short for the model to bend in, and the cost along it is rounding error.
    const bool is_exact = fit_.errors_are_scaled() && (fit_.r_squared == 1 || fit_.scatter.of_cost == 0);
    if (is_exact && std::isfinite(fit_.standard_error(j_)) && !fit_.fixed(j_)) {
      return {fit_.confidence_interval(j_, confidence_), Limit::data, Limit::data, {}};
    }
    result.cause = reproduce_minimum();
    if (result.cause && deadline_.has_passed()) result.cause = time_limit_cause();
    if (result.cause) return result;
    result.lower_limit = find_end(-1, result.lower);
    result.upper_limit = find_end(1, result.upper);
    if (has_found_lower_) {
      return {{}, Limit::unknown, Limit::unknown, {"the profile leads to a lower minimum than the fit's"}};
    }
    if (!result.found()) result.cause = {"the fits with parameter # held fail before the threshold is reached", j_};
    if (!result.found() && deadline_.has_passed()) result.cause = time_limit_cause();
    return result;
  }

 private:
  /// On each side. It is a safeguard, with room to go out to the horizon and then to bisect down to the tolerance.
  static constexpr int most_fits = 150;
  /// The relative accuracy of an end, in height or in distance: six digits, or half of those of a float.
  static constexpr Scalar tolerance = std::max(Scalar(1e-6), sqrt_epsilon<Scalar>);
  /// A height this fraction of the threshold below zero shows a lower minimum. Less may come from inexact convergence.
  static constexpr auto clear_fall = Scalar(0.25);

  /// A point of the profile.
  struct Point {
    Scalar distance;  ///< from the fitted value
    Scalar excess;    ///< of the height over the threshold
  };

  /// The points nearest to the end on either side of it. It closes in by regula falsi with the Illinois rule, which
  /// halves the excess of a point that has been kept twice in a row.
  struct Bracket {
    Point inside;
    Point outside{infinity<Scalar>, 0};
    bool last_was_inside = false;

    [[nodiscard]] bool is_closed() const { return std::isfinite(outside.distance); }

    void add(Point point) {
      const bool is_inside = point.excess < 0;
      if (is_closed() && is_inside == last_was_inside) (is_inside ? outside : inside).excess /= 2;
      (is_inside ? inside : outside) = point;
      last_was_inside = is_inside;
    }

    /// The distance at which the line through the two points reaches the threshold.
    [[nodiscard]] Scalar secant() const {
      return inside.distance + (outside.distance - inside.distance) * inside.excess / (inside.excess - outside.excess);
    }
  };

  /// The first distance to try, and the horizon, beyond which the interval is called open.
  struct Distances {
    Scalar first;
    Scalar horizon;
  };

  [[nodiscard]] Cause check_call() const {
    if (!fit_.has_standard_errors()) return {"a profile needs a fit that converged, or that has errors at a limit"};
    if (j_ < 0 || j_ >= fit_.parameters.size()) return {"there is no parameter # among #", j_, fit_.parameters.size()};
    if (const Cause cause = confidence_.fault()) return cause;
    return std::isnan(threshold_ * fit_.scatter.of_cost) ? Cause("the fit has no measure of the noise") : Cause();
  }

  /// Sets the cost that heights are measured from, by a fit with parameter j held at its fitted value. That must give
  /// the cost of the fit again, or else the caller has passed other data or options.
  Cause reproduce_minimum() {
    // The costs agree if they differ by a tenth of a standard error, or by no more than rounding can explain.
    constexpr auto most_height = Scalar(0.1);
    constexpr Scalar relative_rounding = epsilon_to<Scalar>(5, 8);
    least_root_cost_ = fit_.scatter.root_cost;
    const Fit<Scalar, N> again = fit_held(fit_.parameters, fit_.parameters[j_]);
    const Scalar change = std::abs(again.scatter.root_cost - least_root_cost_);
    if (std::abs(height(again)) <= most_height || change <= relative_rounding * least_root_cost_) {
      least_root_cost_ = again.scatter.root_cost;
      return {};
    }
    if (again.status == Status::invalid_input) return again.cause;
    return {"the fit's cost is not reproduced; pass the model, data and options of the fit"};
  }

  /// Fits the other parameters, with parameter j held at this value.
  Fit<Scalar, N> fit_held(Vec start, Scalar value) const {
    Vec lower = fit_.box.lower, upper = fit_.box.upper;
    start[j_] = lower[j_] = upper[j_] = value;
    return refit_(start, Bounds(lower, upper));
  }

  /// The height of the profile at a fit with parameter j held. It is negative where the cost is below the fit's.
  [[nodiscard]] Scalar height(const Fit<Scalar, N>& held) const {
    const Scalar rise = held.scatter.root_cost - least_root_cost_;
    if (rise == 0) return 0;
    const Scalar root = std::sqrt(std::abs(rise)) * std::sqrt(held.scatter.root_cost + least_root_cost_);
    return std::copysign(root / fit_.scatter.of_cost, rise);
  }

  /// The first distance is the end of the symmetric interval, or without a standard error a fraction of the parameter.
  [[nodiscard]] Distances distances() const {
    constexpr auto first_fraction = Scalar(0.125);
    // The horizon is 5e5 times the parameter or that distance in double. Much further out, rounding errors in a flat
    // valley would pass for a rise.
    constexpr Scalar horizon_ratio = 1 / epsilon_to<Scalar>(3, 8);
    // A parameter at zero with no error has no scale, so the search spans nearly all that a float can hold.
    constexpr Distances without_scale{Scalar(1e-6), Scalar(1e30)};
    const Scalar size = std::abs(fit_.parameters[j_]);
    const Scalar error = fit_.standard_error(j_);
    const bool has_error = error > 0 && std::isfinite(error);
    if (!has_error && size == 0 && !fit_.undetermined(j_)) return without_scale;
    const Scalar first = has_error ? threshold_ * error : size != 0 ? size * first_fraction : without_scale.first;
    return {first, std::max(first, size) * horizon_ratio};
  }

  /// What to multiply the distance by while no point is known outside the interval.
  [[nodiscard]] Scalar growth(Scalar last_height) const {
    // It aims a little past where a linear profile would reach the threshold, so as to bracket the end. A profile that
    // has hardly risen says little about where that is, so the growth is limited.
    constexpr auto overshoot = Scalar(1.25);
    constexpr Scalar most_growth = 5;
    const bool has_risen = most_growth / overshoot * last_height > threshold_;
    return has_risen ? overshoot * threshold_ / last_height : most_growth;
  }

  /// Finds the `end` on the side of this sign. It steps outwards until the end is bracketed, and then closes in. Each
  /// fit starts from the last one inside the interval.
  Limit find_end(Scalar side, Scalar& end) {
    const Scalar centre = fit_.parameters[j_];
    const Scalar bound = side < 0 ? fit_.box.lower[j_] : fit_.box.upper[j_];
    const Scalar room = std::abs(bound - centre);
    auto [distance, horizon] = distances();
    Vec start = fit_.parameters;
    Bracket bracket{{0, -threshold_}};
    for (int fits = 0; fits < most_fits && !deadline_.has_passed(); ++fits) {
      if (!bracket.is_closed() && bracket.inside.distance >= std::min(room, horizon)) {
        end = bound;
        return std::isfinite(bound) ? Limit::bound : Limit::open;
      }
      distance = std::min(distance, room);
      const Scalar value =
          distance == room ? bound : std::clamp(centre + side * distance, fit_.box.lower[j_], fit_.box.upper[j_]);
      const Fit<Scalar, N> held = fit_held(start, value);
      const Scalar its_height = height(held);
      has_found_lower_ |= its_height < -clear_fall * threshold_;
      if (has_found_lower_) break;

      const Scalar excess = its_height - threshold_;
      const bool is_inside = excess < 0;
      const bool is_minimum = (held.converged() || held.status == Status::flat) && std::isfinite(excess);
      const Scalar resolution = std::max(tolerance * distance, 2 * epsilon<Scalar> * std::abs(value));
      const bool is_at_end = std::abs(excess) <= tolerance * threshold_ ||
                             bracket.outside.distance - bracket.inside.distance <= resolution;
      if (is_minimum && is_at_end) {
        end = value;
        return Limit::data;
      }
      // A fit that fails only bounds the profile from above. Past the threshold that proves nothing, so it steps back.
      if (!is_minimum && !is_inside) {
        if (distance - bracket.inside.distance <= resolution) break;
        distance = (bracket.inside.distance + distance) / 2;
        continue;
      }
      bracket.add({distance, excess});
      if (is_inside) start = held.parameters;
      distance = bracket.is_closed() ? bracket.secant() : distance * growth(its_height);
    }
    return Limit::unknown;
  }

  const Fit<Scalar, N>& fit_;
  Index j_;
  Confidence confidence_;
  Scalar threshold_;
  Refit refit_;
  Deadline deadline_;
  Scalar least_root_cost_ = 0;    ///< sqrt(2 cost) at the minimum
  bool has_found_lower_ = false;  ///< whether a fit has ended clearly below the minimum
};

}  // namespace detail
}  // namespace residua
