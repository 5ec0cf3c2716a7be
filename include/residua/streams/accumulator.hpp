#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "residua/model/matrix_source.hpp"
#include "residua/streams/accumulator_fit.hpp"
#include "residua/streams/accumulator_triangle.hpp"
#include "residua/streams/stream_rows.hpp"

namespace residua::RESIDUA_TARGET {

/// A linear fit to rows that arrive one by one or in blocks, in memory that does not grow with their number.
///
/// It keeps the triangular factor of [A b] and never forms A'A, so it is as accurate as a QR factorisation of all the
/// rows at once. Threads fill one accumulator each, and merge them.
template <std::floating_point Scalar = double, int N = dynamic>
class LinearAccumulator {
  using Real = detail::StreamScalar<Scalar>;

 public:
  LinearAccumulator() requires(N != dynamic) : LinearAccumulator(N) {}

  /// For `size` parameters. If that is not a possible number, every call is refused.
  explicit LinearAccumulator(Index size)
      : fault_(detail::size_fault(size, N)), size_(N != dynamic ? N : std::max<Index>(size, 0)), totals_(size_) {
    waiting_.setZero(stride, size_ + 3);
  }

  [[nodiscard]] Index size() const { return size_; }
  /// The rows so far, not counting dropped ones.
  [[nodiscard]] Index observations() const { return totals_.observations; }
  /// The calls that were refused.
  [[nodiscard]] Index refusals() const { return refusals_; }

  /// Adds the equation row'p = y. The options are Sigma or ResidualWeights, and OmitMissing.
  template <Numbers Row = std::initializer_list<Scalar>, Arithmetic Y, class... Options>
  Receipt add(const Row& row, Y y, const Options&... options) {
    const auto read = [&](Index, detail::Block<Real> to) {
      detail::copy_row(row, to.data, stride);
      to(0, size_) = static_cast<Real>(y);
    };
    return receipt(take(1, std::ssize(row), read, detail::RowSettings<Real>(options...)));
  }

  /// Adds the equations A p = b: all of them, or none.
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
    return receipt(take(A.rows(), A.cols(), read, detail::RowSettings<Real>(options...)));
  }

  /// Adds all the rows that `other` has taken.
  Receipt merge(const LinearAccumulator& other) {
    if (fault_ || other.fault_) return receipt(fault_ ? fault_ : other.fault_);
    if (other.size_ != size_) return receipt({"the accumulators have # and # parameters", size_, other.size_});
    if (other.observations() == 0) return {};
    if (const Cause cause = noise_fault(other.totals_.noise)) return receipt(cause);
    Totals theirs = other.settled();
    totals_.rows.merge(std::move(theirs.rows));
    totals_.constant.merge(std::move(theirs.constant));
    totals_.count(theirs.observations, theirs.noise);
    return {};
  }

  /// What linear_fit gives for all the rows so far. More may follow. The options are Bounds, Fixed and Names.
  template <class... Options>
  [[nodiscard]] Fit<Scalar, N> fit(const Options&... options) const {
    const Totals totals = settled();
    const Square<Real, 2> constant = totals.constant.root();
    detail::Bygones<Real> rows{totals.observations, totals.noise, std::abs(constant(1, 1))};
    rows.fault = fault_;
    // The weights are all the same if the largest is their root mean square.
    const Real weight = std::abs(constant(0, 0)) / std::sqrt(static_cast<Real>(totals.observations));
    if (totals.constant.largest(0) <= weight * (1 + detail::epsilon_to<Real>(2, 3))) rows.common_weight = weight;
    auto root = totals.rows.root();
    return detail::solve_triangle<Scalar, N>(detail::block_of(root), rows, detail::stream_settings<Scalar>(options...));
  }

  /// Forgets every row.
  void clear() {
    totals_ = Totals(size_);
    waiting_rows_ = refusals_ = 0;
  }

 private:
  static constexpr Index capacity = detail::block_rows;
  static constexpr Index stride = capacity + 8;  ///< not a power of two, which would put all columns in one cache set

  struct Totals {
    explicit Totals(Index size) : rows(size + 1), constant(2) {}

