#pragma once

#include <array>
#include <numeric>
#include <tuple>
#include <utility>

#include "residua/geometry/manifold.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// A tuple of points, which is the product of their manifolds. Its step and its stored numbers are those of the parts,
/// one after another.
template <OnManifold First, OnManifold... More>
struct Manifold<std::tuple<First, More...>>
    : detail::ManifoldSizes<typename Manifold<First>::Scalar,
                            (Manifold<First>::dimension + ... + Manifold<More>::dimension),
                            (Manifold<First>::stored + ... + Manifold<More>::stored)> {
  using Scalar = typename Manifold<First>::Scalar;
  using Point = std::tuple<First, More...>;
  static_assert((std::same_as<Scalar, typename Manifold<More>::Scalar> && ...),
                "The parts of a tuple must have one scalar type: write 1.0 beside doubles and 1.0F beside floats.");

  template <class T>
  using Rebind =
      std::tuple<typename Manifold<First>::template Rebind<T>, typename Manifold<More>::template Rebind<T>...>;

  template <class T>
  static Rebind<T> load(const T* numbers) {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return Rebind<T>(Part<K>::load(numbers + offset_of<K>(sizes))...);
    }(Parts());
  }
  static void store(const Point& point, Scalar* numbers) {
    [&]<std::size_t... K>(std::index_sequence<K...>) {
      (Part<K>::store(std::get<K>(point), numbers + offset_of<K>(sizes)), ...);
    }(Parts());
  }
  template <class T>
  static Rebind<T> retract(const Rebind<T>& point, const Vector<T, Manifold::dimension>& step) {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return Rebind<T>(Part<K>::template retract<T>(std::get<K>(point), part_of_step<K>(step))...);
    }(Parts());
  }
  template <class T>
  static Rebind<T> perturb(const Rebind<T>& point, const Vector<T, Manifold::dimension>& step) {
    return [&]<std::size_t... K>(std::index_sequence<K...>) {
      return Rebind<T>(
          detail::perturb<std::tuple_element_t<K, Point>, T>(std::get<K>(point), part_of_step<K>(step))...);
    }(Parts());
  }

  /// Normalises the parts in turn, and stops at the first that is refused.
  static Cause normalise(Point& point) {
    Cause cause;
    std::apply([&](auto&... parts) { ((cause = cause ? cause : detail::normalise(parts)), ...); }, point);
    return cause;
  }

 private:
  using Parts = std::index_sequence_for<First, More...>;
  template <std::size_t K>
  using Part = Manifold<std::tuple_element_t<K, Point>>;
  static constexpr std::array sizes{Manifold<First>::stored, Manifold<More>::stored...};
  static constexpr std::array dimensions{Manifold<First>::dimension, Manifold<More>::dimension...};

  /// The sum of the counts of the parts before part K.
  template <std::size_t K>
  static consteval int offset_of(const std::array<int, 1 + sizeof...(More)>& counts) {
    return std::accumulate(counts.begin(), counts.begin() + K, 0);
  }

  template <std::size_t K, class T>
  static auto part_of_step(const Vector<T, Manifold::dimension>& step) {
    return detail::load_vector<T, Part<K>::dimension>(step.data() + offset_of<K>(dimensions));
  }
};

}  // namespace residua
