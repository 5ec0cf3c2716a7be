#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "residua/model/matrix_source.hpp"
#include "residua/streams/running_qr.hpp"
#include "residua/streams/stream_rows.hpp"
#include "residua/streams/triangle_fit.hpp"

namespace residua::RESIDUA_TARGET {

/// A linear fit to rows that arrive one by one or in blocks, in memory that does not grow with their number.
///
/// It keeps the triangular factor of [A b] and never forms A'A, so it is as accurate as a QR factorisation of all the
/// rows at once. To work in parallel, give each thread its own accumulator and merge them at the end.
template <std::floating_point Scalar = double, int N = dynamic>
class LinearAccumulator {
  using Real = detail::StreamScalar<Scalar>;

 public:
  /// An empty accumulator for the N parameters of its type.
  LinearAccumulator()
    requires(N != dynamic)
      : LinearAccumulator(N) {}

  /// An empty accumulator for `size` parameters. If that is below 1 or differs from a fixed N, it refuses every call.
  explicit LinearAccumulator(Index size)
      : fault_(detail::size_fault(size, N)), size_(detail::allocated_size(size, N)), totals_(size_) {
    pending_.setZero(stride, size_ + 3);
  }

  /// The number of parameters.
  [[nodiscard]] Index size() const { return size_; }
  /// The number of rows so far, not counting dropped ones.
  [[nodiscard]] Index observations() const { return totals_.observations; }
  /// The number of calls that were refused.
  [[nodiscard]] Index refusals() const { return refusals_; }

  /// Adds the equation row'p = y, and returns whether it was accepted.
  /// The options are Sigma or ResidualWeights, and OmitMissing.
  template <Numbers Row = std::initializer_list<Scalar>, Arithmetic Y, class... Options>
  Receipt add(const Row& row, Y y, const Options&... options) {
    const auto read = [&](Index, detail::Block<Real> to) {
      detail::copy_row(row, to.data, stride);
      to(0, size_) = static_cast<Real>(y);
    };
    return receipt(add_rows(1, std::ssize(row), read, detail::RowSettings<Real>(options...)));
  }

  /// Adds the equations A p = b, with the same options as for one row. If any row is bad, none is added.
  template <DesignMatrix Matrix, Numbers B, class... Options>
  Receipt add(const Matrix& A, const B& b, const Options&... options) {
    const auto& matrix = detail::in_memory(A);
    const detail::Series values(b);
    if (values.size() != A.rows()) return receipt({"A has # rows, but b has # entries", A.rows(), values.size()});
    const auto read = [&](Index first, detail::Block<Real> to) {
      to.middle_columns(0, size_).matrix() = matrix.middleRows(first, to.rows).matrix().template cast<Real>();
      const Real* y = values.read(first, to.rows, to.column(size_));
      if (y != to.column(size_)) std::copy_n(y, to.rows, to.column(size_));
    };
    return receipt(add_rows(A.rows(), A.cols(), read, detail::RowSettings<Real>(options...)));
  }

  /// Adds all the rows that `other` has taken. It is refused if the sizes differ, or if only one of the two has Sigma.
  Receipt merge(const LinearAccumulator& other) {
    if (fault_ || other.fault_) return receipt(fault_ ? fault_ : other.fault_);
    if (other.size_ != size_) return receipt({"the accumulators have # and # parameters", size_, other.size_});
    if (other.observations() == 0) return {};
    if (const Cause cause = noise_fault(other.totals_.noise)) return receipt(cause);
    Totals theirs = other.flushed_totals();
    totals_.rows.merge(std::move(theirs.rows));
    totals_.constant.merge(std::move(theirs.constant));
    totals_.count(theirs.observations, theirs.noise);
    return {};
  }

  /// Returns the Fit that linear_fit would give for all the rows so far, after which more may be added. The options are
  /// Bounds, Fixed and Names.
  template <class... Options>
  [[nodiscard]] Fit<Scalar, N> fit(const Options&... options) const {
    const Totals totals = flushed_totals();
    const Square<Real, 2> constant = totals.constant.triangle();
    detail::StreamSummary<Real> summary{totals.observations, totals.noise, std::abs(constant(1, 1))};
    summary.fault = fault_;
    const Real rms_weight = std::abs(constant(0, 0)) / std::sqrt(static_cast<Real>(totals.observations));
    if (totals.constant.largest(0) <= rms_weight * (1 + equal_weights_tolerance)) summary.common_weight = rms_weight;
    auto triangle = totals.rows.triangle();
    return detail::solve_triangle<Scalar, N>(detail::block_of(triangle), summary,
                                             detail::stream_settings<Scalar>(options...));
  }

  /// Forgets every row, and the count of refusals.
  void clear() {
    totals_ = Totals(size_);
    pending_rows_ = refusals_ = 0;
  }

