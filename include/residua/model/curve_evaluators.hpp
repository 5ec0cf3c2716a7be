#pragma once

// The evaluators of a curve's model(x, p), for the loop in lane_loop.hpp. `Data` is the type of the Predictors.
// `PlainX` says that the model takes x as plain numbers, in which case there is one lane.

#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "residua/diff/tape.hpp"
#include "residua/model/callable.hpp"
#include "residua/model/predictors.hpp"
#include "residua/model/seed_and_store.hpp"

namespace residua::detail {

/// Writes the N derivatives and then the value, from one pass of forward-mode dual numbers.
template <class Model, class Data, class Lane, bool PlainX, int N>
class ForwardEvaluator {
 public:
  using V = Lane;
  using T = Forward<V, N>;

  /// p holds plain numbers or, in a batch, lanes with the parameters of each curve.
  ForwardEvaluator(Model& model, const auto* p, Index /*size*/) : model_(model) { seed_parameters(p_, p); }

  /// Returns whether the compiler has folded away the arithmetic on zero derivatives. If not, a trace may be faster.
  RESIDUA_CALLS_MODEL bool evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    using X = std::conditional_t<PlainX, typename V::Scalar, T>;
    const T result = as_number<T>(model_(as_const_lvalue(make_point<X, Data>(x)), p_));
    store_row(result, to, stride);
    return result.slopes.is_folded();
  }

 private:
  Model& model_;
  CheckedVector<T, N> p_;
};

/// Writes any number of derivatives and then the value, by reverse-mode differentiation on a tape.
template <class Model, class Data, class Lane, bool PlainX, int N>
class ReverseEvaluator {
  /// The tape sweeps back over this many bytes of lanes at once. With far fewer, the time goes into following its
  /// nodes. With far more, the tape no longer fits the first-level cache.
  static constexpr std::size_t sweep_bytes = 512;

 public:
  using V = Lane;
  using Recording = Tape<V, std::max<int>(sweep_bytes / sizeof(V), 1)>;
  using T = Dual<V, typename Recording::Partials>;

  ReverseEvaluator(Model& model, const typename V::Scalar* p, Index size) : model_(model), tape_(size) {
    p_.allocate(size);
    seed_on_tape(p_, p, tape_);
  }

  /// The derivatives may not be written until `finish`.
  RESIDUA_CALLS_MODEL void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) {
    using X = std::conditional_t<PlainX, typename V::Scalar, T>;
    const T result = as_number<T>(model_(as_const_lvalue(make_point<X, Data>(x)), std::as_const(p_)));
    result.value.store(to + p_.size() * stride);
    tape_.close(result.slopes, to, stride);
  }

  void finish() { tape_.flush(); }

 private:
  Model& model_;
  Recording tape_;
  CheckedVector<T, N> p_;
};

/// Writes the value alone. X and the entries of Parameters are plain numbers, or dual numbers without derivatives.
template <class Model, class Data, class Lane, class X, class Parameters>
class ValueEvaluator {
 public:
  using V = Lane;
  using T = typename Parameters::Scalar;

  ValueEvaluator(Model& model, const typename V::Scalar* p, Index size)
      : model_(model), p_(copy_parameters<Parameters>(p, size)) {}

  RESIDUA_CALLS_MODEL void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    store_row(as_number<T>(model_(as_const_lvalue(make_point<X, Data>(x)), p_)), to, stride);
  }

 private:
  Model& model_;
  CheckedParameters<Parameters> p_;
};

/// Writes the derivatives that the model's own `jacobian(x, p)` returns, or NaN where that fails. X and Parameters are
/// as for a ValueEvaluator.
template <class Model, class Data, class Lane, class X, class Parameters>
class JacobianEvaluator {
 public:
  using V = Lane;

  JacobianEvaluator(Model& model, const typename V::Scalar* p, Index size)
      : model_(model), p_(copy_parameters<Parameters>(p, size)) {}

  RESIDUA_CALLS_MODEL void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    const auto result = model_.jacobian(as_const_lvalue(make_point<X, Data>(x)), p_);
    if (const auto* row = value_or_null(result)) {
      const Index count = std::min(p_.size(), length_of(*row));
      for (Index j = 0; j < count; ++j) lanes_of_value(entry_of(*row, j)).store(to + j * stride);
    } else {
      for (Index j = 0; j < p_.size(); ++j) V(not_a_number<typename V::Scalar>).store(to + j * stride);
    }
  }

  /// How many derivatives the model returns at x. A failed evaluation counts as the right number.
  [[nodiscard]] Index length_at(const std::array<V, Data::count>& x) const {
    const ParameterWatch ignored;  // A read outside p is reported by the first pass over the rows, which repeats it.
    const auto result = model_.jacobian(as_const_lvalue(make_point<X, Data>(x)), p_);
    const auto* row = value_or_null(result);
    return row != nullptr ? length_of(*row) : p_.size();
  }

 private:
  /// Even a generic `jacobian` may return plain numbers, which then hold for every lane.
  template <class T>
  static V lanes_of_value(const T& number) {
    if constexpr (Arithmetic<T>) return number;
    else return number.value;
  }

  Model& model_;
  CheckedParameters<Parameters> p_;
};

}  // namespace residua::detail
