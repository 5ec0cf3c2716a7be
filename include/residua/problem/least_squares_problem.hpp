#pragma once

#include <algorithm>
#include <cmath>

#include "residua/algebra/packed.hpp"
#include "residua/algebra/quadratic.hpp"
#include "residua/core/checked_parameters.hpp"
#include "residua/problem/robust_scale.hpp"

namespace residua::detail {

/// How much of the cost's shape a method uses.
enum class Order { gradient, gauss_newton, newton };

/// A least-squares problem: the cost of a stream of rows, and its Gauss-Newton model.
///
/// Where squares would overflow or underflow, columns are first multiplied by powers of two. That of the residuals is
/// 1 / unit(), and the cost and all its derivatives are then in units of unit()^2.
template <class Number>
class LeastSquaresProblem {
 public:
  using Scalar = Number;
  static constexpr bool is_squares = true;

  explicit LeastSquaresProblem(RowStream<Scalar>& its_stream)
      : stream(its_stream), size_(stream.size), sums_(size_ + 1, size_ + 1), numbers_(3 * size_ + 1), scale_(stream) {
    std::fill_n(stretch(), size_ + 1, Scalar(1));
  }

  RowStream<Scalar>& stream;
  bool uses_qr = false;   ///< factor the rows rather than form J'J
  bool keeps_qr = false;  ///< even where the pivots suggest that J'J would do

  void begin(const Scalar* p) {
    if (stream.settings.stage == Stage::rehearsed) {
      stream.loss_mode = LossMode::curved;
      stream.differences.checks = true;
    }
    scale_.begin(p);
  }

  /// A streamed source gives its derivatives in the same pass, since most points that are tried are accepted.
  Scalar cost(const Scalar* p, Order order) {
    sum_up(p, stream.source.whole ? Sums::squares : sums_for(order));
    return cost_;
  }

  /// The cost at a point whose derivatives will not be wanted.
  Scalar cost_alone(const Scalar* p) {
    sum_up(p, Sums::squares);
    return cost_;
  }

  /// Whether the cost at p is below `limit`. No row lowers it, so where it is far above, a few blocks settle that.
  bool costs_less(const Scalar* p, Scalar limit) {
    if (is_stretched_) return cost_alone(p) < limit;
    Scalar squares = 0;
    bool is_less = true;
    stream.scan_residuals(p, [&](const Block<Scalar>& residuals, const LossSums<Scalar>& loss_sums) {
      squares += dot(residuals.data, residuals.data, residuals.rows);
      return is_less = cost_of(loss_sums, squares) < limit;
    });
    return is_less;
  }

  /// The cost at p and, unless that exceeds `highest`, the packed [J r]'[J r]. It is for few rows and parameters, and
  /// does without the chunks, units and memory of `cost`.
  template <int N>
  Scalar pack(const Scalar* p, Scalar highest, PackedProducts<Scalar, N>& products) {
    if (highest < infinity<Scalar>) {
      Scalar squares = 0;
      const LossSums<Scalar> loss_sums = stream.each_piece(p, false, [&](const auto& piece) {
        squares += dot(piece.rows.data, piece.rows.data, piece.rows.rows);
        return true;
      });
      if (const Scalar cost = cost_of(loss_sums, squares); !(cost <= highest)) return cost;
    }
    LossSums<Scalar> loss_sums;
    do {
      loss_sums = stream.each_piece(p, true, [&](const auto& piece) {
        pack_products<N>(piece.rows, piece.first > 0, products);
        return true;
      });
    } while (stream.retune(p));
    note_derivatives();
    const int last = Extent<N>(size_).size();
    return cost_of(loss_sums, products[upper_place(last, last)]);
  }

  /// The model at p. False if the cost or a derivative is not finite.
  template <int N>
  bool expand(const Scalar* p, Order order, Quadratic<Scalar, N>& quadratic) {
    if (!linearise(p, sums_for(order))) return false;
    Scalar* relative = numbers_.data() + 2 * size_ + 1;
    for (Index j = 0; j < size_; ++j) relative[j] = is_stretched_ ? stretch()[j] / stretch()[size_] : 1;
    if (held_ == Sums::triangle) quadratic.from_root(sums_, relative);
    else if (held_ == Sums::products) quadratic.from_products(sums_, relative);
    else quadratic.from_diagonal(sums_, relative);
    return true;
  }

  /// The upper triangle of J'J + sum of r[i] H(r[i]). False where it is not to be had exactly.
  bool exact_hessian(const Scalar* p, Block<Scalar> hessian) {
    if (!is_plain() || stream.observations.whiten || stream.takes_differences()) return false;
    if (stream.settings.partition != nullptr) return false;
    const SmallBuffer<Scalar> products(size_ + 1, size_ + 1);
    products.fill(0);
    hessian.fill(0);
    bool available = true;
    stream.each_piece(p, true, [&](const auto& piece) {
      Scalar* factors = piece.rows.last_column();
      add_products<Scalar>(piece.rows, products);
      if (piece.factors != nullptr) scale_rows(piece.rows.middle_columns(size_, 1), piece.factors);
      return available = stream.source.add_hessian(p, piece.first, piece.rows.rows, factors, hessian);
    });
    for (Index j = 0; j < size_; ++j) {
      for (Index i = 0; i <= j; ++i) hessian(i, j) = (hessian(i, j) + products(i, j)) / unit() / unit();
    }
    return available;
  }

