#pragma once

#include <algorithm>
#include <type_traits>

#include "residua/joint/complex.hpp"
#include "residua/model/curve_source.hpp"

namespace residua::detail {

template <class Z>
const Z& as_complex(const Z& z) {
  static_assert(
      requires { z.imag(); }, "A model of complex y returns a complex number, such as p[0] + 1i * p[1] * x.");
  return z;
}

/// Evaluates a complex model once, on plain or forward dual numbers, and writes the outputs of the imaginary part after
/// those of the real one.
template <class Model, class Data, class Lane, bool PlainX, class Parameters>
class ComplexEvaluator {
 public:
  using V = Lane;
  using T = typename Parameters::Scalar;

  ComplexEvaluator(Model& model, const typename V::Scalar* p, Index size) : model_(model) {
    if constexpr (Arithmetic<T>) p_ = copy_parameters<Parameters>(p, size);
    if constexpr (slopes > 0) {
      RESIDUA_UNROLL
      for (int j = 0; j < slopes; ++j) p_[j] = {p[j], Partials<V, slopes>::unit(j)};
    }
  }

  void evaluate(const std::array<V, Data::count>& x, typename V::Scalar* to, Index stride) const {
    const auto z = model_(make_point<std::conditional_t<PlainX, typename V::Scalar, T>, Data>(x), p_);
    store(static_cast<T>(as_complex(z).real()), to, stride);
    store(static_cast<T>(z.imag()), to + (slopes + 1) * stride, stride);
  }

 private:
  static constexpr int slopes = Arithmetic<T> ? 0 : Parameters::SizeAtCompileTime;

  static void store(const T& part, typename V::Scalar* to, Index stride) {
    if constexpr (slopes > 0) {
      RESIDUA_UNROLL
      for (int j = 0; j < slopes; ++j) part.slopes[j].store(to + j * stride);
    }
    lanes_in<V>(part).store(to + slopes * stride);
  }

  Model& model_;
  CheckedParameters<Parameters> p_;
};

/// The same outputs from a tape, which gives the derivatives of one part at a time.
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
  Index outputs_;
};

/// A model with nothing to compile, whose source checks x and counts the points.
struct NoModel {
  template <class X, class Parameters>
  auto operator()(const X& /*x*/, const Parameters& p) const {
    return p[0];
  }
};

/// The rows of a complex model: two for each x, the real part first.
template <class Model, class Data, class Scalar, int N>
class ComplexSource final : public Source<Scalar> {
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  using V = typename Traits::V;
  static constexpr bool by_duals = !Traits::plain_p;
  static constexpr bool by_tape = by_duals && Traits::by_tape;
  using Parameters =
      std::conditional_t<by_duals, Vector<Forward<V, by_tape || !by_duals ? 0 : N>, N>, typename Traits::Plain>;
  using Evaluator = std::conditional_t<by_tape, ComplexReverseEvaluator<Model, Data, V, Traits::plain_x, N>,
                                       ComplexEvaluator<Model, Data, V, Traits::plain_x, Parameters>>;

 public:
  ComplexSource(Model& model, const Data& x, bool omit_missing)
      : points(no_model, x, omit_missing), curve_(model, x, 0), omit_missing_(omit_missing) {
    this->rows = 2 * x.size();
    this->derivatives = by_duals ? Derivatives::dual_numbers : Derivatives::finite_differences;
    this->lanes = V::width;
  }

  CurveSource<const NoModel, Data, Scalar, 1, false> points;  ///< a row for each x

  Cause open(const Scalar* p, Index size) override {
    curve_.size = size;
    if (const Cause cause = check_parameter_count<typename Traits::Plain>(size)) return cause;
    if (const Cause cause = points.open(p, 1)) return cause;
    for (Index row = 0; omit_missing_ && row < points.rows && curve_.stand_in < 0; ++row) {
      if (!is_missing(row)) curve_.stand_in = row;
    }
    return {};
  }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    constexpr Index most = block_rows / 2;
    const Index outputs = by_duals ? curve_.size + 1 : 1;
    const Buffer<Scalar, 2 * (most + 16) * 17> parts(most, 2 * outputs);
    for (Index done = 0; done < block.rows;) {
      const Index skipped = (first + done) % 2;
      const Index count = std::min(2 * most - skipped, block.rows - done);
      curve_.template run<Evaluator>(p, (first + done) / 2, parts.middle_rows(0, (skipped + count + 1) / 2));
      for (Index j = 0; j < block.columns; ++j) {
        const Scalar* real = parts.column(outputs - block.columns + j);
        interleave(real, real + outputs * parts.stride, skipped, count, &block(done, j));
      }
      done += count;
    }
  }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    for (Index i = 0; i < count; ++i) points.drop_missing((first + i) / 2, 1, weights + i);
  }

 private:
  static constexpr NoModel no_model{};

  [[nodiscard]] bool is_missing(Index row) const {
    Scalar weight = 1;
    points.drop_missing(row, 1, &weight);
    return weight == 0;
  }

  /// Writes `count` of real[0], imaginary[0], real[1], ..., without the first if it is `skipped`.
  static void interleave(const Scalar* real, const Scalar* imaginary, Index skipped, Index count, Scalar* to) {
    if (skipped != 0) {
      *to++ = *imaginary++;
      ++real;
      --count;
    }
    for (Index i = 0; i < count / 2; ++i) {
      to[2 * i] = real[i];
      to[2 * i + 1] = imaginary[i];
    }
    if (count % 2 != 0) to[count - 1] = real[count / 2];
  }

  Curve<Model, Data, Scalar, N> curve_;
  bool omit_missing_;
};

}  // namespace residua::detail
