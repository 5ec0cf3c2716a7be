#pragma once

#include <cstddef>
#include <memory>
#include <numeric>

#include "residua/joint/joint_source.hpp"

namespace residua::RESIDUA_TARGET {

/// Fits a model that returns a complex number to complex y, and returns a Fit. The parameters and x are real. The real
/// and the imaginary part of each y are two observations, and a Sigma or a weight holds for both. The options are those
/// of a real curve_fit, except Poisson.
template <class Model, class X, ComplexNumbers Y, Numbers Start, class... Options>
[[nodiscard]] auto curve_fit(Model&& model, const X& x, const Y& y, const Start& start, const Options&... options) {
  static_assert((!std::same_as<Options, Poisson> && ...), "Poisson needs counts, which are not complex.");
  using Scalar = detail::ScalarOf<Start>;
  const auto p = detail::to_vector<Scalar>(start);
  const detail::Settings<Scalar> settings(options...);
  // The fit is that of a single data set. Its pointer to the model owns nothing, so the model is not copied.
  const std::shared_ptr<std::remove_reference_t<Model>> viewed(std::shared_ptr<void>(), &model);
  // A noise matrix has a row for each part of each y, so it stays with the fit and does not go to the set.
  const bool is_per_point = settings.noise.kind != NoiseKind::correlated;
  auto set = detail::DataSet<Scalar>::template of<detail::static_size<Start>()>(
      viewed, x, y, is_per_point ? settings.noise : detail::Noise<Scalar>());
  set.columns.resize(static_cast<std::size_t>(p.size()));
  std::iota(set.columns.begin(), set.columns.end(), 0);
  return detail::JointSource<Scalar>({&set, 1}, settings).fit(p, options...);
}

/// The same from a braced start.
template <class Model, class X, ComplexNumbers Y, std::size_t Size, class... Options>
[[nodiscard]] auto curve_fit(Model&& model, const X& x, const Y& y, const double (&start)[Size],
                             const Options&... options) {
  return curve_fit(model, x, y, detail::to_vector<double>(start), options...);
}

}  // namespace residua::RESIDUA_TARGET
