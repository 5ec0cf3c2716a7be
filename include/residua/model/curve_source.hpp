#pragma once

#include <algorithm>
#include <array>
#include <tuple>
#include <type_traits>

#include "residua/algebra/products.hpp"
#include "residua/diff/hessian.hpp"
#include "residua/model/curve.hpp"
#include "residua/model/curve_trace.hpp"
#include "residua/model/data_rounding.hpp"
#include "residua/model/source.hpp"

namespace residua::detail {

/// The rows of a curve's model over its data. A trace takes 20 kB, and pays only where the rows are filled many times.
template <class Model, class Data, class Scalar, int N, bool WithHessian, bool MayTrace = false>
class CurveSource final : public Source<Scalar> {
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  static constexpr bool traces = MayTrace && Traits::is_traceable;

 public:
  CurveSource(Model& model, const Data& x, bool omit_missing = false)
      : curve_(model, x, 0), omit_missing_(omit_missing) {
    this->rows = x.size();
    this->derivatives = Traits::derivatives;
    this->lanes = Traits::V::width;
  }

  Cause open(const Scalar* p, Index size) override {
    curve_.size = size;
    if (const Cause cause = check_parameter_count<typename Traits::Plain>(size)) return cause;
    if (const Cause cause = check_x()) return cause;
    if constexpr (Traits::derivatives == Derivatives::supplied) return check_jacobian_length(p);
    if constexpr (traces) trace(p);
    return {};
  }

  [[nodiscard]] Cause check_rounding() const override { return rounding_fault_of_x<Scalar>(curve_.x.columns); }

  void refresh(const Scalar* start) override {
    if constexpr (traces) {
      program_.clear();
      trace(start);
    }
  }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    if constexpr (traces) {
      if (block.columns > 1 && !program_.is_empty()) return replay(p, first, block);
    }
    if constexpr (Traits::derivatives == Derivatives::dual_numbers) {
      // For the values alone all columns are made to coincide, which spares compiling the model a second time.
      curve_.template run<typename Traits::Duals>(
          p, first, {block.data, block.rows, curve_.size + 1, block.columns == 1 ? 0 : block.stride});
    } else {
      curve_.template run<typename Traits::Values>(p, first, block.middle_columns(block.columns - 1, 1));
      if constexpr (Traits::derivatives == Derivatives::supplied) {
        if (block.columns > 1)
          curve_.template run<typename Traits::Jacobian>(p, first, block.middle_columns(0, curve_.size));
      }
    }
  }

  bool add_hessian(const Scalar* p, Index first, Index count, const Scalar* factors, Block<Scalar> total) override {
    if constexpr (WithHessian && !Traits::plain_p) {
      using T = SecondOrder<Scalar, N>;
      using X = std::conditional_t<Traits::plain_x, Scalar, T>;
      curve_.each_block(first, count, [&](Index offset, Index rows_here, auto columns) {
        const auto weighted_sum = [&](const CheckedVector<T, N>& seeded) {
          T sum = 0;
          for (Index i = 0; i < rows_here; ++i) {
            const auto point = Data::template point<X>([&](std::size_t k) { return X(columns[k][i]); });
            if (factors[offset + i] != 0) sum += factors[offset + i] * as_number<T>(curve_.model(point, seeded));
          }
          return sum;
        };
        add_exact_hessian<N>(weighted_sum, p, total);
      });
    }
    return WithHessian && !Traits::plain_p;
  }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    for (Index i = 0; curve_.stand_in >= 0 && i < count; ++i) {
      if (is_missing(first + i)) weights[i] = 0;
    }
  }

 private:
  /// Tracing takes microseconds, which are spared where a forward pass is as good or the rows are few.
  void trace(const Scalar* p) {
    if (!Traits::by_tape && this->rows * N * N < (RESIDUA_INLINES_HELPERS ? 4000 : 1000)) return;
    curve_.each_block(0, std::min<Index>(this->rows, 1), [&](Index, Index, auto x) {
      if constexpr (!Traits::by_tape) {
        const Buffer<Scalar, padded(1) * (N + 1)> row(1, N + 1);
        DivergentLanes report;
        run_kernel<typename Traits::Duals>(curve_.model, p, N, x, row, report);
        if (report.is_folded) return;
      }
      if (program_.is_empty()) trace_curve<Data, N>(curve_.model, x, p, curve_.size, program_);
    });
  }

  /// Rows that branch otherwise than the trace did are left to the dual numbers.
  void replay(const Scalar* p, Index first, const Block<Scalar>& block) const {
    const auto parameter = [p](int j) { return Sweeping<Scalar>(p[j]); };
    curve_.each_block(first, block.rows, [&](Index offset, Index count, auto x) {
      const Block<Scalar> part = block.middle_rows(offset, count);
      if (program_.run(x.data(), parameter, part)) return;
      run_lanes<typename Traits::Duals>(curve_.model, p, curve_.size, x, part);
    });
  }

  [[nodiscard]] bool is_missing(Index row) const {
    return std::ranges::any_of(curve_.x.columns, [&](const Series& x) { return std::isnan(x.at<Scalar>(row)); });
  }

  Cause check_x() {
    Index bad = -1;
    bool has_gaps = false;
    curve_.each_block(0, this->rows, [&](Index offset, Index count, auto columns) {
      if (bad >= 0 || std::ranges::all_of(columns, [&](const Scalar* x) { return all_finite(x, count); })) return;
      has_gaps = true;
      for (Index i = 0; i < count && bad < 0; ++i) {
        for (const Scalar* x : columns) {
          if (omit_missing_ ? std::isinf(x[i]) : !std::isfinite(x[i])) bad = offset + i;
        }
      }
    });
    if (bad >= 0) return Cause::at("x[#] is not finite", bad);
    for (Index row = 0; has_gaps && row < this->rows && curve_.stand_in < 0; ++row) {
      if (!is_missing(row)) curve_.stand_in = row;
    }
    return has_gaps && curve_.stand_in < 0 ? Cause("every x is missing") : Cause();
  }

  Cause check_jacobian_length(const Scalar* p) const {
    Index length = curve_.size;
    curve_.each_block(0, std::min<Index>(this->rows, 1), [&](Index, Index, auto columns) {
      std::array<typename Traits::Jacobian::V, Data::count> x;
      for (std::size_t k = 0; k < Data::count; ++k) x[k] = columns[k][0];
      length = typename Traits::Jacobian(curve_.model, p, curve_.size).jacobian_length(x);
    });
    return length == curve_.size ? Cause()
                                 : Cause("the model's jacobian has # entries for # parameters", length, curve_.size);
  }

  Curve<Model, Data, Scalar, N> curve_;
  bool omit_missing_;
  std::conditional_t<traces, Program<Scalar>, std::tuple<>> program_;
};

}  // namespace residua::detail
