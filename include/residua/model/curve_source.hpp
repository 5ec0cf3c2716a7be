#pragma once

#include <algorithm>
#include <tuple>
#include <type_traits>

#include "residua/diff/hessian.hpp"
#include "residua/model/curve.hpp"
#include "residua/model/curve_trace.hpp"
#include "residua/model/source.hpp"

namespace residua::detail {

/// A model of fixed size is traced only if its rows times the square of its parameters reach this. Tracing takes
/// microseconds, which a smaller fit does not win back. It pays sooner where a model's helpers are left as calls.
inline constexpr Index least_work_to_trace = RESIDUA_INLINES_HELPERS ? 4000 : 1000;

/// The source of a curve fit: row i holds the derivatives and the value of model(x[i], p).
///
/// `WithHessian` compiles the model for second derivatives too. `MayTrace` allows a trace, which takes 20 kB and pays
/// only where the rows are filled many times.
template <class Model, class Data, class Scalar, int N, bool WithHessian, bool MayTrace = false>
class CurveSource final : public Source<Scalar> {
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  static constexpr bool may_trace = MayTrace && Traits::is_traceable;
  static constexpr bool has_hessian = WithHessian && !Traits::plain_p;

 public:
  CurveSource(Model& model, const Data& x, bool omit_missing = false)
      : curve_(model, x, 0), omit_missing_(omit_missing) {
    this->rows = x.size();
    this->derivatives = Traits::derivatives;
    this->lanes = Traits::V::width;
  }

  Cause open(const Scalar* p, Index size) override {
    if (const Cause cause = curve_.open(size, omit_missing_)) return cause;
    if constexpr (may_trace) trace_if_faster(p);
    return curve_.check_jacobian_length(p);
  }

  [[nodiscard]] Cause check_rounding() const override { return curve_.x.check_rounding(); }

  void refresh(const Scalar* start) override {
    if constexpr (may_trace) {
      program_.clear();
      trace_if_faster(start);
    }
  }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    const bool needs_jacobian = block.columns > 1;
    if constexpr (may_trace) {
      if (needs_jacobian && !program_.is_empty()) return replay(p, first, block);
    }
    if constexpr (Traits::derivatives == Derivatives::dual_numbers) {
      // With a stride of 0, each value overwrites its derivatives. That saves compiling the model again for its values.
      const Block<Scalar> out{block.data, block.rows, curve_.size + 1, needs_jacobian ? block.stride : 0};
      curve_.template run<typename Traits::Duals>(p, first, out);
    } else {
      curve_.template run<typename Traits::Values>(p, first, block.middle_columns(block.columns - 1, 1));
      if constexpr (Traits::has_jacobian) {
        const Block<Scalar> jacobian = block.middle_columns(0, curve_.size);
        if (needs_jacobian) curve_.template run<typename Traits::Jacobian>(p, first, jacobian);
      }
    }
  }

  bool add_hessian(const Scalar* p, Index first, Index count, const Scalar* factors, Block<Scalar> total) override {
    if constexpr (has_hessian) {
      using T = SecondOrder<Scalar, N>;
      using X = std::conditional_t<Traits::plain_x, Scalar, T>;
      curve_.x.each_block(first, count, [&](Index offset, Index rows_here, auto columns) {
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
    return has_hessian;
  }

  void include_x(Range<Scalar>& range) const override { curve_.x.include_in(range); }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    curve_.x.drop_missing(first, count, weights);
  }

 private:
  /// Traces the model at the first x. A model that runs in one forward pass is left untraced if the fit is small, or if
  /// the compiler has folded away its zero derivatives.
  void trace_if_faster(const Scalar* p) {
    if (!Traits::uses_tape && this->rows * N * N < least_work_to_trace) return;
    curve_.x.each_block(0, std::min<Index>(this->rows, 1), [&](Index, Index, auto x) {
      if constexpr (!Traits::uses_tape) {
        const Buffer<Scalar, padded(1) * (N + 1)> row(1, N + 1);
        DivergentLanes report;
        run_kernel<typename Traits::Duals>(curve_.model, p, N, x, row, report);
        if (report.is_folded) return;
      }
      if (program_.is_empty()) trace_curve<Data, N>(curve_.model, x, p, curve_.size, program_);
    });
  }

  /// Fills the rows from the trace. If any row of a block takes another branch than the trace did, that whole block is
  /// evaluated again by dual numbers.
  void replay(const Scalar* p, Index first, const Block<Scalar>& block) const {
    const auto parameter = [p](int j) { return ReplayLanes<Scalar>(p[j]); };
    curve_.x.each_block(first, block.rows, [&](Index offset, Index count, auto x) {
      const Block<Scalar> part = block.middle_rows(offset, count);
      if (program_.run(x.data(), parameter, part)) return;
      run_lanes<typename Traits::Duals>(curve_.model, p, curve_.size, x, part);
    });
  }

  Curve<Model, Data, Scalar, N> curve_;
  bool omit_missing_;
  std::conditional_t<may_trace, Program<Scalar>, std::tuple<>> program_;  ///< the compiled trace; it may stay empty
};

}  // namespace residua::detail
