#pragma once

// The source of a curve whose model returns a complex number. The real and the imaginary part are two rows of [J | f].

#include <algorithm>
#include <array>
#include <type_traits>

#include "residua/joint/complex.hpp"
#include "residua/model/curve.hpp"
#include "residua/model/residual_buffer.hpp"
#include "residua/model/source.hpp"

namespace residua::detail {

/// Returns a model's result unchanged, after checking at compile time that it is complex.
template <class Z>
const Z& as_complex(const Z& z) {
  static_assert(requires { z.imag(); }, "A model of complex y returns a complex number, such as p[0] + 1i * p[1] * x.");
  return z;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

/// Calls a complex model once, on plain numbers or forward-mode dual numbers. It writes the derivatives and the value
/// of the real part, and then those of the imaginary part.
template <class Model, class Data, class Lane, bool PlainX, class Parameters>
class ComplexEvaluator {
 public:
  using V = Lane;
  using T = typename Parameters::Scalar;

  ComplexEvaluator(Model& model, const typename V::Scalar* p, Index size) : model_(model) {
    p_.allocate(size);
    seed_parameters(p_, p);
  }

  void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    using X = std::conditional_t<PlainX, typename V::Scalar, T>;
    const auto z = model_(make_point<X, Data>(x), p_);
    store_row(static_cast<T>(as_complex(z).real()), to, stride);
    store_row(static_cast<T>(z.imag()), to + (derivative_count<T> + 1) * stride, stride);
  }

 private:
  Model& model_;
  CheckedParameters<Parameters> p_;
};

/// Writes the same outputs by reverse-mode differentiation. A tape gives the gradient of one real number, so the model
/// is called once for each part.
template <class Model, class Data, class Lane, bool PlainX, int N>
class ComplexReverseEvaluator {
 public:
  using V = Lane;

  ComplexReverseEvaluator(Model& model, const typename V::Scalar* p, Index size)
      : real_part_{model, false},
        imaginary_part_{model, true},
        real_(real_part_, p, size),
        imaginary_(imaginary_part_, p, size),
        outputs_(size + 1) {}

  void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) {
    for (int k = 0; k < 2; ++k) (k == 0 ? real_ : imaginary_).evaluate(x, to + k * outputs_ * stride, stride);
  }

  void finish() {
    real_.finish();
    imaginary_.finish();
  }

 private:
  /// One part of the model, as a real model. Both parts have the same type, so that they share their code.
  struct Part {
    Model& model;
    bool is_imaginary;

    auto operator()(const auto& x, const auto& p) const {
      const auto z = model(x, p);
      return is_imaginary ? as_complex(z).imag() : z.real();
    }
  };

  Part real_part_;
  Part imaginary_part_;
  ReverseEvaluator<Part, Data, V, PlainX, N> real_;
  ReverseEvaluator<Part, Data, V, PlainX, N> imaginary_;
  Index outputs_;  ///< the columns of each part
};

/// A source with one row for each x and no model. It serves to check y and its noise, which have an entry for each x,
/// and is never filled.
template <class Scalar, std::size_t Count>
class PointsOnlySource final : public Source<Scalar> {
 public:
  explicit PointsOnlySource(const PredictorReader<Scalar, Count>& x) : x_(x) { this->rows = x.size(); }

  Cause open(const Scalar* /*p*/, Index /*size*/) override { return {}; }
  void fill(const Scalar* /*p*/, Index /*first*/, const Block<Scalar>& /*block*/) override {}
  void drop_missing(Index first, Index count, Scalar* weights) const override {
    x_.drop_missing(first, count, weights);
  }

 private:
  const PredictorReader<Scalar, Count>& x_;
};

/// Gives the real part of model(x[i], p) as row 2 i, and the imaginary part as row 2 i + 1.
template <class Model, class Data, class Scalar, int N>
class ComplexSource final : public Source<Scalar> {
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  using V = typename Traits::V;
  static constexpr bool uses_duals = !Traits::plain_p;
  using Parameters =
      std::conditional_t<uses_duals, Vector<Forward<V, derivatives_per_pass<N>>, N>, typename Traits::Plain>;
  using Evaluator =
      std::conditional_t<uses_duals && Traits::uses_tape, ComplexReverseEvaluator<Model, Data, V, Traits::plain_x, N>,
                         ComplexEvaluator<Model, Data, V, Traits::plain_x, Parameters>>;

  Curve<Model, Data, Scalar, N> curve_;
  bool omit_missing_;

 public:
  ComplexSource(Model& model, const Data& x, bool omit_missing)
      : curve_(model, x, 0), omit_missing_(omit_missing), points(curve_.x) {
    this->rows = 2 * x.size();
    this->derivatives = uses_duals ? Derivatives::dual_numbers : Derivatives::finite_differences;
    this->lanes = V::width;
  }

  PointsOnlySource<Scalar, Data::count> points;

  Cause open(const Scalar* /*p*/, Index size) override { return curve_.open(size, omit_missing_); }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    constexpr Index most_points = block_rows / 2;
    // The outputs of one forward pass fit on the stack, with the padding that a Buffer adds to each column.
    constexpr Index on_stack = 2 * (most_points + padded(1)) * (max_forward_derivatives + 1);
    const ResidualBuffer<Scalar, 2, on_stack> parts(most_points, uses_duals ? curve_.size + 1 : 1);
    for (Index done = 0; done < block.rows;) {
      const Index skipped = (first + done) % 2;  // This is 1 if the rows begin with an imaginary part.
      const Index count = std::min(2 * most_points - skipped, block.rows - done);
      curve_.template run<Evaluator>(p, (first + done) / 2, parts.rows_for((skipped + count + 1) / 2));
      parts.copy_interleaved(block.middle_rows(done, count), skipped != 0);
      done += count;
    }
  }

  void include_x(Range<Scalar>& range) const override { curve_.x.include_in(range); }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    for (Index i = 0; i < count; ++i) curve_.x.drop_missing((first + i) / 2, 1, weights + i);
  }
};

}  // namespace residua::detail
