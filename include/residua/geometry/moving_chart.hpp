#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "residua/geometry/coordinate.hpp"
#include "residua/geometry/manifold_fit.hpp"
#include "residua/model/chart.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// Loads a point from its stored numbers, as a point of T whose derivatives are zero.
template <OnManifold Point, class T, class Scalar>
auto constant_point(const Scalar* numbers) {
  const auto convert = [&]<std::size_t... K>(std::index_sequence<K...>) { return std::array{T(numbers[K])...}; };
  return Manifold<Point>::template load<T>(convert(std::make_index_sequence<Manifold<Point>::stored>()).data());
}

/// Lets a solver that works on a plain vector x move a point on a manifold.
///
/// A change in x is a step in the tangent space at the *centre*, which moves to each point that the solver accepts. So
/// every retraction is a short one, however far the solve goes. The point for a given x then depends on the path that
/// led there, so the chart remembers the few positions to which a solver may return.
template <OnManifold Point>
class MovingChart final : public Chart<typename Manifold<Point>::Scalar> {
  using M = Manifold<Point>;

 public:
  using Scalar = typename M::Scalar;
  using Vec = Vector<Scalar, M::dimension>;
  using Stored = std::array<Scalar, M::stored>;

  /// Normalises the start. If that fails, `run` returns a refusal.
  explicit MovingChart(Point start) {
    start_.numbers = numbers_of(start);
    const Index bad = first_not_finite(start_.numbers.data(), M::stored);
    fault_ = bad >= 0 ? Cause::at("number # of the start is not finite", bad) : normalise(start);
    start_.numbers = numbers_of(start);
    for (int j = 0; j < M::dimension; ++j) {
      const Coordinate<Scalar> coordinate = coordinate_of(start, j);
      start_.x[j] = coordinate.value;
      is_angle_[j] = coordinate.is_angle;
    }
    current_ = centre_ = previous_ = best_ = start_;
  }

  /// Calls `solve(x, options...)` with the vector of the start, and converts its result to one on the manifold. A
  /// callback among the options is given the stored numbers of the point in place of x.
  template <class Solve, class... Options>
  auto run(const Solve& solve, const Options&... options) {
    static_assert(count_of<Role::bounds, Options...> == 0,
                  "Bounds need a plain vector as the start: on a manifold, Fixed holds entries of the step.");
    using Outcome = decltype(solve(start_.x, adapt(options)...));
    AtPoint<Outcome, Point> result{fault_ ? refusal<Outcome>() : solve(start_.x, adapt(options)...), point(start_)};
    Outcome& plain = result;
    if (plain.status == Status::invalid_input) {
      start_.numbers.fill(not_a_number<Scalar>);
      result.parameters = point(start_);
      return result;
    }
    result.parameters = point(find(plain.parameters.data()));
    // An angle is reported as zero, since it is measured from the final point.
    for (Index j = 0; j < M::dimension; ++j) {
      if (!is_angle_[j]) continue;
      plain.parameters[j] = 0;
      if constexpr (requires { plain.box; }) {
        if (plain.fixed(j)) plain.box.lower[j] = plain.box.upper[j] = 0;
      }
    }
    return result;
  }

  void begin_pass_at(const Scalar* x) override { current_ = find(x); }

  void recentre(const Scalar* x, const Scalar* best) override {
    best_ = find(best);
    current_ = find(x);
    previous_ = std::exchange(centre_, current_);
  }

  /// Returns the point for x, by a step from the point that is now being evaluated. x is either that point as dual
  /// numbers, or one step of finite differences away from it.
  template <class T>
  [[nodiscard]] auto point_at(const Vector<T, M::dimension>& x) const {
    Vector<T, M::dimension> step;
    for (Index j = 0; j < M::dimension; ++j) step[j] = x[j] - current_.x[j];
    return M::template retract<T>(constant_point<Point, T>(current_.numbers.data()), step);
  }

  /// The stored numbers of that point, for an x of plain numbers.
  [[nodiscard]] Stored stored_numbers_at(const Scalar* x) const {
    return current_.is_at(x) ? current_.numbers : numbers_of<Point>(point_at(load_vector<Scalar, M::dimension>(x)));
  }

 private:
  /// A vector of the solver's, and the stored numbers of the point that it stands for.
  struct Position {
    Vec x;
    Stored numbers;

    [[nodiscard]] bool is_at(const Scalar* other) const { return std::equal(x.begin(), x.end(), other); }
  };

  static Point point(const Position& position) { return M::template load<Scalar>(position.numbers.data()); }

  /// The remembered position at x if there is one, and otherwise the end of the step from the centre to x.
  [[nodiscard]] Position find(const Scalar* x) const {
    for (const Position* known : {&centre_, &current_, &previous_, &best_, &start_}) {
      if (known->is_at(x)) return *known;
    }
    const Vec there = load_vector<Scalar, M::dimension>(x);
    Point moved = M::template retract<Scalar>(point(centre_), Vec(there - centre_.x));
    // Without this, rounding would carry the point off the manifold over many steps.
    normalise(moved);
    return {there, numbers_of(moved)};
  }

  template <class Outcome>
  [[nodiscard]] Outcome refusal() const {
    Outcome outcome;
    outcome.refuse(fault_, M::dimension);
    return outcome;
  }

  /// Wraps a callback so that it sees the stored numbers of the point, and returns any other option as it is.
  template <class Option>
  decltype(auto) adapt(const Option& option) const {
    if constexpr (is_callback<Option>) {
      return OnIteration([this, &option, position = start_](const Iteration<Scalar>& state) mutable {
        // A repeated call may show a point that the chart no longer remembers.
        if (!state.is_repeat) position = find(state.parameters.data());
        return option(Iteration<Scalar>{state.iteration,
                                        state.evaluations,
                                        state.cost,
                                        state.gradient_norm,
                                        state.step_norm,
                                        {position.numbers.data(), M::stored},
                                        state.is_repeat});
      });
    } else {
      return option;
    }
  }

  Cause fault_;
  Eigen::Array<bool, M::dimension, 1> is_angle_;
  Position start_;
  Position centre_;    ///< the last accepted point, from which steps are taken
  Position previous_;  ///< the centre before that, in case the step is taken back
  Position best_;      ///< the lowest point so far
  Position current_;   ///< where the current pass over the rows evaluates
};

}  // namespace residua::detail