  [[nodiscard]] Scalar unit() const { return is_stretched_ ? 1 / stretch()[size_] : 1; }

  /// Chooses a unit in which the cost at p has all its digits. True if it changed.
  RESIDUA_OUTLINE bool rescale(const Scalar* p) {
    Scalar largest = 0;
    measure(p, false, &largest);
    return restretch(size_, largest);
  }

  /// Whether the cost is half the sum of the squares of the streamed residuals.
  [[nodiscard]] bool is_plain() const { return !stream.settings.loss && !stream.observations.is_poisson(); }

  /// Says that the undamped step would remove this fraction of the residuals' norm.
  void approach(Scalar fraction) {
    stream.loss_mode = fraction < Scalar(0.25) ? LossMode::curved : LossMode::cautious;
    // Differences are checked where the next point may be the last, and are central once they fail that or progress
    // slows.
    const Scalar last = std::exchange(last_fraction_, fraction);
    const bool is_near_end = fraction < Scalar(1e-2) && fraction * fraction < Scalar(1e-4) * last;
    if (is_near_end) sharpen_differences();
    if (fraction < Scalar(1e-3) && 3 * fraction > last) stream.differences.central = true;
  }

  /// Whether the last derivatives were forward differences that no check vouches for, given the least scaled pivot.
  [[nodiscard]] bool is_rough(Scalar pivot) const {
    return rough_error_ > most_checked_error || rough_error_ > 10 * most_checked_error * std::sqrt(pivot);
  }

  /// No verdict rests on rough differences, nor on short steps where the problem `is_delicate`. True if the
  /// derivatives have become better, so that the solve must go on.
  bool sharpen(const Scalar* p, bool is_delicate, Scalar pivot) {
    stream.differences.central = true;
    const bool lengthens = stream.takes_differences() && is_delicate && !std::exchange(has_long_steps_, true);
    return (lengthens && stream.lengthen_steps(p)) || is_rough(is_delicate ? 0 : pivot);
  }

  void forget_steps() {
    stream.differences.forget();
    has_long_steps_ = false;
  }

  /// True if the scale of the loss has changed, and with it the cost.
  bool update_loss_scale(const Scalar* p) { return scale_.update(p); }

  [[nodiscard]] Scalar derivative_error() const { return stream.takes_differences() ? stream.differences.error() : 0; }
  [[nodiscard]] Scalar data_size() const { return stream.observations.data_summary.size / unit(); }
  [[nodiscard]] Scalar noise() const {
    return stream.differences.noise() * stream.observations.data_summary.weight / unit();
  }

  [[nodiscard]] Scalar rank_tolerance() const {
    // The rows may be the triangular factor of many more observations.
    const Index rows = std::max(stream.all_rows(), stream.observations.data_summary.count);
    const Scalar rounding = detail::rank_tolerance<Scalar>(rows, size_);
    return std::max(rounding, std::min(4 * derivative_error(), Scalar(1e-3)));
  }

  /// How the loss weighed the rows of the last model.
  [[nodiscard]] LossMode loss_mode() const { return loss_mode_; }

  /// Beside a triangle: the length of the residuals that remain when the model has taken all it can.
  [[nodiscard]] Scalar beyond_reach() const { return std::abs(sums_(size_, size_)); }

  /// Makes the next request evaluate the rows anew.
  void forget() { held_ = Sums::none; }

 private:
  enum class Sums { none, squares, diagonal, products, triangle };
  static constexpr auto most_checked_error = Scalar(1e-5);

  [[nodiscard]] Sums sums_for(Order order) const {
    return order == Order::gradient ? Sums::diagonal : uses_qr ? Sums::triangle : Sums::products;
  }
  [[nodiscard]] Scalar* point() const { return numbers_.data(); }
  [[nodiscard]] Scalar* stretch() const { return numbers_.data() + size_; }

  /// The sum of the squares of column j of [J | r].
  [[nodiscard]] Scalar squares(Index j) const {
    return held_ == Sums::triangle ? dot(sums_.column(j), sums_.column(j), j + 1) : sums_(j, j);
  }

  /// A model that has read outside p, perhaps on a branch that the start did not take, ends the solve here.
  [[nodiscard]] Scalar cost_of(const LossSums<Scalar>& loss_sums, Scalar residual_squares) const {
    if (std::isnan(residual_squares)) [[unlikely]]
      stream.source.fault = MissingParameter::cause_in(residual_squares, stream.source.fault);
    if (is_plain()) return residual_squares / 2;
    const Scalar loss_unit = stream.loss_scale / unit();
    return stream.settings.loss ? loss_sums.loss * loss_unit * loss_unit : loss_sums.deviance / unit() / unit();
  }

