#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "residua/geometry/vector_kernel.hpp"
#include "residua/geometry/vector_rows.hpp"
#include "residua/problem/observations.hpp"

namespace residua::detail {

/// The rows of a functor of one observation over its data, in the order of a VectorLayout.
template <class F, class Data, class Point>
class VectorSource final : public Source<typename ParameterKind<Point>::Scalar> {
  using Traits = VectorTraits<F, Data, Point>;
  using Scalar = typename Traits::Scalar;
  using Evaluator = VectorEvaluator<F, Data, Point>;
  static constexpr int residuals = Traits::residuals;

 public:
  /// Checks the data, and takes over the noise of `settings`, which is per observation.
  VectorSource(F& functor, Data& data, Index size, Settings<Scalar>& settings)
      : functor_(functor), data_(data), size_(size), layout_{data.size(), 1, std::max<Index>(data.size(), 1)} {
    this->derivatives = Traits::plain_p ? Derivatives::finite_differences : Derivatives::dual_numbers;
    this->lanes = Traits::V::width;
    this->rows = data.size();
    refusal_ = data.open(settings.omit_missing);
    // With a row for each observation as yet, a fault in the noise is given the observation's index.
    if (!refusal_ && settings.noise.values != nullptr) refusal_ = Observations<Scalar>(*this, nullptr, settings).open();
    layout_ = {data.size(), residuals, VectorLayout::batch_for(residuals, size)};
    this->rows *= residuals;
    this->fixed_block = residuals * layout_.batch;
    if (!refusal_ && settings.noise.values != nullptr) spread(settings.noise);
    if (!refusal_ && settings.noise.kind == NoiseKind::correlated) refusal_ = factor(settings.noise);
  }

  Cause open(const Scalar* /*p*/, Index size) override {
    return refusal_ || !EigenPlain<Point> ? refusal_ : check_parameter_count<typename Traits::Declared>(size);
  }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    if constexpr (EigenPlain<Point>) evaluate(p, first / residuals, block);
    else evaluate(static_cast<MovingChart<Point>*>(this->chart)->numbers_beside(p).data(), first / residuals, block);
    if (whitener_) mix_residuals<residuals>(block, *whitener_);
  }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    for (Index i = 0; data_.has_gaps() && i < count; ++i) {
      if (data_.is_missing(layout_.observation(first + i))) weights[i] = 0;
    }
  }

  [[nodiscard]] Cause fault_in_row(Index row) const override {
    return Cause::at("a residual of observation #, or its derivative, is not finite at the start",
                     layout_.observation(row));
  }

 private:
  void evaluate(const Scalar* p, Index first, Block<Scalar> block) const {
    const Index n = block.rows / residuals;
    Scalar scratch[Data::count][block_rows];
    const auto columns = data_.read(first, n, scratch);
    if (n % Traits::V::width == 0) {
      // For the values alone all columns are made to coincide, which spares compiling the functor a second time.
      const VectorBlock<F, Data> in_place{functor_, data_, first, n};
      DivergentLanes strays;
      run_kernel<Evaluator>(in_place, p, size_, columns, {block.data, n, 1, block.columns > 1 ? block.stride : 0},
                            strays);
      if (strays.count == 0) return;
    }
    // A last register would overwrite the next residual's rows, and lanes that branched must be run again.
    const Index outputs = Traits::plain_p ? 1 : size_ + 1;
    const Buffer<Scalar, (block_rows + 32) * 10> apart(n, residuals * outputs);
    const VectorBlock<F, Data> in_columns{functor_, data_, first, 0};
    run_lanes<Evaluator>(in_columns, p, size_, columns, apart.middle_rows(0, n));
    for (Index c = 0; c < residuals; ++c) {
      for (Index j = 0; j < block.columns; ++j) {
        std::copy_n(apart.column((c + 1) * outputs - block.columns + j), n, &block(c * n, j));
      }
    }
  }

  /// Gives each row the sigma or weight of its observation.
  void spread(Noise<Scalar>& noise) {
    Vector<Scalar> values(this->rows);
    Scalar scratch[block_rows];
    for (Index first = 0; first < layout_.observations; first += layout_.batch) {
      const Index n = std::min(layout_.batch, layout_.observations - first);
      const Scalar* given = noise.values->read(first, n, scratch);
      for (Index c = 0; c < residuals; ++c) std::copy_n(given, n, &values[first * residuals + c * n]);
    }
    noise_of_rows_ = Series(std::move(values));
    noise.values = &noise_of_rows_;
  }

  /// Finds the matrix that whitens one observation, after which all rows have a sigma of one.
  Cause factor(Noise<Scalar>& noise) {
    std::array<Scalar, residuals> all_kept;
    all_kept.fill(1);
    Whitener<Scalar> whiten;
    const Cause cause = noise.factor(all_kept, whiten);
    noise = {NoiseKind::sigma, nullptr, 1, {}};
    if (cause && cause.index() < 0) {
      return {"the noise matrix must be positive definite, and # by # as it is that of one observation", residuals,
              residuals};
    }
    if (!cause) whiten(block_of(whitener_.emplace(Square<Scalar, residuals>::Identity())));
    return cause;
  }

  F& functor_;
  const Data& data_;
  Index size_;
  VectorLayout layout_;
  Cause refusal_;
  Series noise_of_rows_;
  std::optional<Square<Scalar, residuals>> whitener_;
};

}  // namespace residua::detail
