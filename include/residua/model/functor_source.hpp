#pragma once

#include <algorithm>
#include <type_traits>

#include "residua/diff/hessian.hpp"
#include "residua/diff/tape.hpp"
#include "residua/model/callable.hpp"
#include "residua/model/source.hpp"

namespace residua {  // the same in every build
namespace detail {

template <class F, class Scalar, int N>
concept ConcreteFunctor = is_numeric<F> || requires(F& f, const ParametersFor<F, Scalar, N>& p) {
  f({p});
};

template <class F, class Scalar, int N>
concept GenericFunctor = requires(F& f, const CheckedVector<Forward<OneLane<Scalar>, 0>, N>& p) {
  f(p);
};

}  // namespace detail

/// A callable from the parameters, an Eigen vector, to the residuals: an Eigen vector, std::array or std::vector, or a
/// std::optional of one. It is generic in the scalar type or takes plain numbers.
///
/// It may have the members `jacobian(p)`, with d r[i] / d p[j] at (i, j), and `hessian(p, i)` for residual i.
template <class F, class Scalar = double, int N = dynamic>
concept ResidualFunctor = detail::ConcreteFunctor<std::remove_reference_t<F>, Scalar, N> ||
    detail::GenericFunctor<std::remove_reference_t<F>, Scalar, N>;

namespace detail {

/// The rows of a functor of the whole residual vector, or the one row of an objective.
template <class F, class Scalar, int N, bool IsObjective, bool WithHessian>
class FunctorSource final : public Source<Scalar> {
  static constexpr bool is_generic = !ConcreteFunctor<F, Scalar, N>;
  using Plain = ParametersFor<F, Scalar, N>;
  using Parameters = std::conditional_t<is_generic, Vector<Forward<OneLane<Scalar>, 0>, N>, Plain>;

  static constexpr bool has_jacobian = !IsObjective && requires(F & f, const Plain& p) { f.jacobian(p); };
  static constexpr bool has_gradient = IsObjective && requires(F & f, const Plain& p) { f.gradient(p); };
  static constexpr bool has_hessians = !IsObjective && requires(F & f, const Plain& p) { f.hessian(p, Index{}); };
  static constexpr bool has_hessian = IsObjective && requires(F & f, const Plain& p) { f.hessian(p); };

 public:
  explicit FunctorSource(F& functor) : functor_(functor) {
    this->whole = true;
    if (!has_jacobian && !has_gradient) {
      this->derivatives = is_generic ? Derivatives::dual_numbers : Derivatives::finite_differences;
    }
  }

  Cause open(const Scalar* p, Index size) override {
    if (const Cause cause = check_parameter_count<Plain>(size)) return cause;
    size_ = size;
    const ParameterWatch watch;
    const auto result = values_at(p);
    if (const Cause cause = watch.cause()) return cause;
    const auto* residuals = unless_failed(result);
    if (residuals == nullptr) return {"the functor fails at the start"};
    static_assert(!IsObjective || !Indexed<std::remove_cvref_t<decltype(*residuals)>>,
                  "An objective returns one number: to minimise the squares of a vector, leave objective() out.");
    this->rows = length_of(*residuals);
    last_.reserve(size + this->rows, 0);
    remember(p, result);
    return {};
  }

  void fill(const Scalar* p, Index /*first*/, const Block<Scalar>& block) override {
    const ParameterWatch watch;
    evaluate(p, block);
    if (const Cause cause = watch.cause()) this->fault = cause;
  }

  void refresh(const Scalar* /*start*/) override { last_[0] = not_a_number<Scalar>; }

  bool add_hessian(const Scalar* p, Index /*first*/, Index count, const Scalar* factors, Block<Scalar> total) override {
    if constexpr (has_hessian) {
      add_matrix(functor_.hessian(copy_parameters<Plain>(p, size_)), factors[0], total);
    } else if constexpr (has_hessians) {
      const auto plain = copy_parameters<Plain>(p, size_);
      for (Index i = 0; i < count; ++i) add_matrix(functor_.hessian(plain, i), factors[i], total);
    } else if constexpr (is_generic && WithHessian) {
      using T = SecondOrder<Scalar, N>;
      const auto weighted_sum = [&](const CheckedVector<T, N>& seeded) {
        T sum = 0;
        const bool whole_length = each_entry<T>(functor_(seeded), [&](Index i, const T& entry) {
          if (factors[i] != 0) sum += factors[i] * entry;
        });
        return whole_length ? sum : sum * not_a_number<Scalar>;
      };
      add_exact_hessian<N>(weighted_sum, p, total);
    }
    return has_hessian || has_hessians || (is_generic && WithHessian);
  }

 private:
  /// Derivatives carried by one evaluation.
  static constexpr int chunk = N != dynamic && N <= most_forward ? N : 8;

