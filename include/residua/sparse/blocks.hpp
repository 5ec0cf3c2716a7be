#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <vector>

#include "residua/core/result.hpp"
#include "residua/core/series.hpp"
#include "residua/geometry/manifolds.hpp"
#include "residua/sparse/list.hpp"

namespace residua {  // the same in every build

/// A sized range of numbers, fixed-size vectors, rotations, poses or anything else that has a Manifold.
template <class T>
concept PointRange = std::ranges::sized_range<const T> && OnManifold<std::ranges::range_value_t<const T>>;

template <class T>
concept IndexRange = std::ranges::sized_range<const T> && std::integral<std::ranges::range_value_t<const T>>;

namespace process_wide {

/// Numbers the arrays of all problems. Results pass between units that are built differently, so they share the count.
inline std::uint64_t next_array_serial() {
  static std::atomic<std::uint64_t> arrays_made = 0;
  return ++arrays_made;
}

}  // namespace process_wide

namespace detail {

/// An array of blocks, and where its numbers lie among the parameters of its problem.
struct ArrayShape {
  int array = -1;
  Index offset = 0;
  Index count = 0;
  int stored = 0;
  int dimension = 0;
  std::uint64_t serial = 0;  ///< tells it from an array of the same shape in another problem

  bool operator==(const ArrayShape&) const = default;
};

/// Some blocks of one array, with the type of its points erased.
struct Choice {
  ArrayShape shape;
  List<Index> indices;
  bool is_single = false;  ///< named by a plain index, which stands for every residual of a group

  [[nodiscard]] Index operator[](Index residual) const { return indices[is_single ? 0 : residual]; }

  /// The first place that holds an index out of range, or -1.
  [[nodiscard]] Index first_outside() const {
    const auto found = std::ranges::find_if(indices, [&](Index i) { return i < 0 || i >= shape.count; });
    return found == indices.end() ? -1 : found - indices.begin();
  }
};

/// Appends the numbers of each point, put exactly on its manifold. Returns the first that is no valid point, or -1.
template <class Scalar, PointRange Points>
Index store_points(const Points& points, List<Scalar>& numbers) {
  using Point = std::ranges::range_value_t<const Points>;
  static_assert(std::same_as<typename Manifold<Point>::Scalar, Scalar>,
                "Blocks and data must be made of the scalar type of their SparseProblem.");
  constexpr int stored = Manifold<Point>::stored;
  Index next = numbers.count(), index = 0, first_bad = -1;
  numbers.resize(static_cast<std::size_t>(next + std::ranges::ssize(points) * stored));
  for (Point point : points) {
    const bool is_valid = !normalise(point);
    Manifold<Point>::store(point, &numbers[next]);
    if (first_bad < 0 && (!is_valid || first_not_finite(&numbers[next], stored) >= 0)) first_bad = index;
    next += stored;
    ++index;
  }
  return first_bad;
}

/// An array of blocks as its problem keeps it.
template <class Scalar>
struct BlockArray : ArrayShape {
  void (*retract)(const Scalar* point, const Scalar* step, Scalar* to);
  List<char> is_held;
};

template <OnManifold Point, class Scalar = typename Manifold<Point>::Scalar>
void retract_numbers(const Scalar* point, const Scalar* step, Scalar* to) {
  using M = Manifold<Point>;
  M::store(M::template retract<Scalar>(M::load(point), load_vector<Scalar, M::dimension>(step)), to);
}

}  // namespace detail

/// What `blocks[index]` and `blocks[indices]` give.
template <OnManifold Kind>
struct ChosenBlocks : detail::Choice {
  using Point = Kind;
};

/// Names an array of parameter blocks in a SparseProblem.
template <OnManifold Point>
struct Blocks {
  [[nodiscard]] Index size() const { return shape.count; }

  ChosenBlocks<Point> operator[](Index index) const { return {{shape, detail::List<Index>(1, index), true}}; }

  template <IndexRange Indices>
  ChosenBlocks<Point> operator[](const Indices& indices) const {
    ChosenBlocks<Point> chosen{{shape, {}, false}};
    chosen.indices.reserve(static_cast<std::size_t>(std::ranges::size(indices)));
    for (const auto index : indices) chosen.indices.push_back(static_cast<Index>(index));
    return chosen;
  }

  ChosenBlocks<Point> operator[](std::initializer_list<Index> indices) const {
    return (*this)[std::span(indices.begin(), indices.size())];
  }

  detail::ArrayShape shape;
};

/// The result of a sparse solve. Its `parameters` are the stored numbers of all blocks, in the order they were added.
template <std::floating_point Scalar>
struct SparseFit : Result<Scalar> {
  /// The points of an array. Empty for an array of another problem, or one that was added after the solve.
  template <OnManifold Point>
  std::vector<Point> operator[](const Blocks<Point>& blocks) const {
    const detail::ArrayShape& shape = blocks.shape;
    std::vector<Point> points;
    const bool is_own = std::ranges::find(arrays, shape.serial) != arrays.end();
    if (!is_own || shape.offset + shape.count * shape.stored > this->parameters.size()) return points;
    points.reserve(static_cast<std::size_t>(shape.count));
    for (Index i = 0; i < shape.count; ++i)
      points.push_back(Manifold<Point>::load(this->parameters.data() + shape.offset + i * shape.stored));
    return points;
  }

  int factorisations = 0;
  Index gradient_steps = 0;           ///< of conjugate gradients; zero where the factor fitted in memory
  std::vector<std::uint64_t> arrays;  ///< the serial numbers of its problem's arrays
};

template <class Scalar>
std::ostream& operator<<(std::ostream& out, const SparseFit<Scalar>& fit) {
  return out << fit.message() << "\ncost " << fit.cost << " after " << fit.iterations << " iterations\n";
}

}  // namespace residua
