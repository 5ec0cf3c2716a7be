#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "residua/algebra/products.hpp"
#include "residua/diff/hessian.hpp"
#include "residua/problem/curve_trace.hpp"
#include "residua/problem/source.hpp"

namespace residua::detail {

// clang-format off
template <class Model, class X, class P>
concept ConcreteInBoth = requires(Model& model, X x, P p) { model({x}, {p}); };

// A braced argument also passes where T is deduced from the other one, as in f(T x, Vector<T, 3> p). So each one-sided
// probe is confirmed without braces.
template <class Model, class X, class P>
concept ConcreteInP = requires(Model& model, X x, P p) { model(x, {p}); model(x, p); };
template <class Model, class X, class P>
concept ConcreteInX = requires(Model& model, X x, P p) { model({x}, p); model(x, p); };

template <class Model, class X, class P>
concept ConcreteJacobian = requires(Model& model, X x, P p) { model.jacobian({x}, {p}); };
template <class Model, class X, class P>
concept CallableJacobian = requires(Model& model, X x, P p) { model.jacobian(x, p); };
// clang-format on

/// Which of its arguments a model takes as plain numbers, and so how it is run.
template <class Model, class Data, class Scalar, int N>
struct CurveTraits {
  template <class T>
  using Point = typename Data::template Point<T>;
  using Probe = Forward<Narrow<Scalar>, 0>;
  /// A float fits any concrete number type without narrowing, which braces forbid.
  using PlainPoint = std::conditional_t<Data::dimension == 0, float, Point<Scalar>>;

  using Plain = ParametersFor<Model, Scalar, N>;

  // Each later probe may instantiate a generic body, so it is made only where the earlier ones fail.
  static constexpr bool plain_p = [] {
    if constexpr (is_numeric<Model> || ConcreteInBoth<Model, PlainPoint, Plain>) return true;
    else return ConcreteInP<Model, Point<Probe>, Plain>;
  }();
  static constexpr bool plain_x = [] {
    if constexpr (plain_p) return true;
    else return ConcreteInX<Model, PlainPoint, Vector<Probe, N>>;
  }();

  using V = std::conditional_t<plain_x, Narrow<Scalar>, Wide<Scalar>>;
  using Constant = Forward<V, 0>;
  using Values = ValueEvaluator<Model, Data, V, std::conditional_t<plain_x, Scalar, Constant>,
                                std::conditional_t<plain_p, Plain, Vector<Constant, N>>, false>;

  static constexpr bool plain_jacobian = ConcreteJacobian<Model, PlainPoint, Plain>;
  static constexpr bool supplies_jacobian() {
    using T = Forward<Wide<Scalar>, 0>;
    if constexpr (plain_jacobian) return true;
    else return CallableJacobian<Model, Point<T>, Vector<T, N>>;
  }
  using Jacobian = std::conditional_t<
      plain_jacobian, ValueEvaluator<Model, Data, Narrow<Scalar>, Scalar, Plain, true>,
      ValueEvaluator<Model, Data, Wide<Scalar>, Forward<Wide<Scalar>, 0>, Vector<Forward<Wide<Scalar>, 0>, N>, true>>;

  /// A forward pass costs in proportion to the parameters, and a tape costs the same for any number.
  static constexpr bool by_tape = N == dynamic || N > most_forward;
  using Duals = std::conditional_t<
      by_tape, ReverseEvaluator<Model, Data, std::conditional_t<plain_x, V, Wider<Scalar, 2>>, plain_x, N>,
      ForwardEvaluator<Model, Data, std::conditional_t<plain_x, V, Wider<Scalar, N <= 5 ? 2 : 1>>, plain_x, N>>;

  static constexpr Derivatives derivatives = supplies_jacobian() ? Derivatives::supplied
                                             : plain_p           ? Derivatives::finite_differences
                                                                 : Derivatives::dual_numbers;

  /// With fewer parameters, a forward pass is fast even where it computes its zeros.
  static constexpr bool is_traceable = derivatives == Derivatives::dual_numbers && V::width > 1 && (by_tape || N >= 6);

