#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "residua/linear/linear_fit.hpp"

namespace residua::RESIDUA_TARGET {

/// The fits of several right-hand sides.
template <std::floating_point Scalar, int N = dynamic>
struct LinearFits {
  detail::ColumnMatrix<Scalar, N, dynamic> parameters;  ///< a column for each
  std::vector<Fit<Scalar, N>> fits;

  [[nodiscard]] Index size() const { return std::ssize(fits); }
  const Fit<Scalar, N>& operator[](Index k) const { return fits[static_cast<std::size_t>(k)]; }
  [[nodiscard]] bool converged(Index k) const { return (*this)[k].converged(); }
  [[nodiscard]] bool converged() const { return std::ranges::all_of(fits, &Summary::converged); }
};

/// Prints the report of each.
template <class Scalar, int N>
std::ostream& operator<<(std::ostream& out, const LinearFits<Scalar, N>& fits) {
  for (Index k = 0; k < fits.size(); ++k) out << "column " + std::to_string(k) + ": " << fits[k];
  return out;
}

namespace detail {

/// A'R and the squares of each column of R, for R = A X - B with the stream's weights, in one pass.
template <class Scalar>
class CrossProducts {
 public:
  CrossProducts(RowStream<Scalar>& stream, const std::vector<Series>& sides)
      : stream_(stream),
        sides_(sides),
        left_((stream.size + 3) / 4 * 4),
        rows_(block_rows, left_ + 3),
        part_(left_ + 1, left_ + std::ssize(sides) + 2),
        total_(part_.rows, part_.columns) {}

  [[nodiscard]] const Scalar* gradient(Index k) const { return total_.column(left_ + k); }
  [[nodiscard]] Scalar squares(Index k) const { return total_(left_, left_ + k); }

  void sum_at(Block<Scalar> points) {
    const Vector<Scalar> origin = Vector<Scalar>::Zero(stream_.size);
    for (const Block<Scalar>& block : {Block<Scalar>(rows_), Block<Scalar>(part_), Block<Scalar>(total_)})
      block.fill(0);
    Index pieces = 0;
    stream_.each_block(origin.data(), true, [&](const auto& block) {
      const Block<Scalar> rows = rows_.middle_rows(0, block.rows.rows);
      for (Index j = 0; j < stream_.size; ++j) std::copy_n(block.rows.column(j), rows.rows, rows.column(j));
      for (Index k = 0; k < points.columns; k += 3) {
        for (Index side = k; side < std::min(k + 3, points.columns); ++side) {
          write_residuals(block.first, block.factors, points.column(side), side,
                          rows.middle_columns(left_ + side - k, 1));
        }
        add_three(rows, k);
      }
      if (++pieces % 16 == 0 || block.first + rows.rows == stream_.source.rows) {
        add_entries<Scalar>(part_, total_);
        part_.fill(0);
      }
      return true;
    });
  }

 private:
  void write_residuals(Index first, const Scalar* factors, const Scalar* x, Index side, Block<Scalar> column) {
    const Scalar* values = sides_[static_cast<std::size_t>(side)].read(first, column.rows, column.data);
    for (Index i = 0; i < column.rows; ++i) column.data[i] = -values[i];
    if (factors != nullptr) scale_rows(column, factors);
    for (Index j = 0; j < stream_.size; ++j) {
      if (x[j] != 0) add_multiple(x[j], rows_.column(j), column.data, column.rows);
    }
    part_(left_, left_ + side) += dot(column.data, column.data, column.rows);
  }

  void add_three(Block<Scalar> rows, Index first_side) {
    clear_padding(rows);
    for (Index top = 0; top < left_; top += 4) {
      add_tile<NativeLanes<Scalar>, 4, 3, false>(rows, top, left_, part_.middle_columns(first_side, left_ + 3));
    }
  }

  RowStream<Scalar>& stream_;
  const std::vector<Series>& sides_;
  Index left_;              ///< the columns of A, and zeros up to a multiple of four
  Buffer<Scalar, 1> rows_;  ///< those, then three columns of R
  Buffer<Scalar, 1> part_;  ///< the sums of a few blocks, which keeps rounding low on long data
  Buffer<Scalar, 1> total_;
};

/// Solves for those sides that one factorisation can serve. A second pass follows where the first one's sums cancel.
template <class Scalar, int N>
void solve_together(Source<Scalar>& source, const std::vector<Series>& sides, const Settings<Scalar>& settings,
                    const Vector<Scalar, N>& start, std::vector<std::optional<Fit<Scalar, N>>>& fits) {
  LinearProblem<Scalar, N> shared(source, sides.data(), settings, start);
  if (shared.fault || shared.is_underdetermined()) return;
  NormalEquationsSolver<Scalar, N> solver(shared);
  if (!solver.factor() || !solver.suits_other_sides()) return;
  CrossProducts<Scalar> sums(shared.stream, sides);
  const Buffer<Scalar, 1> points(start.size(), std::ssize(sides));
  points.fill(0);
  for (bool is_last = !solver.is_normal(), is_done = false; !is_done; is_last = true) {
    sums.sum_at(points);
    is_done = true;
    for (Index k = 0; k < points.columns; ++k) {
      auto& fit = fits[static_cast<std::size_t>(k)];
      if (fit || !in_safe_range(sums.squares(k))) continue;
      Vector<Scalar, N> x = Vector<Scalar, N>::Map(points.column(k), start.size());
      const std::optional<Scalar> squares = solver.step_for(sums.gradient(k), sums.squares(k), x);
      std::copy_n(x.data(), x.size(), points.column(k));
      if (!squares && !is_last) {
        is_done = false;
        continue;
      }
      LinearProblem<Scalar, N> problem(source, sides.data() + k, settings, start);
      problem.x = x;
      if (!problem.fault) fit = solver.fit_for(problem, squares);
    }
  }
}

}  // namespace detail

/// linear_fit for each column of B, with one factorisation of A. A column that is refused leaves the others alone.
///
/// With bounds, a loss, Poisson, OmitMissing or correlated noise, the columns are fitted one by one.
template <DesignMatrix Matrix, EigenNumbers Sides, class... Options>
requires(!Numbers<Sides>) [[nodiscard]] auto linear_fit(const Matrix& a, const Sides& b, const Options&... options) {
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
    if constexpr (!detail::needs_loop<Options...> && !detail::has_box<Options...>) {
      const detail::Settings<Scalar> settings(options...);
      const bool shares_rows = !settings.omit_missing && settings.noise.kind != NoiseKind::correlated;
      if (shares_rows && sides.size() > 1) detail::solve_together(source, sides, settings, start, solved);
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
