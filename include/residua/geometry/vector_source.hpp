#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "residua/geometry/vector_kernel.hpp"
#include "residua/geometry/vector_rows.hpp"
#include "residua/model/lane_loop.hpp"
#include "residua/model/residual_buffer.hpp"
#include "residua/problem/observations.hpp"

namespace residua::detail {

/// The source of a vector fit, in which each observation has several residuals. VectorLayout gives the order of its
/// rows.
template <class F, class Data, class Point>
class VectorSource final : public Source<typename ParameterKind<Point>::Scalar> {
  using Traits = VectorTraits<F, Data, Point>;
  using Scalar = typename Traits::Scalar;
  using Evaluator = VectorEvaluator<F, Data, Point>;
  static constexpr int residuals = Traits::residuals;

 public:
  /// Checks the data and the noise, and leaves it to `open` to report a mistake. The noise in `settings` is given for
  /// observations, and is replaced by its equivalent for rows.
  VectorSource(F& functor, Data& data, Index size, Settings<Scalar>& settings)
      : functor_(functor), data_(data), size_(size), layout_{data.size(), 1, std::max<Index>(data.size(), 1)} {
    this->derivatives = Traits::plain_p ? Derivatives::finite_differences : Derivatives::dual_numbers;
    this->lanes = Traits::V::width;
    this->rows = data.size();
    refusal_ = data.open(settings.omit_missing);
    // The noise is checked while there is still one row for each observation, so that a message counts observations.
    if (!refusal_ && settings.noise.values != nullptr) refusal_ = Observations<Scalar>(*this, nullptr, settings).open();
    layout_ = {data.size(), residuals, VectorLayout::observations_per_block(residuals, size)};
    this->rows *= residuals;
    this->fixed_block_rows = residuals * layout_.batch;
    if (!refusal_ && settings.noise.values != nullptr) repeat_for_rows(settings.noise);
    if (!refusal_ && settings.noise.kind == NoiseKind::correlated) refusal_ = make_whitener(settings.noise);
  }

  Cause open(const Scalar* /*p*/, Index size) override {
    if (refusal_ || !EigenPlain<Point>) return refusal_;
    return check_parameter_count<typename Traits::Declared>(size);
  }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    if constexpr (EigenPlain<Point>) {
      evaluate(p, first / residuals, block);
    } else {
      const auto point = static_cast<MovingChart<Point>*>(this->chart)->stored_numbers_at(p);
      evaluate(point.data(), first / residuals, block);
    }
    if (whitener_) whiten_observations<residuals>(block, *whitener_);
  }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    for (Index i = 0; data_.has_missing() && i < count; ++i) {
      if (data_.is_missing(layout_.observation(first + i))) weights[i] = 0;
    }
  }

  [[nodiscard]] Cause fault_in_row(Index row) const override {
    return Cause::at("a residual of observation #, or its derivative, is not finite at the start",
                     layout_.observation(row));
  }

 private:
  /// A block's outputs stay on the stack up to this size, which is enough for about nine parameters.
  static constexpr Index outputs_on_stack = (block_rows + 2 * max_lanes) * 10;

  /// Fills the block with the rows of the observations from `first` on.
  void evaluate(const Scalar* p, Index first, Block<Scalar> block) const {
    const Index n = block.rows / residuals;
    Scalar storage[Data::count][block_rows];
    const auto columns = data_.read(first, n, storage);
    // If the observations fill whole registers, the evaluator can write straight into the block. A partly filled
    // register would overwrite the rows of the next residual.
    if (n % Traits::V::width == 0) {
      const VectorBlock<F, Data> in_place{functor_, data_, first, n};
      // With a stride of 0, each value overwrites its derivatives. That saves compiling the functor again for values.
      const Block<Scalar> out{block.data, n, 1, block.columns > 1 ? block.stride : 0};
      DivergentLanes divergent;
      run_kernel<Evaluator>(in_place, p, size_, columns, out, divergent);
      if (divergent.count == 0) return;
    }
    // Otherwise, or if lanes have diverged, the whole block is evaluated with one row for each observation. That is the
    // form in which `run_lanes` can correct divergent rows.
    const ResidualBuffer<Scalar, residuals, outputs_on_stack> outputs(n, Traits::plain_p ? 1 : size_ + 1);
    const VectorBlock<F, Data> in_columns{functor_, data_, first, 0};
    run_lanes<Evaluator>(in_columns, p, size_, columns, outputs.rows_for(n));
    outputs.copy_grouped(block);
  }

  /// Gives each row the sigma or weight of its observation.
  void repeat_for_rows(Noise<Scalar>& noise) {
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

  /// Factors the noise matrix of one observation. `fill` then whitens the rows itself, so they all have a sigma of 1.
  Cause make_whitener(Noise<Scalar>& noise) {
    const Cause cause = find_whitening_matrix(noise, block_of(whitener_.emplace()));
    noise = {NoiseKind::sigma, nullptr, 1, {}};
    // A cause that names no entry is about the matrix as a whole, and is put in terms of one observation.
    if (cause && cause.index() < 0) {
      return {"the noise matrix must be positive definite, and # by # as it is that of one observation", residuals,
              residuals};
    }
    return cause;
  }

  F& functor_;
  const Data& data_;
  Index size_;  ///< the number of parameters
  VectorLayout layout_;
  Cause refusal_;  ///< what the constructor found wrong, if anything
  Series noise_of_rows_;
  std::optional<Square<Scalar, residuals>> whitener_;
};

}  // namespace residua::detail
