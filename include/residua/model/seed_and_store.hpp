#pragma once

// The two ends of every evaluation by dual numbers. Before the user's function is called, its arguments are seeded: the
// derivative of each variable by itself is set to 1. Afterwards, the derivatives and the value of each result are
// stored in a row of [J | f]. Plain numbers pass through the same functions, as numbers with no derivatives.
//
// Once these are inlined next to the user's function, the compiler must see which derivatives are zero, or it computes
// them all. GCC loses track of that easily, so measure every kind of fit after a change here.

#include <utility>

#include "residua/core/checked_parameters.hpp"
#include "residua/diff/dual.hpp"
#include "residua/model/return_value.hpp"

namespace residua::detail {

/// How many derivatives a forward pass carries where the parameters are too many for one pass, or are counted at run
/// time. With fewer, the value is computed more often. With more, a small problem pays for derivatives that it lacks.
inline constexpr int derivatives_per_chunk = 8;

/// Whether one forward pass can carry the derivatives by all N parameters.
template <int N>
inline constexpr bool fits_one_pass = (N != dynamic && N <= max_forward_derivatives);

/// How many derivatives each forward pass carries for N parameters.
template <int N>
inline constexpr int derivatives_per_pass = fits_one_pass<N> ? N : derivatives_per_chunk;

/// How many derivatives a number of type T carries.
template <class T>
inline constexpr int derivative_count = 0;
template <class V, int Count>
inline constexpr int derivative_count<Forward<V, Count>> = Count;

/// Copies p into a vector of plain numbers, or of dual numbers whose derivatives are zero.
template <class Parameters, class Scalar>
CheckedParameters<Parameters> copy_parameters(const Scalar* p, Index size) {
  CheckedParameters<Parameters> result;
  result.allocate(size);
  for (Index j = 0; j < size; ++j) result[j] = static_cast<typename Parameters::Scalar>(p[j]);
  return result;
}

/// Sets `parameters` to the values p, as the variables of a tape for reverse-mode differentiation.
template <class Parameters, class Scalar, class Recording>
void seed_on_tape(Parameters& parameters, const Scalar* p, Recording& tape) {
  for (Index j = 0; j < parameters.size(); ++j) parameters[j] = {p[j], tape.variable(j)};
}

RESIDUA_BEGIN_INLINE

/// A T with this value, whose derivative number `slot` is 1. It is a constant if T has no such derivative.
template <class T, class Value>
T seeded_variable(const Value& value, [[maybe_unused]] Index slot) {
  if constexpr (Arithmetic<T>) return static_cast<T>(value);
  else return {value, decltype(T::slopes)::unit(slot)};
}

/// Sets entry j of an Eigen vector to `value_of(j)`, seeded for a pass that differentiates by entries `first` and on.
template <class Variables, class ValueOf>
void seed_variables(Variables& variables, Index first, ValueOf value_of) {
  constexpr int size = Variables::SizeAtCompileTime;
  const auto seed = [&](Index j) {
    variables[j] = seeded_variable<typename Variables::Scalar>(value_of(j), j - first);
  };
  if constexpr (fits_one_pass<size>) {
    // This is not a loop, because GCC unrolls one too late to see which derivatives of a pose are zero.
    [&]<int... J>(std::integer_sequence<int, J...>) { (seed(J), ...); }(std::make_integer_sequence<int, size>());
  } else {
    for (Index j = 0; j < variables.size(); ++j) seed(j);
  }
}

/// Seeds the parameters at the values p, which are plain numbers, or lanes if each lane has parameters of its own.
template <class Parameters, class Value>
void seed_parameters(Parameters& parameters, const Value* p, Index first = 0) {
  seed_variables(parameters, first, [p](Index j) { return p[j]; });
}

/// Seeds a step of zero from a point on a manifold, so that the derivatives are those by the entries of the step.
template <class Step>
void seed_zero_step(Step& step, Index first) {
  seed_variables(step, first, [](Index) { return 0; });
}

/// Stores a result in a row of [J | f] that begins at `row`, and whose columns are `stride` apart. A result on lanes
/// fills a register of rows. J has `size` columns, and the result's derivatives belong to those from `first` on.
///
/// The value is stored last, so a stride of 0 leaves only the value.
template <class T, class Scalar>
void store_row(const T& result, Scalar* row, [[maybe_unused]] Index stride, [[maybe_unused]] Index first = 0,
               [[maybe_unused]] Index size = derivative_count<T>) {
  if constexpr (Arithmetic<T>) {
    *row = static_cast<Scalar>(result);
  } else {
    RESIDUA_UNROLL
    for (int j = 0; j < derivative_count<T>; ++j) {
      if (first + j < size) result.slopes[j].store(row + (first + j) * stride);
    }
    result.value.store(row + size * stride);
  }
}

/// Stores each of the `Count` residuals in a result as `store_row` does, in rows that begin `residual_stride` apart.
/// If the evaluation failed, their values are NaN.
template <class T, int Count, class Result, class Scalar>
void store_residuals(const Result& result, Scalar* row, Index residual_stride, Index stride, Index first = 0,
                     Index size = derivative_count<T>) {
  const auto* residuals = value_or_null(result);
  if (is_optional<Result> && residuals == nullptr) {
    for (int c = 0; c < Count; ++c) store_row(T(not_a_number<Scalar>), row + c * residual_stride, stride, first, size);
    return;
  }
  RESIDUA_UNROLL
  for (int c = 0; c < Count; ++c) {
    store_row(static_cast<T>(entry_of(*residuals, c)), row + c * residual_stride, stride, first, size);
  }
}

RESIDUA_END_INLINE

}  // namespace residua::detail
