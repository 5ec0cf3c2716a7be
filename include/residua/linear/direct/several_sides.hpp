#pragma once

// Solves for several right-hand sides with one factorisation of A.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "residua/linear/direct/normal_equations.hpp"

namespace residua::detail {

/// Forms A'r and r'r for every column r of the weighted residuals R = A X - B, in one pass over the data.
template <class Scalar>
class SideProducts {
 public:
  /// `sides` are the columns of B.
  SideProducts(RowStream<Scalar>& stream, const std::vector<Series>& sides)
      : stream_(stream),
        sides_(sides),
        padded_size_((stream.size + tile_height - 1) / tile_height * tile_height),
        rows_(block_rows, padded_size_ + tile_width),
        partial_(padded_size_ + 1, padded_size_ + std::ssize(sides) + tile_width - 1),
        total_(partial_.rows, partial_.columns) {}

  /// A'r for side k.
  [[nodiscard]] const Scalar* gradient(Index k) const { return total_.column(padded_size_ + k); }
  /// r'r for side k.
  [[nodiscard]] Scalar squares(Index k) const { return total_(padded_size_, padded_size_ + k); }

  /// Makes the pass, with X = `points`.
  void sum_at(Block<Scalar> points) {
    const Vector<Scalar> origin = Vector<Scalar>::Zero(stream_.size);
    rows_.fill(0);
    partial_.fill(0);
    total_.fill(0);
    Index pieces = 0;
    stream_.each_block(origin.data(), true, [&](const auto& block) {
      const Block<Scalar> rows = rows_.middle_rows(0, block.rows.rows);
      for (Index j = 0; j < stream_.size; ++j) std::copy_n(block.rows.column(j), rows.rows, rows.column(j));
      for (Index k = 0; k < points.columns; k += tile_width) {
        for (Index side = k; side < std::min(k + tile_width, points.columns); ++side) {
          const Block<Scalar> column = rows.middle_columns(padded_size_ + side - k, 1);
          write_residuals(block.first, block.factors, points.column(side), side, column);
        }
        add_gradients(rows, k);
      }
      const bool is_last = block.first + rows.rows == stream_.source.rows;
      if (++pieces % pieces_per_partial_sum == 0 || is_last) {
        add_entries<Scalar>(partial_, total_);
        partial_.fill(0);
      }
      return true;
    });
  }

 private:
  /// Summing this many blocks apart before they join the total keeps rounding low on long data.
  static constexpr Index pieces_per_partial_sum = 16;

  /// Writes the residuals of one side at x to `column`, for the rows from `first` on, and adds up their squares.
  /// `weights` is null where there are none.
  void write_residuals(Index first, const Scalar* weights, const Scalar* x, Index side, Block<Scalar> column) {
    const Scalar* values = sides_[static_cast<std::size_t>(side)].read(first, column.rows, column.data);
    for (Index i = 0; i < column.rows; ++i) column.data[i] = -values[i];
    if (weights != nullptr) scale_rows(column, weights);
    for (Index j = 0; j < stream_.size; ++j) {
      if (x[j] != 0) add_multiple(x[j], rows_.column(j), column.data, column.rows);
    }
    partial_(padded_size_, padded_size_ + side) += dot(column.data, column.data, column.rows);
  }

  /// Adds A'r for the sides whose residuals are in `rows`, of which the first is `first_side`.
  void add_gradients(Block<Scalar> rows, Index first_side) {
    clear_padding(rows);
    const Block<Scalar> sums = partial_.middle_columns(first_side, padded_size_ + tile_width);
    for (Index top = 0; top < padded_size_; top += tile_height) {
      add_tile<NativeLanes<Scalar>, tile_height, tile_width, false>(rows, top, padded_size_, sums);
    }
  }

  RowStream<Scalar>& stream_;
  const std::vector<Series>& sides_;
  Index padded_size_;          ///< the number of columns of A, rounded up to whole tiles
  Buffer<Scalar, 1> rows_;     ///< a block of A, padded with columns of zeros, and then one tile's columns of R
  Buffer<Scalar, 1> partial_;  ///< the sums over the last few blocks, laid out as `total_` is
  Buffer<Scalar, 1> total_;    ///< column padded_size_ + k holds A'r and then r'r for side k
};

/// Fills in the fit of each side that one factorisation of A can serve, and leaves the others empty.
///
/// The first pass takes a step from the origin. A side whose step is not accurate gets a second pass around its
/// result, and iterative refinement if that is still not enough.
template <class Scalar, int N>
void solve_several_sides(Source<Scalar>& source, const std::vector<Series>& sides, const Settings<Scalar>& settings,
                         const Vector<Scalar, N>& start, std::vector<std::optional<Fit<Scalar, N>>>& fits) {
  LinearProblem<Scalar, N> shared(source, sides.data(), settings, start);
  if (shared.fault || shared.is_large_and_underdetermined()) return;
  NormalEquationsSolver<Scalar, N> solver(shared);
  if (!solver.factor() || !solver.serves_other_sides()) return;
  SideProducts<Scalar> sums(shared.stream, sides);
  const Buffer<Scalar, 1> points(start.size(), std::ssize(sides));
  points.fill(0);
  // A step from a QR factor is always refined, so a second pass would gain nothing there.
  for (bool is_last_pass = solver.has_qr_factor(), is_done = false; !is_done; is_last_pass = true) {
    sums.sum_at(points);
    is_done = true;
    for (Index k = 0; k < points.columns; ++k) {
      auto& fit = fits[static_cast<std::size_t>(k)];
      if (fit || !in_safe_range(sums.squares(k))) continue;
      Vector<Scalar, N> x = Vector<Scalar, N>::Map(points.column(k), start.size());
      const std::optional<Scalar> squares = solver.step_for_other_side(sums.gradient(k), sums.squares(k), x);
      std::copy_n(x.data(), x.size(), points.column(k));
      if (!squares && !is_last_pass) {
        is_done = false;
        continue;
      }
      LinearProblem<Scalar, N> problem(source, sides.data() + k, settings, start);
      problem.x = x;
      if (!problem.fault) fit = solver.fit_for_other_side(problem, squares);
    }
  }
}

}  // namespace residua::detail
