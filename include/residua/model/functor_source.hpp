#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "residua/diff/hessian.hpp"
#include "residua/diff/tape.hpp"
#include "residua/model/residual_functor.hpp"
#include "residua/model/seed_and_store.hpp"
#include "residua/model/source.hpp"

namespace residua::detail {

/// The source for a ResidualFunctor, which returns all its residuals at once, or for an objective, which is one row.
/// `WithHessian` compiles a generic functor for second derivatives too.
template <class F, class Scalar, int N, bool IsObjective, bool WithHessian>
class FunctorSource final : public Source<Scalar> {
  static constexpr bool is_generic = !ConcreteFunctor<F, Scalar, N>;
  using Plain = ParametersFor<F, Scalar, N>;

  static constexpr bool has_jacobian = !IsObjective && HasJacobian<F, const Plain>;
  static constexpr bool has_gradient = IsObjective && HasGradient<F, const Plain>;
  static constexpr bool has_residual_hessians = !IsObjective && HasHessian<F, const Plain, Index>;
  static constexpr bool has_objective_hessian = IsObjective && HasHessian<F, const Plain>;

 public:
  explicit FunctorSource(F& functor) : functor_(functor) {
    this->fills_all_rows = true;
    if (!has_jacobian && !has_gradient) {
      this->derivatives = is_generic ? Derivatives::dual_numbers : Derivatives::finite_differences;
    }
  }

  /// Calls the functor at the start, since only its result tells how many residuals there are.
  Cause open(const Scalar* p, Index size) override {
    if (const Cause cause = check_parameter_count<Plain>(size)) return cause;
    size_ = size;
    const ParameterWatch watch;
    const auto result = values_at(p);
    if (const Cause cause = watch.cause()) return cause;
    const auto* residuals = value_or_null(result);
    if (residuals == nullptr) return {"the functor fails at the start"};
    static_assert(!IsObjective || !ContiguousList<std::remove_cvref_t<decltype(*residuals)>>,
                  "An objective returns one number: to minimise the squares of a vector, leave objective() out.");
    this->rows = length_of(*residuals);
    cache_.reserve(size + this->rows, 0);
    cache_values(p, result);
    return {};
  }

  void fill(const Scalar* p, Index /*first*/, const Block<Scalar>& block) override {
    const ParameterWatch watch;
    evaluate(p, block);
    if (const Cause cause = watch.cause()) this->fault = cause;
  }

  /// Empties the cache: no p compares equal to NaN.
  void refresh(const Scalar* /*start*/) override { cache_[0] = not_a_number<Scalar>; }

  bool add_hessian(const Scalar* p, Index /*first*/, Index count, const Scalar* factors, Block<Scalar> total) override {
    if constexpr (has_objective_hessian) {
      add_supplied_hessian(functor_.hessian(copy_parameters<Plain>(p, size_)), factors[0], total);
    } else if constexpr (has_residual_hessians) {
      const auto plain = copy_parameters<Plain>(p, size_);
      for (Index i = 0; i < count; ++i) add_supplied_hessian(functor_.hessian(plain, i), factors[i], total);
    } else if constexpr (is_generic && WithHessian) {
      using T = SecondOrder<Scalar, N>;
      const auto weighted_sum = [&](const CheckedVector<T, N>& seeded) {
        T sum = 0;
        const bool succeeded = each_residual<T>(functor_(seeded), [&](Index i, const T& residual) {
          if (factors[i] != 0) sum += factors[i] * residual;
        });
        return succeeded ? sum : sum * not_a_number<Scalar>;
      };
      add_exact_hessian<N>(weighted_sum, p, total);
    }
    return has_objective_hessian || has_residual_hessians || (is_generic && WithHessian);
  }

 private:
  void evaluate(const Scalar* p, const Block<Scalar>& block) {
    constexpr bool uses_duals = is_generic && !has_jacobian && !has_gradient;
    // One sweep of a tape gives the whole gradient of an objective, where forward mode would need several passes.
    constexpr bool uses_tape = uses_duals && IsObjective && !fits_one_pass<N>;
    if (block.columns > 1) {
      if constexpr (uses_tape) return fill_from_tape(p, block);
      else if constexpr (uses_duals) return fill_forward(p, block);
      else if constexpr (has_jacobian) copy_jacobian(functor_.jacobian(copy_parameters<Plain>(p, size_)), block);
      else if constexpr (has_gradient) copy_gradient(functor_.gradient(copy_parameters<Plain>(p, size_)), block);
    }
    const bool is_cached = std::equal(p, p + size_, cache_.data());
    if (!is_cached) cache_values(p, values_at(p));
    std::copy_n(cache_.data() + size_, block.rows, block.last_column());
  }

