#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <ranges>

#include "residua/algebra/ldlt.hpp"
#include "residua/problem/settings.hpp"
#include "residua/problem/vector_residual.hpp"
#include "residua/sparse/list.hpp"
#include "residua/sparse/weight_options.hpp"

namespace residua::detail {

/// The factor by which a Sigma or ResidualWeights multiplies row i, or NaN where its value is not allowed.
template <class Scalar>
Scalar row_factor(const Noise<Scalar>& noise, Index i) {
  const Scalar value = noise.at(i);
  const Scalar factor = noise.kind == NoiseKind::sigma ? 1 / value : value;
  return value >= 0 && std::isfinite(value) && std::isfinite(factor) ? factor : not_a_number<Scalar>;
}

/// Replaces each length |r| by the square root of its IRLS weight, and returns the cost. `scales` has a scale for each
/// residual, or is null where the loss has one for all.
template <class Loss, class Scalar, class V = NativeLanes<Scalar>>
RESIDUA_KERNEL Scalar weigh_lengths(const Loss& loss, Index count, Scalar* lengths, const Scalar* scales) {
  V total = 0;
  for (Index i = 0; i < count; i += V::width) {
    const V length = V::load(lengths + i, count - i);
    const V scale = scales != nullptr ? V::load(scales + i, count - i) : V(*loss.scale);
    const LossTerms<V> terms = loss.terms(length / scale);
    // A bounded loss would take an infinite residual for an outlier, so 0 * length makes the cost NaN.
    const V cost = select(isinf(scale), length * length / 2, scale * scale * terms.value + 0 * length);
    select(isinf(scale), 1, sqrt(terms.weight)).store(lengths + i);
    total += select(V::first(count - i), cost, 0);
  }
  return sum(total);
}

/// The noise and the loss of a group of residuals in a sparse problem. `take` checks and copies each option, and
/// `apply` weights the rows.
template <class Scalar>
class GroupWeights {
 public:
  GroupWeights() = default;
  /// For the group with this number, which has `count` residuals of `length` numbers each.
  GroupWeights(Index group, Index count, int length) : group_(group), count_(count), length_(length) {}

  bool is_absolute = false;  ///< whether the size of the noise was stated
  bool rejects = false;      ///< whether the loss may give distant residuals a weight of zero
  Index dropped = 0;         ///< how many residuals ResidualWeights gives a weight of zero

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
      if (!(scales_.emplace_back(each.scales.at<Scalar>(i)) > 0)) {
        return Cause::at("the loss scale of residual # of group # is not positive", i, group_);
      }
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
    roots_ = List<Scalar>(count_ * root_spacing_ + length_);  // `take_root` writes one column more than it needs
    Ldlt<Scalar, dynamic> factor(length_);
    Index i = 0;
    for (const auto& matrix : each.matrices) {
      if (matrix.rows() != length_ || matrix.cols() != length_) {
        return Cause::at("the information of residual # of group # must have # rows and columns", i, group_, length_);
      }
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
    const bool needs_common_scale = loss_ && scales_.empty() && count_ > 0;
    if (!needs_common_scale || (scale_ > 0 && std::isfinite(scale_))) return {};
    return {"the loss of group # needs a positive and finite scale, as in Huber{2.0}", group_};
  }

