#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "residua/geometry/coordinate.hpp"
#include "residua/geometry/manifold_fit.hpp"
#include "residua/model/chart.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// The point that these numbers hold, made of constants of type T.
template <OnManifold Point, class T, class Scalar>
auto constant_point(const Scalar* numbers) {
  const auto convert = [&]<std::size_t... K>(std::index_sequence<K...>) { return std::array{T(numbers[K])...}; };
  return Manifold<Point>::template load<T>(convert(std::make_index_sequence<Manifold<Point>::stored>()).data());
}

/// The chart of a solve on a manifold. It is centred anew on each point that the solve accepts, so that every step is
/// a short one from the origin, however far the solve goes.
template <OnManifold Point>
class MovingChart final : public Chart<typename Manifold<Point>::Scalar> {
  using M = Manifold<Point>;

 public:
  using Scalar = typename M::Scalar;
  using Vec = Vector<Scalar, M::dimension>;
  using Stored = std::array<Scalar, M::stored>;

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
    focus_ = centre_ = previous_ = best_ = start_;
  }

  /// Returns `solve(x, options...)` as a result on the manifold. A callback among the options sees a point's numbers.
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
    for (Index j = 0; j < M::dimension; ++j) {
      if (!is_angle_[j]) continue;
      plain.parameters[j] = 0;
      if constexpr (requires { plain.box; }) {
        if (plain.fixed(j)) plain.box.lower[j] = plain.box.upper[j] = 0;
      }
    }
    return result;
  }

  void look_from(const Scalar* x) override { focus_ = find(x); }

  void recentre(const Scalar* x, const Scalar* best) override {
    best_ = find(best);
    focus_ = find(x);
    previous_ = std::exchange(centre_, focus_);
  }

  /// The point at an x beside that of the current pass: one of dual numbers, or a step of finite differences away.
  template <class T>
  [[nodiscard]] auto beside(const Vector<T, M::dimension>& x) const {
    Vector<T, M::dimension> step;
    for (Index j = 0; j < M::dimension; ++j) step[j] = x[j] - focus_.x[j];
    return M::template retract<T>(constant_point<Point, T>(focus_.numbers.data()), step);
  }

  [[nodiscard]] Stored numbers_beside(const Scalar* x) const {
    return focus_.is_at(x) ? focus_.numbers : numbers_of<Point>(beside(load_vector<Scalar, M::dimension>(x)));
  }

 private:
  struct Place {
    Vec x;
    Stored numbers;

    [[nodiscard]] bool is_at(const Scalar* other) const { return std::equal(x.begin(), x.end(), other); }
  };

  static Point point(const Place& place) { return M::template load<Scalar>(place.numbers.data()); }

  /// A place that the solve has been to, or else the end of a step from the centre.
  [[nodiscard]] Place find(const Scalar* x) const {
    for (const Place* known : {&centre_, &focus_, &previous_, &best_, &start_}) {
      if (known->is_at(x)) return *known;
    }
    const Vec there = load_vector<Scalar, M::dimension>(x);
    Point moved = M::template retract<Scalar>(point(centre_), Vec(there - centre_.x));
    normalise(moved);  // or rounding would add up over many steps
    return {there, numbers_of(moved)};
  }

  template <class Outcome>
  [[nodiscard]] Outcome refusal() const {
    Outcome outcome;
    outcome.refuse(fault_, M::dimension);
    return outcome;
  }

  template <class Option>
  decltype(auto) adapt(const Option& option) const {
    if constexpr (is_callback<Option>) {
      return OnIteration([this, &option, place = start_](const Iteration<Scalar>& state) mutable {
        if (!state.is_repeat) place = find(state.parameters.data());
        return option(Iteration<Scalar>{state.iteration,
                                        state.evaluations,
                                        state.cost,
                                        state.gradient_norm,
                                        state.step_norm,
                                        {place.numbers.data(), M::stored},
                                        state.is_repeat});
      });
    } else {
      return option;
    }
  }

  Cause fault_;
  Eigen::Array<bool, M::dimension, 1> is_angle_;
  Place start_;
  Place centre_;
  Place previous_;  ///< the centre before, for a step that is taken back
  Place best_;
  Place focus_;  ///< of the current pass
};

}  // namespace residua::detail