  auto values_at(const Scalar* p) {
    const auto parameters = copy_parameters<FunctorParameters<F, Scalar, N>>(p, size_);
    return functor_(parameters);
  }

  /// Calls `visit(i, residual)` for each residual, as a T. Returns false if the evaluation failed, or if the number of
  /// residuals has changed, which also ends the solve.
  template <class T, class Result, class Visit>
  bool each_residual(const Result& result, Visit visit) {
    const auto* residuals = value_or_null(result);
    if (residuals == nullptr) return false;
    if (length_of(*residuals) != this->rows) {
      this->fault = {"the functor's length changed from # to # between calls", this->rows, length_of(*residuals)};
      return false;
    }
    for (Index i = 0; i < this->rows; ++i) visit(i, static_cast<T>(entry_of(*residuals, i)));
    return true;
  }

  /// A solver asks for the values at a trial point and, if it accepts the point, for both the derivatives and the
  /// values there. Keeping the values saves a call of a functor that supplies its derivatives.
  template <class Result>
  void cache_values(const Scalar* p, const Result& result) {
    using T = FunctorNumber<F, Scalar, N>;
    Scalar* values = std::copy_n(p, size_, cache_.data());
    const auto store = [&](Index i, const T& residual) { values[i] = first_lane_value(residual); };
    if (!each_residual<T>(result, store)) std::fill_n(values, this->rows, not_a_number<Scalar>);
  }

  /// Fills [J | f] by forward-mode dual numbers, with one call of the functor for each chunk of J's columns.
  void fill_forward(const Scalar* p, Block<Scalar> block) {
    using T = Forward<OneLane<Scalar>, derivatives_per_pass<N>>;
    const Index size = N == dynamic ? size_ : N;
    CheckedVector<T, N> seeded;
    seeded.allocate(size);
    for (Index first = 0; first < size; first += derivatives_per_pass<N>) {
      seed_parameters(seeded, p, first);
      const auto store = [&](Index i, const T& residual) {
        store_row(residual, &block(i, 0), block.stride, first, size);
      };
      if (!each_residual<T>(functor_(std::as_const(seeded)), store)) return block.fill(not_a_number<Scalar>);
    }
  }

  /// Fills the one row of an objective by reverse-mode differentiation.
  void fill_from_tape(const Scalar* p, Block<Scalar> block) {
    using Recording = Tape<OneLane<Scalar>, 1>;
    using T = Dual<OneLane<Scalar>, typename Recording::Partials>;
    Recording tape(size_);
    CheckedVector<T, N> seeded;
    seeded.allocate(size_);
    seed_on_tape(seeded, p, tape);
    const auto store = [&](Index, const T& objective) {
      tape.close(objective.slopes, block.data, block.stride);
      block(0, size_) = objective.value[0];
    };
    if (!each_residual<T>(functor_(std::as_const(seeded)), store)) block.fill(not_a_number<Scalar>);
  }

  template <class Result>
  void copy_jacobian(const Result& result, Block<Scalar> block) {
    const auto* jacobian = value_or_null(result);
    if (jacobian == nullptr) return block.fill(not_a_number<Scalar>);
    if (jacobian->rows() != block.rows || jacobian->cols() != size_) {
      this->fault = {
          "the Jacobian is # by #, but needs a row for each of the # residuals and a column for each parameter",
          jacobian->rows(), jacobian->cols(), block.rows};
      return block.fill(not_a_number<Scalar>);
    }
    block.middle_columns(0, size_).matrix() = jacobian->matrix().template cast<Scalar>();
  }

  template <class Result>
  void copy_gradient(const Result& result, Block<Scalar> block) {
    const auto* gradient = value_or_null(result);
    if (gradient == nullptr) return block.fill(not_a_number<Scalar>);
    if (length_of(*gradient) != size_) {
      this->fault = {"the gradient has # entries for # parameters", length_of(*gradient), size_};
    }
    for (Index j = 0; j < size_; ++j) block(0, j) = this->fault ? 0 : static_cast<Scalar>(entry_of(*gradient, j));
  }

  template <class Matrix>
  void add_supplied_hessian(const Matrix& hessian, Scalar factor, Block<Scalar> total) {
    // Reading it as a result refuses an Eigen expression at compile time.
    if (value_or_null(hessian)->cols() != size_ || hessian.rows() != size_) {
      this->fault = {"the Hessian is # by # for # parameters", hessian.rows(), hessian.cols(), size_};
    } else if (factor != 0) {
      total.matrix() += factor * hessian.template cast<Scalar>();
    }
  }

  F& functor_;
  Index size_ = 0;                     ///< the number of parameters
  Scratch<Scalar, block_rows> cache_;  ///< the last p that was evaluated for its values, followed by those values
};

}  // namespace residua::detail
