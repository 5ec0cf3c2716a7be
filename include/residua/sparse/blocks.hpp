#pragma once

// Arrays of parameter blocks: the handles by which the caller names them, how a problem stores them, and the result
// that those handles index.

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

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// A sized range of numbers, fixed-size vectors, rotations, poses or anything else that has a Manifold.
template <class T>
concept PointRange = std::ranges::sized_range<const T> && OnManifold<std::ranges::range_value_t<const T>>;

/// A sized range of integers, such as the indices of blocks.
template <class T>
concept IndexRange = std::ranges::sized_range<const T> && std::integral<std::ranges::range_value_t<const T>>;

namespace process_wide {

/// Returns a number that no other array of blocks in the process has. Results may pass between translation units that
/// are built differently, so the counter is outside the namespace of the build.
inline std::uint64_t next_array_serial() {
  static std::atomic<std::uint64_t> arrays_made = 0;
  return ++arrays_made;
}

}  // namespace process_wide

namespace detail {

/// Identifies an array of blocks, and says where its numbers lie among the parameters of its problem.
struct ArrayShape {
  int array = -1;            ///< its index among the problem's arrays
  Index offset = 0;          ///< its first number among the parameters
  Index count = 0;           ///< its blocks
  int stored = 0;            ///< the numbers that hold one block
  int dimension = 0;         ///< the unknowns of one block, which is the size of its tangent space
  std::uint64_t serial = 0;  ///< tells it from an array of the same shape in another problem

  bool operator==(const ArrayShape&) const = default;
};

/// Some blocks of one array, by index and without the type of their points.
struct BlockSelection {
  ArrayShape shape;
  List<Index> indices;
  bool is_single = false;  ///< given as one plain index, which then serves every residual of a group

  /// The block that goes with a residual.
  [[nodiscard]] Index operator[](Index residual) const { return indices[is_single ? 0 : residual]; }

  /// The position in `indices` of the first one that is out of range, or -1.
  [[nodiscard]] Index first_out_of_range() const {
    const auto found = std::ranges::find_if(indices, [&](Index i) { return i < 0 || i >= shape.count; });
    return found == indices.end() ? -1 : found - indices.begin();
  }
};

/// Normalises each point and appends its numbers. Returns the index of the first point that is invalid, or -1.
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

/// An array of blocks as its problem keeps it, with the type of its points erased.
template <class Scalar>
struct BlockArray : ArrayShape {
  void (*retract)(const Scalar* point, const Scalar* step, Scalar* to);
  List<char> is_held;
};

/// The manifold's `retract`, on the stored numbers of a point.
template <OnManifold Point, class Scalar = typename Manifold<Point>::Scalar>
void retract_numbers(const Scalar* point, const Scalar* step, Scalar* to) {
  using M = Manifold<Point>;
  M::store(M::template retract<Scalar>(M::load(point), load_vector<Scalar, M::dimension>(step)), to);
}

}  // namespace detail

/// Some blocks of an array, as `blocks[index]` and `blocks[indices]` name them. They are passed to `add_residuals`,
/// `hold` and `covariance`, which check the indices.
template <OnManifold Kind>
struct ChosenBlocks : detail::BlockSelection {
  using Point = Kind;  ///< the type of one block
};

/// A handle to an array of parameter blocks, as `SparseProblem::add_blocks` returns it. It holds no values.
template <OnManifold Point>
struct Blocks {
  /// The number of blocks.
  [[nodiscard]] Index size() const { return shape.count; }

  /// Names one block. In `add_residuals`, every residual of the group depends on it.
  ChosenBlocks<Point> operator[](Index index) const { return {{shape, detail::List<Index>(1, index), true}}; }

  /// Names several blocks, and copies the indices. In `add_residuals`, residual i depends on block `indices[i]`.
  template <IndexRange Indices>
  ChosenBlocks<Point> operator[](const Indices& indices) const {
    ChosenBlocks<Point> chosen{{shape, {}, false}};
    chosen.indices.reserve(static_cast<std::size_t>(std::ranges::size(indices)));
    for (const auto index : indices) chosen.indices.push_back(static_cast<Index>(index));
    return chosen;
  }

  /// The same from braced indices.
  ChosenBlocks<Point> operator[](std::initializer_list<Index> indices) const {
    return (*this)[std::span(indices.begin(), indices.size())];
  }

  detail::ArrayShape shape;  ///< for the library's own use: where the array lies in its problem
};

/// The result of a sparse solve. Its `parameters` are the stored numbers of all blocks, in the order they were added.
template <std::floating_point Scalar>
struct SparseFit : Result<Scalar> {
  /// Returns the fitted points of an array. It is empty for an array of another problem, or one added after the solve.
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

  int factorisations = 0;             ///< Cholesky factorisations, including those that failed
  Index gradient_steps = 0;           ///< iterations of conjugate gradients; zero where the factor fitted in memory
  std::vector<std::uint64_t> arrays;  ///< identifies the arrays of the problem that was solved
};

/// Prints the status, the cost and the number of iterations, but not the parameters.
template <class Scalar>
std::ostream& operator<<(std::ostream& out, const SparseFit<Scalar>& fit) {
  return out << fit.message() << "\ncost " << fit.cost << " after " << fit.iterations << " iterations\n";
}

}  // namespace residua
