#pragma once

// linear_fit for several right-hand sides at once.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "residua/linear/direct/several_sides.hpp"
#include "residua/linear/linear_fit.hpp"

namespace residua::RESIDUA_TARGET {

/// The result of linear_fit(A, B): a fit for each column of B.
template <std::floating_point Scalar, int N = dynamic>
struct LinearFits {
  detail::ColumnMatrix<Scalar, N, dynamic> parameters;  ///< column k is the solution for column k of B
  std::vector<Fit<Scalar, N>> fits;                     ///< the whole fit of each column

  /// The number of columns of B.
  [[nodiscard]] Index size() const { return std::ssize(fits); }
  /// The fit of column k.
  const Fit<Scalar, N>& operator[](Index k) const { return fits[static_cast<std::size_t>(k)]; }
  /// Whether the fit of column k converged.
  [[nodiscard]] bool converged(Index k) const { return (*this)[k].converged(); }
  /// Whether the fits of all columns converged.
  [[nodiscard]] bool converged() const { return std::ranges::all_of(fits, &Summary::converged); }
};

/// Prints the report of each column's fit.
template <std::floating_point Scalar, int N>
std::ostream& operator<<(std::ostream& out, const LinearFits<Scalar, N>& fits) {
  for (Index k = 0; k < fits.size(); ++k) out << "column " + std::to_string(k) + ": " << fits[k];
  return out;
}

/// Runs linear_fit for each column of B with one factorisation of A, and returns their LinearFits. A column that is
/// refused does not affect the others.
///
/// With bounds, a loss, Poisson, OmitMissing or correlated noise, the columns are fitted one by one.
template <DesignMatrix Matrix, EigenNumbers Sides, class... Options>
  requires(!Numbers<Sides>)
[[nodiscard]] auto linear_fit(const Matrix& a, const Sides& b, const Options&... options) {
  using Scalar = detail::ScalarFor<Matrix, Sides>;
  constexpr int size = Matrix::ColsAtCompileTime;
  const auto& stored = detail::in_memory(b);
  std::vector<detail::Series> sides;
  for (Index k = 0; k < b.cols(); ++k) {
    const auto column = stored.col(k);
    sides.emplace_back(column);
  }
  return detail::with_matrix<Scalar>(a, Vector<Scalar>(), [&](auto& source, const auto& /*y*/, const auto& start) {
    std::vector<std::optional<Fit<Scalar, size>>> solved(sides.size());
    if constexpr (!detail::needs_iteration<Options...> && !detail::has_bounds_or_fixed<Options...>) {
      const detail::Settings<Scalar> settings(options...);
      const bool shares_weighted_rows = !settings.omit_missing && settings.noise.kind != NoiseKind::correlated;
      if (shares_weighted_rows && sides.size() > 1) detail::solve_several_sides(source, sides, settings, start, solved);
    }
    LinearFits<Scalar, size> result;
    result.parameters.resize(start.size(), b.cols());
    result.fits.reserve(sides.size());
    for (std::size_t k = 0; k < sides.size(); ++k) {
      result.fits.push_back(solved[k] ? *std::move(solved[k]) : solve_linear(source, sides[k], start, options...));
      result.parameters.col(static_cast<Index>(k)) = result.fits.back().parameters;
    }
    return result;
  });
}

}  // namespace residua::RESIDUA_TARGET