  void sharpen_differences() {
    auto& differences = stream.differences;
    const bool has_failed = differences.checks && rough_error_ > most_checked_error;
    if (has_failed || epsilon_to<Scalar>(1, 2) > most_checked_error) differences.central = true;
    differences.checks = true;
  }

  void note_derivatives() {
    rough_error_ = stream.takes_differences() && !stream.differences.central ? stream.differences.checked_error() : 0;
    loss_mode_ = stream.loss_mode;
  }

  void sum_up(const Scalar* p, Sums wanted) {
    const auto add_rows = [&](Block<Scalar> rows, Block<Scalar> total) {
      for (Index j = 0; is_stretched_ && j < rows.columns; ++j) {
        const Scalar factor = stretch()[size_ + 1 - rows.columns + j];
        for (Index i = 0; factor != 1 && i < rows.rows; ++i) rows(i, j) *= factor;
      }
      if (wanted == Sums::triangle) return absorb_rows(rows, total);
      if (wanted != Sums::diagonal) return add_products(rows, total);
      for (Index j = 0; j <= size_; ++j) {
        if (j < size_) total(j, j) += dot(rows.column(j), rows.column(j), rows.rows);
        total(j, size_) += dot(rows.column(j), rows.last_column(), rows.rows);
      }
    };
    const auto add_total = [&](Block<Scalar> part, Block<Scalar> total) {
      wanted == Sums::triangle ? absorb_rows(part, total) : add_entries(part, total);
    };
    const bool with_jacobian = wanted != Sums::squares;
    const Block<Scalar> total = with_jacobian ? Block<Scalar>(sums_) : Block<Scalar>{&sums_(size_, size_), 1, 1, 1};
    const LossSums<Scalar> loss_sums = stream.reduce(p, with_jacobian, {add_rows, add_total}, total);
    held_ = wanted;
    std::copy_n(p, size_, point());
    if (with_jacobian) note_derivatives();
    cost_ = cost_of(loss_sums, squares(size_));
    // In a triangle a bad derivative spoils the residuals' column too.
    if (wanted == Sums::triangle && is_plain() && !std::isfinite(cost_)) sum_up(p, Sums::squares);
  }

  bool linearise(const Scalar* p, Sums wanted) {
    if (held_ != wanted || !std::equal(p, p + size_, point())) sum_up(p, wanted);
    if (!std::isfinite(cost_)) return false;
    for (Index j = 0; j < size_; ++j) {
      if (held_ != wanted || !in_safe_range(squares(j))) return repair(p, wanted);
    }
    return true;
  }

  /// For a column of J that is zero, not finite, or too large or small to square.
  RESIDUA_OUTLINE bool repair(const Scalar* p, Sums wanted) {
    const Scratch<Scalar, stack_parameters + 1> largest(size_ + 1);
    measure(p, true, largest.data());
    bool changed = held_ != wanted;
    if (first_not_finite(largest.data(), size_) >= 0 && !stream.takes_differences() && !stream.mends_gaps) {
      changed = stream.mends_gaps = true;
      measure(p, true, largest.data());
    }
    if (first_not_finite(largest.data(), size_) >= 0) return false;
    for (Index j = 0; j < size_; ++j) changed |= restretch(j, largest[j]);
    if (changed) sum_up(p, wanted);
    return held_ == wanted;
  }

  /// The largest magnitude in each column, or infinity where there is a NaN.
  void measure(const Scalar* p, bool with_jacobian, Scalar* largest) {
    const auto take = [](Block<Scalar> rows, Block<Scalar> total) {
      for (Index j = 0; j < rows.columns; ++j) {
        total(0, j) = std::max(total(0, j), largest_magnitude(rows.column(j), rows.rows));
      }
    };
    stream.reduce(p, with_jacobian, {take, take}, {largest, 1, with_jacobian ? size_ + 1 : 1, 1});
  }

  bool restretch(Index j, Scalar largest) {
    if (!(largest >= std::numeric_limits<Scalar>::min() && std::isfinite(largest))) return false;
    const auto rows = static_cast<Scalar>(stream.all_rows());
    const bool fits = in_safe_range(largest * largest / 4) && in_safe_range(largest * largest * rows);
    const Scalar factor = fits ? 1 : std::ldexp(Scalar(1), -std::ilogb(largest));
    if (std::exchange(stretch()[j], factor) == factor) return false;
    is_stretched_ = true;
    forget();
    return true;
  }

  Index size_;
  SmallBuffer<Scalar> sums_;
  Scratch<Scalar, 3 * stack_parameters + 1> numbers_;  ///< the point of the sums, the stretches, and their ratios
  RobustScale<Scalar> scale_;
  Sums held_ = Sums::none;
  LossMode loss_mode_ = LossMode::cautious;
  Scalar cost_ = 0;
  Scalar last_fraction_ = 1;
  bool is_stretched_ = false;
  Scalar rough_error_ = 0;  ///< of the last derivatives, if they were forward differences
  bool has_long_steps_ = false;
};

}  // namespace residua::detail
