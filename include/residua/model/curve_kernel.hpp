#pragma once

// The loop that runs a curve's model, a register of observations at a time.
//
// An *evaluator* is built from the model and p. It has a lane type V, and `evaluate(x, to, stride)` writes a register
// of each of its outputs, `stride` apart, with the model's value last. One that puts some of that off has `finish()`.

#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "residua/core/block.hpp"
#include "residua/core/function_ref.hpp"
#include "residua/diff/tape.hpp"
#include "residua/model/callable.hpp"
#include "residua/model/predictors.hpp"

namespace residua::detail {

/// The model's argument from a register per predictor. T is a dual number, or a plain one where V has one lane.
template <class T, class Data, class V>
auto make_point(const std::array<V, Data::count>& x) {
  return Data::template point<T>([&](std::size_t k) {
    if constexpr (Arithmetic<T>) return static_cast<T>(x[k].values);
    else return T::constant(x[k]);
  });
}

/// What a model returned, as a T.
template <class T, class Result>
T as_number(const Result& result) {
  if constexpr (is_optional<Result>) return result ? as_number<T>(*result) : T(not_a_number<float>);
  else if constexpr (std::convertible_to<Result, T>) return static_cast<T>(result);
  else
    static_assert(never<Result>,
                  "A curve's model returns one number: write [](auto x, const auto& p) { return ...; }.");
}

template <class V, class T>
V lanes_in(const T& number) {
  if constexpr (Arithmetic<T>) return number;
  else return number.value;
}

/// The value and N derivatives in one forward pass.
template <class Model, class Data, class Lane, bool PlainX, int N>
class ForwardEvaluator {
 public:
  using V = Lane;
  using T = Forward<V, N>;

  /// p holds numbers, or lanes where each lane has parameters of its own.
  ForwardEvaluator(Model& model, const auto* p, Index /*size*/) : model_(model) {
    RESIDUA_UNROLL
    for (int j = 0; j < N; ++j) p_[j] = {p[j], Partials<V, N>::unit(j)};
  }

  /// Returns whether the arithmetic on zeros has been folded away.
  RESIDUA_CALLS_MODEL bool evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    const T result =
        as_number<T>(model_(as_argument(make_point<std::conditional_t<PlainX, typename V::Scalar, T>, Data>(x)), p_));
    RESIDUA_UNROLL
    for (int j = 0; j < N; ++j) result.slopes[j].store(to + j * stride);
    result.value.store(to + N * stride);
    return result.slopes.is_folded();
  }

 private:
  Model& model_;
  CheckedVector<T, N> p_;
};

/// The value, and any number of derivatives from a tape.
template <class Model, class Data, class Lane, bool PlainX, int N>
class ReverseEvaluator {
 public:
  using V = Lane;
  using Recording = Tape<V, std::max<int>(512 / sizeof(V), 1)>;
  using T = Dual<V, typename Recording::Partials>;

  ReverseEvaluator(Model& model, const typename V::Scalar* p, Index size) : model_(model), tape_(size) {
    p_.allocate(size);
    for (Index j = 0; j < size; ++j) p_[j] = {p[j], tape_.variable(j)};
  }

  RESIDUA_CALLS_MODEL void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) {
    using X = std::conditional_t<PlainX, typename V::Scalar, T>;
    const T result = as_number<T>(model_(as_argument(make_point<X, Data>(x)), std::as_const(p_)));
    result.value.store(to + p_.size() * stride);
    tape_.close(result.slopes, to, stride);
  }

  void finish() { tape_.flush(); }

 private:
  Model& model_;
  Recording tape_;
  CheckedVector<T, N> p_;
};

/// The value alone or, with `OfJacobian`, what the model's own `jacobian` returns. X and the entries of Parameters are
/// each plain numbers or constant dual numbers.
template <class Model, class Data, class Lane, class X, class Parameters, bool OfJacobian>
class ValueEvaluator {
 public:
  using V = Lane;
  using T = typename Parameters::Scalar;

  ValueEvaluator(Model& model, const typename V::Scalar* p, Index size)
      : model_(model), p_(copy_parameters<Parameters>(p, size)) {}

  RESIDUA_CALLS_MODEL void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    if constexpr (OfJacobian) {
      const auto result = model_.jacobian(as_argument(make_point<X, Data>(x)), p_);
      const auto& row = *unless_failed(result);
      for (Index j = 0; j < std::min(p_.size(), length_of(row)); ++j)
        lanes_in<V>(entry_of(row, j)).store(to + j * stride);
    } else {
      lanes_in<V>(as_number<T>(model_(as_argument(make_point<X, Data>(x)), p_))).store(to);
    }
  }

  [[nodiscard]] Index jacobian_length(const std::array<V, Data::count>& x) const {
    const ParameterWatch ignored;  // the first pass over the rows meets the same reads, and reports them
    return length_of(model_.jacobian(as_argument(make_point<X, Data>(x)), p_));
  }

 private:
  Model& model_;
  CheckedParameters<Parameters> p_;
};