  /// Weights the residuals from `first` on, and returns their cost. `rows` has a row for each residual, and `length`
  /// columns for each of its derivatives and then for its value. `spare` has room for length (length + 1) columns.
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
      const auto value = [&](int m) { return V::load(&values(i, m)); };
      vector_length<V>(Extent<dynamic>(length_), value).store(spare.data + i);
    }
    const Scalar cost = loss_(rows.rows, spare.data, scales_.empty() ? nullptr : &scales_[first]);
    const bool has_jacobian = rows.columns > length_;
    if (has_jacobian) scale_rows(rows, spare.data);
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
      if (std::isnan(factors_.emplace_back(row_factor(noise, i)))) {
        return Cause::at(is_absolute ? "the sigma of residual # of group # is not positive and finite"
                                     : "the weight of residual # of group # is negative or not finite",
                         i, group_);
      }
      dropped += factors_[i] == 0 ? 1 : 0;
    }
    return {};
  }

  Cause take_matrix(const Noise<Scalar>& noise) {
    roots_ = List<Scalar>(Index{length_} * length_);
    return find_whitening_matrix<Scalar>(noise, {roots_.data(), length_, length_, length_});
  }

  /// Writes R with R'R = matrix to `root`, whose extra last column gets zeros. False unless the matrix is symmetric and
  /// positive definite, apart from rows and columns of zeros. It allocates nothing, since it runs for each residual.
  template <class Matrix>
  bool take_root(const Matrix& matrix, Ldlt<Scalar, dynamic>& factor, Block<Scalar> root) const {
    const auto entry = [&](Index i, Index j) { return static_cast<Scalar>(matrix(i, j)); };
    for (int j = 0; j < length_; ++j) {
      for (int i = 0; i <= j; ++i) {
        const Scalar diagonal_mean = std::sqrt(entry(i, i)) * std::sqrt(entry(j, j));
        const bool is_symmetric = std::abs(entry(i, j) - entry(j, i)) <= asymmetry_tolerance<Scalar> * diagonal_mean;
        // No entry of a semi-definite matrix exceeds that mean, and the factor of two allows for rounding. So a zero on
        // the diagonal must have zeros beside it.
        const bool is_bounded = std::abs(entry(i, j)) <= 2 * diagonal_mean;
        if (!is_symmetric || !is_bounded) return false;
      }
    }
    // A zero on the diagonal is factored as a one, and put back afterwards.
    if (!factor.factor([&](Index i, Index j) { return i == j && entry(i, i) == 0 ? 1 : entry(i, j); })) return false;
    factor.write_root(Vector<Scalar>::Zero(length_), root);
    for (int m = 0; m < length_; ++m) root(m, m) = entry(m, m) == 0 ? 0 : root(m, m);
    return true;
  }

  /// Multiplies each residual and each of its derivatives by the residual's whitening matrix.
  template <class V = NativeLanes<Scalar>>
  RESIDUA_KERNEL void whiten(Index first, Block<Scalar> rows, Block<Scalar> spare) const {
    const Index area = Index{length_} * length_;
    Scalar* roots = spare.data;              // the matrices of a register of residuals, with one in each lane
    Scalar* copy = roots + area * V::width;  // the vectors that are being overwritten
    const auto root = [&](int m, int k) { return V::load(roots + (m + k * length_) * V::width); };
    const auto entry = [&](int k) { return V::load(copy + k * V::width); };
    for (Index i = 0; i < rows.rows; i += V::width) {
      const bool has_new_roots = i == 0 || root_spacing_ > 0;
      for (Index lane = 0; has_new_roots && lane < V::width; ++lane) {
        const Scalar* from = &roots_[(first + std::min(i + lane, rows.rows - 1)) * root_spacing_];
        for (Index k = 0; k < area; ++k) roots[k * V::width + lane] = from[k];
      }
      for (Index j = 0; j < rows.columns; j += length_) {
        for (int m = 0; m < length_; ++m) V::load(&rows(i, j + m)).store(copy + m * V::width);
        const auto store = [&](int m, V whitened) { whitened.store(&rows(i, j + m)); };
        whiten_vector<V>(Extent<dynamic>(length_), root, entry, store);
      }
    }
  }

  Index group_ = 0;
  Index count_ = 0;
  int length_ = 0;
  List<Scalar> roots_;      ///< the whitening matrices, which are square roots of the information matrices
  Index root_spacing_ = 0;  ///< from one of them to the next; zero where one serves all residuals
  List<Scalar> factors_;    ///< of each residual, from Sigma or ResidualWeights
  std::function<Scalar(Index count, Scalar* lengths, const Scalar* scales)> loss_;  ///< calls weigh_lengths
  Scalar scale_ = 0;                                                                ///< that the loss was given, or 0
  List<Scalar> scales_;                                                             ///< from LossScales
};

}  // namespace residua::detail