 private:
  static constexpr Index capacity = detail::block_rows;  ///< the most rows that are pending
  static constexpr Index stride = capacity + 8;  ///< not a power of two, which would put all columns in one cache set
  /// All weights are equal if the largest is their root mean square. This allows for rounding in a long sum.
  static constexpr Real equal_weights_tolerance = detail::epsilon_to<Real>(2, 3);
  /// Up to this many rows are checked one by one, which is then quicker than setting up a vector loop for each column.
  static constexpr Index few_rows = 4;

  /// The triangular factors, and the count and the kind of noise of the rows that were accepted.
  struct Totals {
    explicit Totals(Index size) : rows(size + 1), constant(2) {}

    detail::RunningQr<Real, detail::augmented_size<N>> rows;  ///< of [A b]
    detail::RunningQr<Real, 2> constant;                      ///< of [1 b], for R squared
    Index observations = 0;
    NoiseKind noise = NoiseKind::unknown;

    /// Adds weighted rows [A b 1 b] to the factors.
    void add(detail::Block<Real> block) {
      rows.add(block.middle_columns(0, block.columns - 2));
      constant.add(block.middle_columns(block.columns - 2, 2));
    }

    void count(Index more, NoiseKind kind) {
      observations += more;
      if (more > 0) noise = std::max(noise, kind);
    }
  };

  /// The result of a call, which is counted if it is a refusal.
  Receipt receipt(const Cause& cause) {
    refusals_ += cause ? 1 : 0;
    return {cause};
  }

  [[nodiscard]] Cause noise_fault(NoiseKind kind) const {
    return observations() == 0 ? Cause() : detail::mixing_fault(totals_.noise, kind);
  }

  [[nodiscard]] detail::Block<Real> pending_block(Index first, Index count) {
    return detail::block_of(pending_).middle_rows(first, count);
  }

  /// A copy of the totals with the pending rows added.
  [[nodiscard]] Totals flushed_totals() const {
    Totals totals = totals_;
    auto rows = pending_;
    totals.add(detail::block_of(rows).middle_rows(0, pending_rows_));
    return totals;
  }

  /// Checks, weights and adds the rows of one call. `read(first, block)` fills a block with them, as [A b].
  ///
  /// Rows that fit in the buffer stay pending there. More go into a copy of the totals, kept only if all are good.
  template <class Read>
  Cause add_rows(Index rows, Index columns, Read read, const detail::RowSettings<Real>& settings) {
    if (fault_) return fault_;
    if (const Cause cause = settings.shape_fault(rows, columns, size_)) return cause;
    if (const Cause cause = noise_fault(settings.noise.kind)) return cause;
    if (pending_rows_ + rows > capacity) totals_.add(pending_block(0, std::exchange(pending_rows_, 0)));
    Index kept = 0;
    const auto prepare = [&](Index first, detail::Block<Real> block) {
      read(first, block);
      return weigh_rows(first, block, settings, kept);
    };
    if (rows <= capacity) {
      if (const Cause cause = prepare(0, pending_block(pending_rows_, rows))) return cause;
      pending_rows_ += rows;
    } else {
      Totals totals = totals_;
      for (Index first = 0; first < rows; first += capacity) {
        const detail::Block<Real> block = pending_block(0, std::min(capacity, rows - first));
        if (const Cause cause = prepare(first, block)) return cause;
        totals.add(block);
      }
      totals_ = std::move(totals);
    }
    totals_.count(kept, settings.noise.kind);
    return {};
  }

  /// Checks the rows [A b], turns them into the weighted [A b 1 b], and adds the number that are not dropped to `kept`.
  Cause weigh_rows(Index first, detail::Block<Real> block, const detail::RowSettings<Real>& settings,
                   Index& kept) const {
    bool skips_weighting = settings.noise.kind == NoiseKind::unknown && block.rows > few_rows;
    for (Index j = 0; skips_weighting && j <= size_; ++j)
      skips_weighting = detail::all_finite(block.column(j), block.rows);
    Real* weights = block.column(size_ + 1);
    if (skips_weighting) std::fill_n(weights, block.rows, Real(1));
    kept += block.rows;
    for (Index i = 0; !skips_weighting && i < block.rows; ++i) {
      if (const Cause cause = settings.weigh_row(first + i, &block(i, 0), stride, size_, weights[i])) return cause;
      kept -= weights[i] == 0 ? 1 : 0;
    }
    for (Index i = 0; i < block.rows; ++i) block(i, size_ + 2) = block(i, size_);
    return {};
  }

  Cause fault_;
  Index size_;
  Totals totals_;
  /// Rows that are not in the factors yet, since Householder reflections of many at once are far cheaper than Givens
  /// rotations of each. A fixed N keeps them off the heap.
  detail::ColumnMatrix<Real, stride, N == dynamic || (N > detail::stack_parameters) ? dynamic : N + 3> pending_;
  Index pending_rows_ = 0;
  Index refusals_ = 0;
};

}  // namespace residua::RESIDUA_TARGET