  static consteval bool is_callable() {
    using T = std::conditional_t<derivatives == Derivatives::dual_numbers, typename Duals::T, Constant>;
    if constexpr (plain_x) {
      return true;
    } else if constexpr (std::is_invocable_v<Model&, Point<T>&, const Vector<T, N>&>) {
      static_assert(!std::is_void_v<std::invoke_result_t<Model&, Point<T>&, const Vector<T, N>&>>,
                    "A curve's model returns one number, and this one returns nothing: add `return`.");
      return true;
    } else {
      return false;
    }
  }
};

/// A model's values at a stretch of x. It knows nothing of y.
template <class Model, class Data, class Scalar, int N>
class Curve {
 public:
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  using Columns = std::array<const Scalar*, Data::count>;

  Curve(Model& its_model, const Data& its_x, Index its_size) : model(its_model), x(its_x), size(its_size) {}

  /// Calls `visit(offset, count, columns)` for each block of the `count` observations from `first` on.
  template <class Visit>
  RESIDUA_OUTLINE void each_block(Index first, Index count, Visit visit) const {
    Scalar converted[Data::count][block_rows];
    for (Index offset = 0; offset < count; offset += block_rows) {
      const Index rows = std::min(block_rows, count - offset);
      Columns columns;
      for (std::size_t k = 0; k < Data::count; ++k) {
        columns[k] = x.columns[k].read(first + offset, rows, converted[k]);
        if (stand_in < 0) continue;
        const auto other = x.columns[k].template at<Scalar>(stand_in);
        for (Index i = 0; i < rows; ++i) converted[k][i] = std::isnan(columns[k][i]) ? other : columns[k][i];
        columns[k] = converted[k];
      }
      visit(offset, rows, columns);
    }
  }

  /// Fills a padded block with the evaluator's outputs.
  template <class Evaluator>
  void run(const Scalar* p, Index first, const Block<Scalar>& out) const {
    if (Columns columns; out.rows <= block_rows && lies_in_place(first, columns))
      return run_lanes<Evaluator>(model, p, size, columns, out);
    each_block(first, out.rows, [&](Index offset, Index rows, Columns columns) {
      run_lanes<Evaluator>(model, p, size, columns, out.middle_rows(offset, rows));
    });
  }

  Model& model;
  const Data& x;
  Index size;
  Index stand_in = -1;  ///< a row whose x replaces any NaN, so that no model meets one that it might loop on

 private:
  bool lies_in_place(Index first, Columns& columns) const {
    for (std::size_t k = 0; k < Data::count; ++k) columns[k] = x.columns[k].template in_place<Scalar>(first);
    return stand_in < 0 && std::ranges::count(columns, nullptr) == 0;
  }
};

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
        const auto weighted_sum = [&](const Vector<T, N>& seeded) {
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
  /// Tracing takes a few microseconds. It is spared where a forward pass is as good, or the rows are too few to repay
  /// it.
  void trace(const Scalar* p) {
    if (!Traits::by_tape && this->rows * N * N < 4000) return;
    curve_.each_block(0, std::min<Index>(this->rows, 1), [&](Index, Index, auto x) {
      if constexpr (!Traits::by_tape) {
        const Buffer<Scalar, padded(1) * (N + 1)> row(1, N + 1);
        Strays report;
        run_kernel<typename Traits::Duals>(curve_.model, p, N, x, row, report);
        if (report.is_folded) return;
      }
      if (program_.is_empty()) trace_curve<Data, N>(curve_.model, x, p, curve_.size, program_);
    });
  }

  /// Rows that branch otherwise than the trace did are left to the dual numbers.
  void replay(const Scalar* p, Index first, const Block<Scalar>& block) const {
    curve_.each_block(first, block.rows, [&](Index offset, Index count, auto x) {
      const Block<Scalar> part = block.middle_rows(offset, count);
      if (program_.run(
              x.data(), [&](int j) { return Sweeping<Scalar>(p[j]); }, part))
        return;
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
