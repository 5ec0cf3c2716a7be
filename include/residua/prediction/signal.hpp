#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "residua/algebra/products.hpp"
#include "residua/core/series.hpp"
#include "residua/core/status.hpp"

namespace residua::detail {

/// A signal is processed in pieces of this many samples. Two such pieces stay in the first-level cache, and a sum that
/// is taken piece by piece keeps more digits than a running one.
inline constexpr Index piece_samples = 1024;

/// A view of the caller's samples that scales the largest to about 1, so that no product of them overflows, and may
/// subtract their mean. The scale is a power of two, so it adds no rounding.
template <class Scalar>
class Signal {
  using V = NativeLanes<Scalar>;

 public:
  explicit Signal(const Series& samples) : samples_(samples) {}

  /// Checks that the samples are finite, and finds their scale and mean. There must be at least one.
  Cause open(bool removes_mean) {
    Scalar piece[piece_samples];
    Scalar largest = std::numeric_limits<Scalar>::min();
    for (Index first = 0; first < size(); first += piece_samples) {
      const Index count = std::min(piece_samples, size() - first);
      const Scalar* values = samples_.read(first, count, piece);
      const Scalar most = largest_magnitude(values, count);
      if (std::isinf(most)) return Cause::at("signal[#] is not finite", first + first_not_finite(values, count));
      largest = std::max(largest, most);
    }
    scale_ = std::ldexp(Scalar(1), -std::ilogb(largest));
    if (removes_mean) find_mean(piece);
    return {};
  }

  [[nodiscard]] Index size() const { return samples_.size(); }
  /// What a scaled sample of 1 is in the caller's units.
  [[nodiscard]] Scalar unit() const { return 1 / scale_; }
  /// The mean that is subtracted, in the caller's units.
  [[nodiscard]] Scalar mean() const { return mean_ * unit(); }

  /// Writes `count` samples from `first` on, scaled and less the mean.
  void read(Index first, Index count, Scalar* to) const {
    const Scalar* values = samples_.read(first, count, to);
    const V scale = scale_, mean = mean_;
    Index i = 0;
    for (; i + V::width <= count; i += V::width) (V::load(values + i) * scale - mean).store(to + i);
    for (; i < count; ++i) to[i] = values[i] * scale_ - mean_;
  }

  /// The sums of x[t] x[t - k] over t >= `start`, for k = 0, ..., `order`. Samples before the first are zero.
  [[nodiscard]] Vector<Scalar> lagged_products(Index order, Index start) const {
    const Index reach = (order / lags_at_once + 1) * lags_at_once;  // how far the kernel reads back before a piece
    const Index piece = std::min(std::max(piece_samples, order), size());
    const Scratch<Scalar, 2 * piece_samples> window(reach + padded(piece));
    Scalar* now = window.data() + reach;
    Vector<Scalar> sums = Vector<Scalar>::Zero(order + 1);
    for (Index first = start; first < size(); first += piece) {
      const Index count = std::min(piece, size() - first);
      const Index past = std::min(reach, first);
      std::fill(window.data(), now - past, Scalar(0));
      read(first - past, past + count, now - past);
      std::fill(now + count, now + padded(count), Scalar(0));
      for (Index lag = 0; lag <= order; lag += lags_at_once) {
        add_lagged(now, now - lag, count, &sums[lag], std::min(lags_at_once, order + 1 - lag));
      }
    }
    return sums;
  }

 private:
  /// The kernel sums this many lags in one sweep, which is enough independent sums to hide most of their latency.
  static constexpr Index lags_at_once = 6;

  /// Adds the dot product now'(past - k) to totals[k], for each k < `kept`. All lags share the loads of `now`.
  RESIDUA_KERNEL static void add_lagged(const Scalar* now, const Scalar* past, Index count, Scalar* totals,
                                        Index kept) {
    V sums[lags_at_once] = {0, 0, 0, 0, 0, 0};
    for (Index i = 0; i < count; i += V::width) {
      const V sample = V::load(now + i);
      RESIDUA_UNROLL
      for (Index k = 0; k < lags_at_once; ++k) sums[k] = multiply_add(sample, V::load(past + i - k), sums[k]);
    }
    RESIDUA_UNROLL
    for (Index k = 0; k < lags_at_once; ++k) {
      if (k < kept) totals[k] += sum(sums[k]);
    }
  }

  /// Finds the mean from the differences to the first sample, so that a constant signal less its mean is exactly zero.
  void find_mean(Scalar* piece) {
    mean_ = samples_.at<Scalar>(0) * scale_;
    Scalar total = 0;
    for (Index first = 0; first < size(); first += piece_samples) {
      const Index count = std::min(piece_samples, size() - first);
      read(first, count, piece);
      total += Eigen::Map<Vector<Scalar>>(piece, count).sum();
    }
    mean_ += total / static_cast<Scalar>(size());
  }

  const Series& samples_;
  Scalar scale_ = 1;
  Scalar mean_ = 0;  ///< of the scaled samples
};

}  // namespace residua::detail
