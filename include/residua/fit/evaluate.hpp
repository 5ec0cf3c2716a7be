#pragma once

// Evaluates a curve's model outside a fit, as for a plot.

#include <array>
#include <cstddef>

#include "residua/fit/curve_fit.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// A single x: a number, or a fixed-size row vector of several predictors.
template <class X>
concept OnePoint = Arithmetic<X> || (EigenNumbers<X> && X::RowsAtCompileTime == 1 && X::ColsAtCompileTime > 1);

/// Returns a single x as a list of one observation.
template <OnePoint X>
auto list_of(const X& x) {
  if constexpr (Arithmetic<X>) return std::array{x};
  else return std::array{x.eval()};
}

}  // namespace detail

/// Returns `model(x, p)`: a number for a single x, or an Eigen vector for a list of x as curve_fit takes it. A single x
/// of several predictors is a fixed-size row vector, such as `x.row(i)`.
///
/// The values have the scalar type of p. They are NaN if p has the wrong length for the model.
template <class Model, class X, Numbers Parameters>
[[nodiscard]] auto evaluate(Model&& model, const X& x, const Parameters& p) {
  using Scalar = detail::ScalarOf<Parameters>;
  constexpr int size = detail::static_size<Parameters>();
  if constexpr (detail::OnePoint<X>) {
    return Scalar(evaluate(model, detail::list_of(x), p)[0]);
  } else if constexpr (detail::is_curve<X, std::remove_reference_t<Model>, Scalar, size>()) {
    const auto data = detail::predictors_of(x);
    const Vector<Scalar, size> parameters = detail::to_vector<Scalar>(p);
    using Curve = detail::Curve<std::remove_reference_t<Model>, std::remove_const_t<decltype(data)>, Scalar, size>;
    // The model writes whole registers, so the vector is padded until it has run.
    Vector<Scalar> values = Vector<Scalar>::Constant(detail::padded(data.size()), detail::not_a_number<Scalar>);
    const Cause wrong_length = detail::check_parameter_count<typename Curve::Traits::Plain>(parameters.size());
    if (!wrong_length) {
      Curve(model, data, parameters.size())
          .template run<typename Curve::Traits::Values>(parameters.data(), 0, {values.data(), data.size(), 1, 0});
    }
    values.conservativeResize(data.size());
    return values;
  }
}

/// The same for braced parameters such as {1, 0.5}.
template <class Model, class X, std::size_t Size>
[[nodiscard]] auto evaluate(Model&& model, const X& x, const double (&p)[Size]) {
  return evaluate(model, x, detail::to_vector<double>(p));
}

}  // namespace residua::RESIDUA_TARGET
