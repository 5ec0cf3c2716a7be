#pragma once

#include <cstdint>
#include <limits>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "residua/problem/own_options.hpp"
#include "residua/sparse/covariance.hpp"
#include "residua/sparse/solve.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// `array[index]` or `array[indices]`.
template <class T>
concept BlockArgument = std::derived_from<T, BlockSelection>;

/// What may follow the data in `add_residuals`.
template <class T>
concept GroupArgument = BlockArgument<T> || GroupNoise<T> || LossOption<T> || std::same_as<T, LossScales>;

template <class T>
concept SparseSolveOption =
    std::same_as<T, Stopping> || std::same_as<T, Threads> || std::same_as<T, FactorMemory> || is_callback<T>;

}  // namespace detail

/// A nonlinear least-squares problem in which each residual depends on a few of many parameter blocks. Build it with
/// `add_blocks` and `add_residuals`, and then call `solve`.
///
/// It copies what it is given. The calls that build it return no status: `solve` reports the first mistake.
template <std::floating_point Scalar = double>
class SparseProblem {
  static_assert(sizeof(Scalar) >= sizeof(double), "The normal equations of a large problem need double: use that.");

 public:
  /// Adds an array of parameter blocks that start at these points, and returns the handle by which to name them.
  template <PointRange Points, class Point = std::ranges::range_value_t<const Points>>
  Blocks<Point> add_blocks(const Points& points) {
    const detail::ArrayShape shape{static_cast<int>(graph_.arrays.count()),
                                   graph_.start.count(),
                                   std::ranges::ssize(points),
                                   Manifold<Point>::stored,
                                   Manifold<Point>::dimension,
                                   process_wide::next_array_serial()};
    if (const Index bad = detail::store_points(points, graph_.start); bad >= 0)
      record(Cause::at("block # of array # is not finite, or not on its manifold", bad, shape.array));
    if (graph_.start.count() > std::numeric_limits<int>::max()) record({"there are more than 2^31 parameters"});
    graph_.arrays.push_back({shape, &detail::retract_numbers<Point>, detail::List<char>(shape.count)});
    return {shape};
  }

  /// Keeps the blocks `array[index]` or `array[indices]` constant at their start.
  template <class Point>
  void hold(const ChosenBlocks<Point>& blocks) {
    if (const Cause cause = check_selection(blocks)) return record(cause);
    for (const Index block : blocks.indices) graph_.arrays[blocks.shape.array].is_held[block] = 1;
  }

  /// Keeps a whole array constant at its start.
  template <class Point>
  void hold(const Blocks<Point>& blocks) {
    std::vector<Index> all(static_cast<std::size_t>(blocks.size()));
    std::iota(all.begin(), all.end(), Index{0});
    hold(blocks[all]);
  }

  /// Adds a group with the residual `functor(data[i], a[i], b[i], ...)` for each i. The functor is generic, and returns
  /// a number, a std::array or a fixed-size Eigen vector, or a std::optional of one, which is empty where it cannot be
  /// evaluated.
  ///
  /// After the data come the blocks, each as `array[indices]` or `array[index]`. They may be followed by one of Sigma,
  /// ResidualWeights, Information, NoiseCovariance and InformationEach, by a loss, and by LossScales.
  template <class Functor, PointRange Data, class... Rest>
  void add_residuals(Functor functor, const Data& data, const Rest&... rest) {
    using Datum = std::ranges::range_value_t<const Data>;
    detail::ResidualGroup<Scalar> group;
    group.count = std::ranges::ssize(data);
    group.datum_size = Manifold<Datum>::stored;
    if (const Index bad = detail::store_points(data, group.data); bad >= 0)
      record(Cause::at("datum # of group # is not finite, or not on its manifold", bad, graph_.groups.count()));
    add_group<Datum>(std::move(group), std::move(functor), rest...);
  }

  /// The same without data: the residual is `functor(a[i], b[i], ...)`.
  template <class Functor, class Point, class... Rest>
  void add_residuals(Functor functor, const ChosenBlocks<Point>& first, const Rest&... rest) {
    detail::ResidualGroup<Scalar> group;
    group.count = 1;
    const auto take_count = [&]<class T>(const T& argument) {
      if constexpr (detail::BlockArgument<T>) {
        if (!argument.is_single) group.count = argument.indices.count();
      }
    };
    (take_count(first), ..., take_count(rest));
    add_group<>(std::move(group), std::move(functor), first, rest...);
  }

  /// Runs Levenberg-Marquardt from the start, and returns the result; the problem itself does not change. The options
  /// are any of Stopping, Threads, FactorMemory, and OnIteration or PrintProgress.
  template <class... Options>
  [[nodiscard]] SparseFit<Scalar> solve(const Options&... options) const {
    static_assert((detail::SparseSolveOption<Options> && ...),
                  "A sparse solve takes Stopping, Threads, FactorMemory, OnIteration and PrintProgress; give noise and "
                  "losses to add_residuals.");
    const auto settings = detail::settings_without<Scalar, FactorMemory>(options...);
    const FactorMemory memory = detail::own_option(FactorMemory(), options...);
    Cause fault = fault_ ? fault_ : settings.fault(0);
    if (!fault) fault = memory.fault();
    const auto is_empty = [](const auto& group) { return group.count == 0; };
    if (!fault && std::ranges::all_of(graph_.groups, is_empty)) fault = {"there are no residuals"};
    SparseFit<Scalar> fit;
    if (fault) fit.refuse(fault, graph_.start.count());
    else fit = detail::solve_graph(graph_, settings, memory);
    fit.arrays = serials();
    return fit;
  }

