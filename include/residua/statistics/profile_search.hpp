#pragma once

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <utility>

#include "residua/core/function_ref.hpp"
#include "residua/statistics/fit.hpp"

namespace residua {  // the same in every build

/// What ends a profile-likelihood interval on one side.
enum class Limit {
  data,     ///< the cost rises to the threshold there
  bound,    ///< the parameter's bound comes first
  open,     ///< nothing: the cost stays below the threshold, and the end is infinite
  unknown,  ///< it could not be found, and the end is NaN
};

/// The values of one parameter at which the others can keep the cost within a threshold of its minimum.
template <std::floating_point Scalar>
struct ProfileInterval : Interval<Scalar> {
  Limit lower_limit = Limit::unknown;
  Limit upper_limit = Limit::unknown;
  Cause cause;  ///< why an end is unknown

  [[nodiscard]] bool found() const { return lower_limit != Limit::unknown && upper_limit != Limit::unknown; }
  [[nodiscard]] std::string message() const { return cause.message(); }
};

/// Prints the ends, and why if one is unknown.
template <class Scalar>
std::ostream& operator<<(std::ostream& out, const ProfileInterval<Scalar>& interval) {
  out << static_cast<const Interval<Scalar>&>(interval);
  return interval.found() ? out : out << " (" << interval.message() << ')';
}

namespace detail {

/// Follows the profile of parameter j. Its *height* is the root of the rise in 2 cost, in units that make it the
/// distance in standard errors for a linear model. So a secant on it finds the threshold in few fits.
template <class Scalar, int N>
class ProfileSearch {
  using Vec = Vector<Scalar, N>;

 public:
  using Refit = FunctionRef<Fit<Scalar, N>(const Vec& start, const Bounds&)>;

  ProfileSearch(const Fit<Scalar, N>& fit, Index j, Confidence confidence, Refit refit)
      : fit_(fit), j_(j), confidence_(confidence), threshold_(fit.critical_value(confidence)), refit_(refit) {}

  ProfileInterval<Scalar> find() {
    ProfileInterval<Scalar> result;
    result.cause = check_call();
    if (result.cause) return result;
    // Without scatter the interval is too short for the model to bend in, and the cost along it is rounding.
    const bool is_exact = fit_.errors_are_scaled() && (fit_.r_squared == 1 || fit_.scatter.of_cost == 0);
    if (is_exact && std::isfinite(fit_.standard_error(j_)) && !fit_.fixed(j_)) {
      return {fit_.confidence_interval(j_, confidence_), Limit::data, Limit::data, {}};
    }
    base_ = fit_.scatter.root_cost;
    const Fit<Scalar, N> again = hold(fit_.parameters, fit_.parameters[j_]);
    const Scalar rounding = epsilon_to<Scalar>(5, 8) * base_;
    if (!(std::abs(height(again)) <= Scalar(0.1) || std::abs(again.scatter.root_cost - base_) <= rounding)) {
      result.cause = again.status == Status::invalid_input
                         ? again.cause
                         : Cause("the fit's cost is not reproduced; pass the model, data and options of the fit");
      return result;
    }
    base_ = again.scatter.root_cost;
    result.lower_limit = follow(-1, result.lower);
    result.upper_limit = follow(1, result.upper);
    if (has_found_lower_)
      return {{}, Limit::unknown, Limit::unknown, {"the profile leads to a lower minimum than the fit's"}};
    if (!result.found()) result.cause = {"the fits with parameter # held fail before the threshold is reached", j_};
    return result;
  }

 private:
  static constexpr int most_fits = 150;
  static constexpr Scalar tolerance = std::max(Scalar(1e-6), epsilon_to<Scalar>(1, 2));

  struct Point {
    Scalar distance;
    Scalar excess;  ///< of the height over the threshold
  };

  [[nodiscard]] Cause check_call() const {
    if (!fit_.converged()) return {"a profile needs a fit that converged"};
    if (j_ < 0 || j_ >= fit_.parameters.size()) return {"there is no parameter # among #", j_, fit_.parameters.size()};
    if (const Cause cause = confidence_.fault()) return cause;
    return std::isnan(threshold_ * fit_.scatter.of_cost) ? Cause("the fit has no measure of the noise") : Cause();
  }

