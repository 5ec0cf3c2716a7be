#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "residua/core/series.hpp"
#include "residua/model/source.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// The source of a polynomial fit. Row i holds the Chebyshev polynomials T_0(t), T_1(t), ... at
/// t = (x[i] - centre) / half_width, which runs from -1 to 1 over the finite x.
template <class Scalar>
class ChebyshevSource final : public Source<Scalar> {
  using V = NativeLanes<Scalar>;

 public:
  /// Finds the range of x.
  explicit ChebyshevSource(Series x) : x_(std::move(x)) {
    this->rows = x_.size();
    this->lanes = V::width;
    V low = infinity<Scalar>;
    V high = -infinity<Scalar>;
    each_block(0, x_.size(), [&](Index, Index count, const Scalar* values) {
      for (Index i = 0; i < count; i += V::width) {
        const V value = V::load(values + i, count - i);
        const V finite = value + value * 0;  // turns infinity into NaN, which min and max pass over
        low = min(low, finite);
        high = max(high, finite);
      }
    });
    Scalar least = low[0];
    Scalar most = high[0];
    for (int k = 1; k < V::width; ++k) {
      least = std::min(least, low[k]);
      most = std::max(most, high[k]);
    }
    if (least <= most) centre = least / 2 + most / 2;
    if (least < most) half_width = std::max(most / 2 - least / 2, std::numeric_limits<Scalar>::min());
  }

  Scalar centre = 0;
  Scalar half_width = 1;

  Cause open(const Scalar* /*p*/, Index size) override {
    size_ = size;
    return {};
  }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    // Where only values are wanted, a stride of zero sends every term to the one column, and their sum comes last.
    const Index stride = block.columns == 1 ? 0 : block.stride;
    each_block(first, block.rows, [&](Index offset, Index count, const Scalar* values) {
      write_terms(p, values, {block.data + offset, count, block.columns, stride});
    });
  }

  /// The model is linear, so there is nothing to add.
  bool add_hessian(const Scalar*, Index, Index, const Scalar*, Block<Scalar>) override { return true; }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    each_block(first, count, [&](Index offset, Index here, const Scalar* values) {
      for (Index i = 0; i < here; ++i) weights[offset + i] = std::isnan(values[i]) ? 0 : weights[offset + i];
    });
  }

  [[nodiscard]] Cause fault_in_row(Index row) const override {
    return std::isfinite(x_.at<Scalar>(row)) ? Cause() : Cause::at("x[#] is not finite", row);
  }

 private:
  /// Calls `visit(offset, count, values)` for each block of x from `first` on, converted to Scalar.
  template <class Visit>
  void each_block(Index first, Index count, Visit visit) const {
    Scalar converted[block_rows];
    for (Index offset = 0; offset < count; offset += block_rows) {
      const Index here = std::min(block_rows, count - offset);
      visit(offset, here, x_.read(first + offset, here, converted));
    }
  }

  /// Writes the terms by the recurrence T_(k+1) = 2 t T_k - T_(k-1), and then their sum with the coefficients p.
  RESIDUA_KERNEL void write_terms(const Scalar* p, const Scalar* x, Block<Scalar> block) const {
    const V middle = centre;
    const V inverse = 1 / half_width;
    const Index size = size_;
    for (Index i = 0; i < block.rows; i += V::width) {
      const V t = (V::load(x + i, block.rows - i) - middle) * inverse;
      V previous = t;      // T_(-1) equals T_1
      V term = 1 + t * 0;  // NaN where x is not finite, so that even a fit of degree 0 refuses it
      V total = 0;
      for (Index k = 0; k < size; ++k) {
        term.store(block.column(k) + i);
        total = multiply_add(term, V(p[k]), total);
        previous = std::exchange(term, multiply_add(t + t, term, -previous));
      }
      total.store(block.column(size) + i);
    }
  }

  Series x_;
  Index size_ = 0;
};

}  // namespace residua::detail
