#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>

#include "residua/batch/batch_solver.hpp"
#include "residua/batch/schedule.hpp"
#include "residua/fit/curve_fit.hpp"
#include "residua/problem/own_options.hpp"

namespace residua::RESIDUA_TARGET {

/// The start of a batch: a list of numbers for all curves, or an Eigen matrix with a column for each.
template <class Start>
concept BatchStart = Numbers<Start> || EigenNumbers<Start>;

namespace detail {

/// An x with a column for each curve. It is any matrix that curve_fit would not take, so it is no vector and its number
/// of columns is not fixed.
template <class X>
concept AbscissaePerCurve = EigenNumbers<X> && !Abscissae<X>;

/// The type that stands for the x of one curve, by which the model is checked.
template <class X>
using CurveAbscissae = std::conditional_t<AbscissaePerCurve<X>, Vector<double>, X>;

/// The scalar type and the number of parameters that a start gives the batch, and the start as a Table.
template <class Start>
struct StartShape {
  using Scalar = ScalarOf<Start>;
  static constexpr int size = static_size<Start>();
  static Table table(const Start& start) { return Table(Series(start)); }
};

/// A start with a column for each curve. A row of run-time length is one, for a model with a single parameter, while a
/// row of fixed length is a list for all curves.
template <class Start>
concept StartMatrix = EigenNumbers<Start> && (!Numbers<Start> || Start::ColsAtCompileTime == dynamic);

template <StartMatrix Start>
struct StartShape<Start> {
  using Scalar = std::conditional_t<std::floating_point<typename Start::Scalar>, typename Start::Scalar, double>;
  static constexpr int size = Start::RowsAtCompileTime;
  static Table table(const Start& start) { return Table(start); }
};

/// A Table for each predictor.
template <class X>
auto tables_of(const X& x) {
  if constexpr (AbscissaePerCurve<X>) return std::array{Table(x)};
  else return std::apply([](auto... column) { return std::array{Table(column)...}; }, predictors_of(x).columns);
}

/// Fails to compile, with a message, if a batch cannot take these options.
template <class... Options>
consteval bool check_batch_options() {
  static_assert(count_of<Role::callback, Options...> + count_of<Role::names, Options...> == 0,
                "A batch takes neither Names nor a callback for each iteration: follow it with OnProgress.");
  constexpr int noise_per_curve =
      count_of_type<SigmaPerCurve, Options...> + count_of_type<ResidualWeightsPerCurve, Options...>;
  static_assert(count_of<Role::noise, Options...> + noise_per_curve <= 1, "Pass only one kind of noise.");
  static_assert(count_of<Role::bounds, Options...> + count_of_type<BoundsPerCurve, Options...> <= 1,
                "Pass either Bounds or BoundsPerCurve, and only once.");
  return true;
}

/// How many curves make one task for a thread, where they are fitted side by side. Lanes fall idle at the end of each
/// task, so it should refill them many times. Larger tasks share out less evenly, and report progress less often.
inline constexpr Index curves_per_lane_task = 512;
/// The same where they are fitted one at a time, and a task need only outweigh the cost of handing it out.
inline constexpr Index curves_per_plain_task = 8;

/// Fits all curves: side by side in lanes where the model and the options allow it, and else one at a time. `options`
/// are those that a single fit takes.
template <class Data, class Model, class Scalar, int N, class... Options>
void fit_curves(Model& model, const Curves<Scalar, N>& curves, BatchFit<Scalar, N>& fits, const Options&... options) {
  Schedule schedule(curves, fits);
  const auto fit_alone = [&](Index k) {
    Data x;
    for (std::size_t j = 0; j < Data::count; ++j) x.columns[j] = curves.x[j].column(k);
    schedule.fit_alone(k, [&](const Series& y, const Vector<Scalar, N>& start, const Settings<Scalar>& settings) {
      return fit_curve<N>(model, x, y, start, settings, options...);
    });
  };
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  constexpr bool has_few_parameters = N > 0 && N <= max_forward_derivatives;
  constexpr bool model_takes_lanes = !Traits::plain_x && Traits::derivatives == Derivatives::dual_numbers;
  constexpr bool names_solver = count_of<Role::solver, Options...> != 0;
  // A stock model declares its number of parameters. Only the general solver refuses a start of another size.
  constexpr bool has_size_of_model = Traits::Plain::SizeAtCompileTime == N;
  if constexpr (has_few_parameters && has_size_of_model && model_takes_lanes && !names_solver) {
    using Solver = BatchSolver<Scalar, N>;
    using V = typename Solver::V;

    const auto weigh = [&](auto... arguments) {
      return weigh_curve_loss(option_or<Role::loss>(options..., 0), arguments...);
    };
    typename Solver::LaneLoss loss;
    if constexpr (count_of<Role::loss, Options...> != 0) loss = weigh;
    if (Solver::suits(curves)) {
      return schedule.run(curves_per_lane_task, [&](Index first, Index end) {
        CurveRunner<Data, Model, V, N> runner(model);
        const auto run = [&](const auto& p, auto... arguments) { return runner.run(p, arguments...); };
        Solver(curves, LaneModel<V, N>(run), loss, fit_alone, fits).solve(first, end);
      });
    }
  }
  schedule.run(curves_per_plain_task, [&](Index first, Index end) {
    for (Index k = first; k < end; ++k) fit_alone(k);
  });
}

}  // namespace detail

/// Fits `model(x, p)` to each column of `y`, as curve_fit would but with a curve in each SIMD lane, and returns a
/// BatchFit. Bad data refuse only the curve that has them.
///
/// x is that of curve_fit, or a matrix of run-time width with a column for each curve. The start is a list, or a matrix
/// with a column for each curve. It takes SigmaPerCurve, ResidualWeightsPerCurve, BoundsPerCurve and OnProgress, and
/// all options of curve_fit except Names, OnIteration and PrintProgress.
template <class Model, class X, EigenNumbers Y, BatchStart Start, class... Options>
[[nodiscard]] auto curve_fit_batch(Model&& model, const X& x, const Y& y, const Start& start,
                                   const Options&... options) {
  using Scalar = typename detail::StartShape<Start>::Scalar;
  constexpr int size = detail::StartShape<Start>::size;
  using OneX = detail::CurveAbscissae<X>;
  static_assert(detail::check_batch_options<Options...>());
  BatchFit<Scalar, size> fits;
  if constexpr (detail::is_curve<OneX, std::remove_reference_t<Model>, Scalar, size>()) {
    const auto solve = [&](const auto&... common) {
      const auto tables = detail::tables_of(x);
      detail::Curves<Scalar, size> curves{detail::Settings<Scalar>(common...)};
      curves.x = tables;
      curves.y = detail::Table(y);
      curves.starts = detail::StartShape<Start>::table(start);
      (curves.take(options), ...);
      fits.resize(curves.size(), curves.count());
      fits.refusal = curves.fault();
      using Data = decltype(detail::predictors_of(std::declval<const OneX&>()));
      if (!fits.refusal) detail::fit_curves<Data>(model, curves, fits, common...);
      for (Index k = 0; fits.refusal && k < fits.size(); ++k) fits.leave(k, Status::invalid_input);
    };
    std::apply(solve, std::tuple_cat(detail::tie_if<!std::derived_from<Options, detail::BatchOption>>(options)...));
  }
  return fits;
}

/// The same from a braced start such as {1, 0.5}.
template <class Model, class X, EigenNumbers Y, std::size_t Size, class... Options>
[[nodiscard]] auto curve_fit_batch(Model&& model, const X& x, const Y& y, const double (&start)[Size],
                                   const Options&... options) {
  return curve_fit_batch(model, x, y, detail::to_vector<double>(start), options...);
}

/// The same from a braced start of floats or long doubles.
template <class Model, class X, EigenNumbers Y, std::floating_point Scalar, std::size_t Size, class... Options>
  requires(!std::same_as<Scalar, double>)
[[nodiscard]] auto curve_fit_batch(Model&& model, const X& x, const Y& y, const Scalar (&start)[Size],
                                   const Options&... options) {
  return curve_fit_batch(model, x, y, detail::to_vector<Scalar>(start), options...);
}

}  // namespace residua::RESIDUA_TARGET