/// The rows of a block whose lanes took another lane's branch.
struct DivergentLanes {
  std::array<std::uint16_t, block_rows> rows;
  Index count = 0;
  bool is_folded = false;  ///< as a ForwardEvaluator reports it

  RESIDUA_OUTLINE void note(Index first, Index end) {
    for (unsigned lanes = std::exchange(stray_lanes, 0); lanes != 0; lanes &= lanes - 1) {
      const Index row = first + std::countr_zero(lanes);
      if (row < end) rows.data()[count++] = static_cast<std::uint16_t>(row);
    }
  }
};

/// The evaluator is built here, so that the optimiser sees which derivatives are zero and what depends on p alone.
template <class Evaluator, class Model, class Scalar, std::size_t Count>
RESIDUA_KERNEL void run_kernel(Model& model, const Scalar* p, Index size, std::array<const Scalar*, Count> x,
                               const Block<Scalar>& block, DivergentLanes& strays) {
  using V = typename Evaluator::V;
  const Block<Scalar> out{block.data, block.rows, block.columns, block.stride};  // which no store can change
  const ScopedValue own_strays(stray_lanes, 0U);  // the caller may be another model, with stray lanes of its own
  const ParameterWatch watch;
  Evaluator evaluator(model, p, size);
  for (Index i = 0; i < out.rows; i += V::width) {
    std::array<V, Count> lanes;
    RESIDUA_UNROLL
    for (std::size_t k = 0; k < Count; ++k) lanes[k] = V::load(x[k] + i, out.rows - i);
    constexpr bool reports = !std::is_void_v<decltype(evaluator.evaluate(lanes, out.data, 0))>;
    if constexpr (reports) strays.is_folded = evaluator.evaluate(lanes, out.data + i, out.stride);
    else evaluator.evaluate(lanes, out.data + i, out.stride);
    if (V::width > 1 && stray_lanes != 0) [[unlikely]]
      strays.note(i, out.rows);
  }
  if constexpr (requires { evaluator.finish(); }) evaluator.finish();
  watch.mark(out);
}

/// Gathers the strays side by side and runs them again. Lane 0 is always right, so each round leaves fewer.
template <class Scalar, std::size_t Count, class Run>
RESIDUA_OUTLINE void settle_strays(DivergentLanes& strays, std::array<const Scalar*, Count> x, Block<Scalar> out,
                                   Run run) {
  constexpr Index most = 64;
  const Buffer<Scalar, most*(stack_parameters + 1)> results(most, out.columns);
  Scalar gathered[Count][most];
  std::array<const Scalar*, Count> columns;
  while (strays.count > 0) {
    const Index count = std::min(most, strays.count);
    strays.count -= count;
    std::uint16_t* rows = strays.rows.data() + strays.count;
    for (std::size_t k = 0; k < Count; ++k) {
      for (Index i = 0; i < count; ++i) gathered[k][i] = x[k][rows[i]];
      columns[k] = gathered[k];
    }
    DivergentLanes again;
    run(columns, results.middle_rows(0, count), again);
    for (Index j = 0; j < out.columns; ++j) {
      for (Index i = 0; i < count; ++i) out(rows[i], j) = results(i, j);
    }
    for (Index i = 0; i < again.count; ++i) rows[i] = rows[again.rows.data()[i]];
    strays.count += again.count;
  }
}

/// Fills a padded block of at most `block_rows` rows with the evaluator's outputs, each right for its own branches.
template <class Evaluator, class Model, class Scalar, std::size_t Count>
void run_lanes(Model& model, const Scalar* p, Index size, std::array<const Scalar*, Count> x,
               const Block<Scalar>& out) {
  const auto run = [&](std::array<const Scalar*, Count> points, const Block<Scalar>& to, DivergentLanes& strays) {
    run_kernel<Evaluator>(model, p, size, points, to, strays);
  };
  DivergentLanes strays;
  run(x, out, strays);
  if constexpr (Evaluator::V::width > 1) {
    using Run = FunctionRef<void(std::array<const Scalar*, Count>, const Block<Scalar>&, DivergentLanes&)>;
    if (strays.count > 0) settle_strays(strays, x, out, Run(run));
  }
}

}  // namespace residua::detail