  /// Returns the joint covariance of some blocks at a converged fit of this problem. After the fit come the blocks,
  /// each as `array[index]` or `array[indices]`, and optionally FactorMemory. Each call takes a factorisation.
  template <class... Rest>
  [[nodiscard]] BlockCovariance<Scalar> covariance(const SparseFit<Scalar>& fit, const Rest&... rest) const {
    static_assert(((detail::BlockArgument<Rest> || std::same_as<Rest, FactorMemory>) && ...),
                  "Name the blocks of a covariance as array[index] or array[indices].");
    const FactorMemory memory = detail::own_option(FactorMemory(), rest...);
    const detail::List<detail::BlockSelection> chosen = selections_among(rest...);
    BlockCovariance<Scalar> result;
    result.cause = fault_ ? fault_ : memory.fault();
    const bool is_own_fit = fit.arrays == serials() && fit.parameters.size() == graph_.start.count();
    if (!result.cause && !(fit.converged() && is_own_fit))
      result.cause = {"a covariance needs a converged fit of this problem"};
    Index size = 0;
    for (const detail::BlockSelection& selection : chosen) {
      if (!result.cause) result.cause = check_selection(selection);
      size += selection.indices.count() * selection.shape.dimension;
    }
    result.matrix.resize(size, size);
    if (!result.cause) result.cause = detail::compute_covariance(graph_, fit.parameters, chosen, memory, result.matrix);
    if (result.cause) result.matrix.setConstant(detail::not_a_number<Scalar>);
    else result.status = Status::converged;
    return result;
  }

 private:
  /// Keeps the first mistake, for `solve` to report.
  void record(const Cause& cause) {
    if (!fault_) fault_ = cause;
  }

  [[nodiscard]] std::vector<std::uint64_t> serials() const {
    std::vector<std::uint64_t> result;
    result.reserve(graph_.arrays.size());
    for (const auto& array : graph_.arrays) result.push_back(array.serial);
    return result;
  }

  [[nodiscard]] Cause check_owner(const detail::ArrayShape& shape) const {
    const bool is_own = shape.array >= 0 && shape.array < graph_.arrays.count() && graph_.arrays[shape.array] == shape;
    return is_own ? Cause() : Cause("some Blocks are not this problem's");
  }

  [[nodiscard]] Cause check_selection(const detail::BlockSelection& selection) const {
    const Index place = selection.first_out_of_range();
    if (place < 0) return check_owner(selection.shape);
    return Cause::at("block # is out of range for array #, which has #", selection.indices[place],
                     selection.shape.array, selection.shape.count);
  }

  template <class... Arguments>
  static detail::List<detail::BlockSelection> selections_among(const Arguments&... arguments) {
    detail::List<detail::BlockSelection> selections;
    [[maybe_unused]] const auto take = [&]<class T>(const T& argument) {
      if constexpr (detail::BlockArgument<T>) selections.push_back(argument);
    };
    (take(arguments), ...);
    return selections;
  }

  /// Completes a group that has its data, and adds it. `Datum` is the type of a datum, or is empty if there are no
  /// data.
  template <class... Datum, class Functor, class... Rest>
  void add_group(detail::ResidualGroup<Scalar> group, Functor functor, const Rest&... rest) {
    static_assert((detail::GroupArgument<Rest> && ...) && (detail::BlockArgument<Rest> || ...),
                  "After the data, give blocks as array[indices], then any of Sigma, ResidualWeights, Information, "
                  "NoiseCovariance, InformationEach, a loss and LossScales.");
    static_assert((0 + ... + int{detail::GroupNoise<Rest>}) <= 1 && (0 + ... + int{LossOption<Rest>}) <= 1 &&
                      (0 + ... + int{std::same_as<Rest, LossScales>}) <= 1,
                  "Give a group at most one noise option, one loss and one LossScales.");
    const auto set_functor = [&]<class... Point>(const ChosenBlocks<Point>&...) {
      group.template set_functor<Functor, sizeof...(Datum) == 1, Datum..., Point...>(std::move(functor));
    };
    std::apply(set_functor, std::tuple_cat(detail::tie_if<detail::BlockArgument<Rest>>(rest)...));
    group.selections = selections_among(rest...);
    for (const detail::BlockSelection& slot : group.selections) record(check_owner(slot.shape));
    record(group.index_fault(graph_.groups.count()));
    group.weights = {graph_.groups.count(), group.count, group.length};
    const auto take = [&]<class T>(const T& argument) {
      if constexpr (!detail::BlockArgument<T>) record(group.weights.take(argument));
    };
    (take(rest), ...);
    record(group.weights.fault());
    graph_.groups.push_back(std::move(group));
  }

  detail::Graph<Scalar> graph_;
  Cause fault_;
};

}  // namespace residua::RESIDUA_TARGET
