#pragma once

// The noise and the loss of a group of residuals.

#include <cmath>
#include <functional>
#include <ranges>
#include <span>
#include <utility>

#include "residua/algebra/ldlt.hpp"
#include "residua/problem/settings.hpp"
#include "residua/sparse/list.hpp"

namespace residua {  // the same in every build

/// An information matrix, the inverse of a covariance, for each residual of a group. It views an lvalue, and owns
/// a temporary. A row and column of zeros says that nothing is known about that number of the residual.
template <std::ranges::sized_range Matrices>
struct InformationEach {
  explicit InformationEach(std::remove_reference_t<Matrices>&& each) : matrices(std::move(each)) {}
  explicit InformationEach(std::remove_reference_t<Matrices>& each
                               RESIDUA_LIFETIME_BOUND) requires std::is_reference_v<Matrices> : matrices(each) {}

  Matrices matrices;
};
template <class Matrices>
InformationEach(Matrices&&) -> InformationEach<Matrices>;

/// The scale of a group's loss for each of its residuals. Infinity leaves a residual to plain least squares.
struct LossScales {
  template <Numbers T>
  explicit LossScales(T&& each) : scales(std::forward<T>(each)) {}  // NOLINT(bugprone-forwarding-*)
  template <detail::OwningList T>
  explicit LossScales(T& each RESIDUA_LIFETIME_BOUND) : scales(each) {}

  detail::Series scales;
};

namespace detail {

template <class T>
inline constexpr bool is_information_each = false;
template <class Matrices>
inline constexpr bool is_information_each<InformationEach<Matrices>> = true;

template <class T>
concept GroupNoise = is_information_each<T> ||(NoiseOption<T> && !std::same_as<T, Poisson>);

/// What a Sigma or ResidualWeights multiplies row i by. NaN where its value is not allowed.
template <class Scalar>
Scalar row_factor(const Noise<Scalar>& noise, Index i) {
  const Scalar value = noise.at(i);
  const Scalar factor = noise.kind == NoiseKind::sigma ? 1 / value : value;
  return value >= 0 && std::isfinite(value) && std::isfinite(factor) ? factor : not_a_number<Scalar>;
}

/// Replaces the lengths |r| in `lengths` with the square roots of the loss's weights, and returns the cost.
template <class Loss, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL Scalar weigh_lengths(const Loss& loss, Index count, Scalar* lengths, const Scalar* scales) {
  V total = 0;
  for (Index i = 0; i < count; i += V::width) {
    const V length = V::load(lengths + i, count - i);
    const V scale = scales != nullptr ? V::load(scales + i, count - i) : V(*loss.scale);
    const LossTerms<V> terms = loss.terms(length / scale);
    // A residual that is not finite is a failure, not an outlier.
    const V cost = select(isinf(scale), length * length / 2, scale * scale * terms.value + 0 * length);
    select(isinf(scale), 1, sqrt(terms.weight)).store(lengths + i);
    total += select(V::first(count - i), cost, 0);
  }
  return sum(total);
}

template <class Scalar>
class GroupWeights {
 public:
  GroupWeights() = default;
  GroupWeights(Index group, Index count, int length) : group_(group), count_(count), length_(length) {}

  bool is_absolute = false;  ///< whether the size of the noise was stated
  bool rejects = false;      ///< whether far residuals may have no pull at all
  Index dropped = 0;         ///< residuals with a weight of zero

  template <LossOption Loss>
  Cause take(const Loss& loss) {
    rejects = Loss::rejects;
    scale_ = static_cast<Scalar>(loss.scale.value_or(0));
    loss_ = [loss](Index count, Scalar* lengths, const Scalar* scales) {
      return weigh_lengths(loss, count, lengths, scales);
    };
    return {};
  }

  Cause take(const LossScales& each) {
    if (const Cause cause = check_count(each.scales.size())) return cause;
    for (Index i = 0; i < count_; ++i) {
      if (!(scales_.emplace_back(each.scales.at<Scalar>(i)) > 0))
        return Cause::at("the loss scale of residual # of group # is not positive", i, group_);
    }
    return {};
  }

  template <NoiseOption Option>
  Cause take(const Option& option) {
    const Noise<Scalar> noise = option.template noise<Scalar>();
    is_absolute = noise.kind != NoiseKind::relative_weights;
    return noise.kind == NoiseKind::correlated ? take_matrix(noise) : take_factors(noise);
  }

  template <class Matrices>
  Cause take(const InformationEach<Matrices>& each) {
    if (const Cause cause = check_count(std::ranges::ssize(each.matrices))) return cause;
    is_absolute = true;
    root_spacing_ = Index{length_} * length_;
    roots_ = List<Scalar>(count_ * root_spacing_ + length_);
    Ldlt<Scalar, dynamic> factor(length_);
    Index i = 0;
    for (const auto& matrix : each.matrices) {
      if (matrix.rows() != length_ || matrix.cols() != length_)
        return Cause::at("the information of residual # of group # must have # rows and columns", i, group_, length_);
      if (!take_root(matrix, factor, {&roots_[i * root_spacing_], length_, length_ + 1, length_})) {
        return Cause::at("the information of residual # of group # is not symmetric and positive definite", i, group_);
      }
      ++i;
    }
    return {};
  }