    detail::RunningTriangle<Real, N == dynamic ? dynamic : N + 1> rows;  ///< of [A b]
    detail::RunningTriangle<Real, 2> constant;                           ///< of [1 b], for R squared
    Index observations = 0;
    NoiseKind noise = NoiseKind::unknown;

    void absorb(detail::Block<Real> block) {
      rows.absorb(block.middle_columns(0, block.columns - 2));
      constant.absorb(block.middle_columns(block.columns - 2, 2));
    }

    void count(Index more, NoiseKind kind) {
      observations += more;
      if (more > 0) noise = std::max(noise, kind);
    }
  };

  Receipt receipt(const Cause& cause) {
    refusals_ += cause ? 1 : 0;
    return {cause};
  }

  [[nodiscard]] Cause noise_fault(NoiseKind kind) const {
    return observations() == 0 ? Cause() : detail::mixing_fault(totals_.noise, kind);
  }

  [[nodiscard]] detail::Block<Real> room(Index first, Index count) {
    return detail::block_of(waiting_).middle_rows(first, count);
  }

  /// The totals with the waiting rows in them.
  [[nodiscard]] Totals settled() const {
    Totals totals = totals_;
    auto rows = waiting_;
    totals.absorb(detail::block_of(rows).middle_rows(0, waiting_rows_));
    return totals;
  }

  /// `read(first, block)` fills the block with rows of [A b]. Few rows wait for more; many go into a copy of the
  /// totals, which is kept only if they are all good.
  template <class Read>
  Cause take(Index rows, Index columns, Read read, const detail::RowSettings<Real>& settings) {
    if (fault_) return fault_;
    if (const Cause cause = settings.shape_fault(rows, columns, size_)) return cause;
    if (const Cause cause = noise_fault(settings.noise.kind)) return cause;
    if (waiting_rows_ + rows > capacity) totals_.absorb(room(0, std::exchange(waiting_rows_, 0)));
    Index kept = 0;
    const auto prepare = [&](Index first, detail::Block<Real> block) {
      read(first, block);
      return weigh(first, block, settings, kept);
    };
    if (rows <= capacity) {
      if (const Cause cause = prepare(0, room(waiting_rows_, rows))) return cause;
      waiting_rows_ += rows;
    } else {
      Totals totals = totals_;
      for (Index first = 0; first < rows; first += capacity) {
        const detail::Block<Real> block = room(0, std::min(capacity, rows - first));
        if (const Cause cause = prepare(first, block)) return cause;
        totals.absorb(block);
      }
      totals_ = std::move(totals);
    }
    totals_.count(kept, settings.noise.kind);
    return {};
  }

  /// Turns [A b] into the weighted [A b 1 b], and counts the rows that are not dropped.
  Cause weigh(Index first, detail::Block<Real> block, const detail::RowSettings<Real>& settings, Index& kept) const {
    bool is_plain = settings.noise.kind == NoiseKind::unknown && block.rows > 4;
    for (Index j = 0; is_plain && j <= size_; ++j) is_plain = detail::all_finite(block.column(j), block.rows);
    Real* weights = block.column(size_ + 1);
    if (is_plain) std::fill_n(weights, block.rows, Real(1));
    kept += block.rows;
    for (Index i = 0; !is_plain && i < block.rows; ++i) {
      if (const Cause cause = settings.weigh(first + i, &block(i, 0), stride, size_, weights[i])) return cause;
      kept -= weights[i] == 0 ? 1 : 0;
    }
    for (Index i = 0; i < block.rows; ++i) block(i, size_ + 2) = block(i, size_);
    return {};
  }

  Cause fault_;
  Index size_;
  Totals totals_;
  /// Rows that are not in the totals yet, since reflecting many at once is far cheaper than rotating each. A fixed size
  /// keeps them off the heap.
  detail::ColumnMatrix<Real, stride, N == dynamic || (N > detail::stack_parameters) ? dynamic : N + 3> waiting_;
  Index waiting_rows_ = 0;
  Index refusals_ = 0;
};

}  // namespace residua::RESIDUA_TARGET