  Fit<Scalar, N> hold(Vec start, Scalar value) const {
    Vec lower = fit_.box.lower, upper = fit_.box.upper;
    start[j_] = lower[j_] = upper[j_] = value;
    return refit_(start, Bounds(lower, upper));
  }

  /// Negative where the cost is below the fit's.
  [[nodiscard]] Scalar height(const Fit<Scalar, N>& held) const {
    const Scalar rise = held.scatter.root_cost - base_;
    if (rise == 0) return 0;
    const Scalar root = std::sqrt(std::abs(rise)) * std::sqrt(held.scatter.root_cost + base_);
    return std::copysign(root / fit_.scatter.of_cost, rise);
  }

  /// Walks outwards until the threshold is bracketed, and then closes in by the Illinois rule. Each fit starts from the
  /// last one inside. One that fails proves nothing unless it is below the threshold, so its step is halved.
  Limit follow(Scalar side, Scalar& end) {
    const Scalar centre = fit_.parameters[j_];
    const Scalar bound = side < 0 ? fit_.box.lower[j_] : fit_.box.upper[j_];
    const Scalar room = std::abs(bound - centre);
    const Scalar error = fit_.standard_error(j_);
    const bool has_error = error > 0 && std::isfinite(error);
    Scalar distance = has_error ? threshold_ * error : centre != 0 ? std::abs(centre) / 8 : Scalar(1e-6);
    // Much further out, rounding in a flat valley would pass for a rise.
    const Scalar horizon = has_error || centre != 0 || fit_.undetermined(j_)
                               ? std::max(distance, std::abs(centre)) / epsilon_to<Scalar>(3, 8)
                               : Scalar(1e30);
    Vec start = fit_.parameters;
    Point inside{0, -threshold_}, outside{infinity<Scalar>, 0};
    const Point* last = nullptr;
    for (int fits = 0; fits < most_fits; ++fits) {
      const bool is_bracketed = std::isfinite(outside.distance);
      if (inside.distance >= std::min(room, horizon) && !is_bracketed) {
        end = bound;
        return std::isfinite(bound) ? Limit::bound : Limit::open;
      }
      distance = std::min(distance, room);
      const Scalar value =
          distance == room ? bound : std::clamp(centre + side * distance, fit_.box.lower[j_], fit_.box.upper[j_]);
      const Fit<Scalar, N> held = hold(start, value);
      const Scalar its_height = height(held);
      const Scalar excess = its_height - threshold_;
      has_found_lower_ |= its_height < -threshold_ / 4;
      if (has_found_lower_) break;
      const bool is_sound = (held.converged() || held.status == Status::flat) && std::isfinite(excess);
      const Scalar grain = std::max(tolerance * distance, 2 * epsilon<Scalar> * std::abs(value));
      if (is_sound && (std::abs(excess) <= tolerance * threshold_ || outside.distance - inside.distance <= grain)) {
        end = value;
        return Limit::data;
      }
      if (!is_sound && !(excess < 0)) {
        if (distance - inside.distance <= grain) break;
        distance = (inside.distance + distance) / 2;
        continue;
      }
      Point& moved = excess < 0 ? inside : outside;
      if (std::exchange(last, &moved) == &moved && is_bracketed) (excess < 0 ? outside : inside).excess /= 2;
      moved = {distance, excess};
      if (excess < 0) start = held.parameters;
      if (std::isfinite(outside.distance)) {
        distance =
            inside.distance + (outside.distance - inside.distance) * inside.excess / (inside.excess - outside.excess);
      } else {
        distance *= 4 * its_height > threshold_ ? Scalar(1.25) * threshold_ / its_height : 5;
      }
    }
    return Limit::unknown;
  }

  const Fit<Scalar, N>& fit_;
  Index j_;
  Confidence confidence_;
  Scalar threshold_;
  Refit refit_;
  Scalar base_ = 0;
  bool has_found_lower_ = false;
};

}  // namespace detail
}  // namespace residua