  void evaluate(const Scalar* p, const Block<Scalar>& block) {
    constexpr bool by_duals = is_generic && !has_jacobian && !has_gradient;
    if (block.columns > 1) {
      if constexpr (by_duals && IsObjective && chunk != N) return fill_from_tape(p, block);
      else if constexpr (by_duals) return fill_forward(p, block);
      else if constexpr (has_jacobian) copy_jacobian(functor_.jacobian(copy_parameters<Plain>(p, size_)), block);
      else if constexpr (has_gradient) copy_gradient(functor_.gradient(copy_parameters<Plain>(p, size_)), block);
    }
    if (!std::equal(p, p + size_, last_.data())) remember(p, values_at(p));
    std::copy_n(last_.data() + size_, block.rows, block.last_column());
  }

  auto values_at(const Scalar* p) {
    const auto parameters = copy_parameters<Parameters>(p, size_);
    static_assert(!std::is_void_v<decltype(functor_(parameters))>,
                  "The functor returns nothing: return the residuals, as in `return std::array{...};`.");
    return functor_(parameters);
  }

  /// Calls `take(i, residual)` for each residual. False if the evaluation failed or broke the rules.
  template <class T, class Result, class Take>
  bool each_entry(const Result& result, Take take) {
    const auto* residuals = unless_failed(result);
    if (residuals == nullptr) return false;
    if (length_of(*residuals) != this->rows) {
      this->fault = {"the functor's length changed from # to # between calls", this->rows, length_of(*residuals)};
      return false;
    }
    static_assert(std::is_constructible_v<T, decltype(entry_of(*residuals, 0))>,
                  "Return the residuals as a std::array, a std::vector or an Eigen vector of numbers.");
    for (Index i = 0; i < this->rows; ++i) take(i, static_cast<T>(entry_of(*residuals, i)));
    return true;
  }

  /// A solver asks for the values at a point and then, if it accepts the point, for the derivatives there.
  template <class Result>
  void remember(const Scalar* p, const Result& result) {
    using T = std::conditional_t<is_generic, typename Parameters::Scalar, Scalar>;
    Scalar* values = std::copy_n(p, size_, last_.data());
    if (!each_entry<T>(result, [&](Index i, const T& entry) { values[i] = number_in(entry); })) {
      std::fill_n(values, this->rows, not_a_number<Scalar>);
    }
  }

  void fill_forward(const Scalar* p, Block<Scalar> block) {
    using T = Forward<OneLane<Scalar>, chunk>;
    CheckedVector<T, N> seeded;
    seeded.allocate(size_);
    for (Index left = 0; left < size_; left += chunk) {
      for (Index j = 0; j < size_; ++j) seeded[j] = {p[j], decltype(T::slopes)::unit(j - left)};
      const Index width = std::min<Index>(chunk, size_ - left);
      const auto store = [&](Index i, const T& entry) {
        for (Index k = 0; k < width; ++k) block(i, left + k) = entry.slopes[k][0];
        block(i, size_) = entry.value[0];
      };
      if (!each_entry<T>(functor_(std::as_const(seeded)), store)) return block.fill(not_a_number<Scalar>);
    }
  }

  void fill_from_tape(const Scalar* p, Block<Scalar> block) {
    using T = Dual<OneLane<Scalar>, typename Tape<OneLane<Scalar>, 1>::Partials>;
    Tape<OneLane<Scalar>, 1> tape(size_);
    CheckedVector<T, N> seeded;
    seeded.allocate(size_);
    for (Index j = 0; j < size_; ++j) seeded[j] = {p[j], tape.variable(j)};
    const auto store = [&](Index, const T& value) {
      tape.close(value.slopes, block.data, block.stride);
      block(0, size_) = value.value[0];
    };
    if (!each_entry<T>(functor_(std::as_const(seeded)), store)) block.fill(not_a_number<Scalar>);
  }

  template <class Result>
  void copy_jacobian(const Result& result, Block<Scalar> block) {
    const auto* jacobian = unless_failed(result);
    if (jacobian != nullptr && jacobian->rows() == block.rows && jacobian->cols() == size_) {
      block.middle_columns(0, size_).matrix() = jacobian->matrix().template cast<Scalar>();
      return;
    }
    if (jacobian != nullptr) {
      this->fault = {
          "the Jacobian is # by #, but needs a row for each of the # residuals and a column for each parameter",
          jacobian->rows(), jacobian->cols(), block.rows};
    }
    block.fill(not_a_number<Scalar>);
  }

  template <class Gradient>
  void copy_gradient(const Gradient& result, Block<Scalar> block) {
    const auto& gradient = *unless_failed(result);
    if (length_of(gradient) != size_)
      this->fault = {"the gradient has # entries for # parameters", length_of(gradient), size_};
    for (Index j = 0; j < size_; ++j) block(0, j) = this->fault ? 0 : static_cast<Scalar>(entry_of(gradient, j));
  }

  template <class Matrix>
  void add_matrix(const Matrix& hessian, Scalar factor, Block<Scalar> total) {
    if (unless_failed(hessian)->cols() != size_ || hessian.rows() != size_) {
      this->fault = {"the Hessian is # by # for # parameters", hessian.rows(), hessian.cols(), size_};
    } else if (factor != 0) {
      total.matrix() += factor * hessian.template cast<Scalar>();
    }
  }

  F& functor_;
  Index size_ = 0;
  Scratch<Scalar, block_rows> last_;  ///< the last point evaluated for its values, then those
};

}  // namespace detail
}  // namespace residua