  /// What is wrong once all options have been taken.
  [[nodiscard]] Cause fault() const {
    if (!loss_ && !scales_.empty()) return {"group # has LossScales but no loss", group_};
    if (!loss_ || !scales_.empty() || count_ == 0 || (scale_ > 0 && std::isfinite(scale_))) return {};
    return {"the loss of group # needs a positive and finite scale, as in Huber{2.0}", group_};
  }

  /// Weighs the residuals from `first` on, whose columns end with their values, and returns their cost. `spare` has a
  /// column for each number of a matrix of the residual's size, and one more for each of its rows.
  template <class V = NativeLanes<Scalar>>
  Scalar apply(Index first, Block<Scalar> rows, Block<Scalar> spare) const {
    if (!roots_.empty()) whiten(first, rows, spare);
    if (!factors_.empty()) scale_rows(rows, &factors_[first]);
    const Block<Scalar> values = rows.middle_columns(rows.columns - length_, length_);
    if (!loss_) {
      Scalar squares = 0;
      for (int m = 0; m < length_; ++m) squares += dot(values.column(m), values.column(m), rows.rows);
      return squares / 2;
    }
    for (Index i = 0; i < rows.rows; i += V::width) {
      V square = 0;
      for (int m = 0; m < length_; ++m) square += V::load(&values(i, m)) * V::load(&values(i, m));
      sqrt(square).store(spare.data + i);
    }
    const Scalar cost = loss_(rows.rows, spare.data, scales_.empty() ? nullptr : &scales_[first]);
    if (rows.columns > length_) scale_rows(rows, spare.data);
    return cost;
  }

 private:
  [[nodiscard]] Cause check_count(Index given) const {
    return given == count_ ? Cause()
                           : Cause("an option of group # has # entries for # residuals", group_, given, count_);
  }

  Cause take_factors(const Noise<Scalar>& noise) {
    if (const Cause cause = check_count(noise.values != nullptr ? noise.values->size() : count_)) return cause;
    for (Index i = 0; i < count_; ++i) {
      if (std::isnan(factors_.emplace_back(row_factor(noise, i))))
        return Cause::at(is_absolute ? "the sigma of residual # of group # is not positive and finite"
                                     : "the weight of residual # of group # is negative or not finite",
                         i, group_);
      dropped += factors_[i] == 0 ? 1 : 0;
    }
    return {};
  }

  Cause take_matrix(const Noise<Scalar>& noise) {
    Whitener<Scalar> whitener;
    if (const Cause cause = noise.factor(List<Scalar>(length_, 1), whitener)) return cause;
    roots_ = List<Scalar>(Index{length_} * length_);
    for (int m = 0; m < length_; ++m) roots_[m * (length_ + 1)] = 1;
    whitener({roots_.data(), length_, length_, length_});
    return {};
  }

  /// Writes R with R'R = matrix, and zeros in the last column of `root`.
  template <class Matrix>
  bool take_root(const Matrix& matrix, Ldlt<Scalar, dynamic>& factor, Block<Scalar> root) const {
    const auto entry = [&](Index i, Index j) { return static_cast<Scalar>(matrix(i, j)); };
    for (int j = 0; j < length_; ++j) {
      for (int i = 0; i <= j; ++i) {
        const Scalar size = std::sqrt(entry(i, i)) * std::sqrt(entry(j, j));
        const bool is_symmetric = std::abs(entry(i, j) - entry(j, i)) <= epsilon_to<Scalar>(3, 8) * size;
        if (!is_symmetric || !(std::abs(entry(i, j)) <= 2 * size)) return false;
      }
    }
    if (!factor.factor([&](Index i, Index j) { return i == j && entry(i, i) == 0 ? 1 : entry(i, j); })) return false;
    factor.write_root(Vector<Scalar>::Zero(length_), root);
    for (int m = 0; m < length_; ++m) root(m, m) = entry(m, m) == 0 ? 0 : root(m, m);
    return true;
  }

  /// Multiplies each column of each residual's [J | r] by its root.
  template <class V = NativeLanes<Scalar>>
  RESIDUA_KERNEL void whiten(Index first, Block<Scalar> rows, Block<Scalar> spare) const {
    const Index area = Index{length_} * length_;
    Scalar* root = spare.data;
    Scalar* column = root + area * V::width;
    for (Index i = 0; i < rows.rows; i += V::width) {
      for (Index lane = 0; lane < V::width && (i == 0 || root_spacing_ > 0); ++lane) {
        const Scalar* from = &roots_[(first + std::min(i + lane, rows.rows - 1)) * root_spacing_];
        for (Index k = 0; k < area; ++k) root[k * V::width + lane] = from[k];
      }
      for (Index j = 0; j < rows.columns; j += length_) {
        for (int m = 0; m < length_; ++m) V::load(&rows(i, j + m)).store(column + m * V::width);
        for (int m = 0; m < length_; ++m) {
          V total = 0;
          for (int k = 0; k < length_; ++k)
            total += V::load(root + (m + k * length_) * V::width) * V::load(column + k * V::width);
          total.store(&rows(i, j + m));
        }
      }
    }
  }

  Index group_ = 0;
  Index count_ = 0;
  int length_ = 0;
  List<Scalar> roots_;      ///< square roots of information matrices
  Index root_spacing_ = 0;  ///< zero where one serves all
  List<Scalar> factors_;
  std::function<Scalar(Index count, Scalar* lengths, const Scalar* scales)> loss_;
  Scalar scale_ = 0;
  List<Scalar> scales_;
};

}  // namespace detail
}  // namespace residua
