#pragma once

#include <cmath>

#include "residua/core/list_traits.hpp"
#include "residua/core/status.hpp"

namespace residua::detail {

/// Says what is wrong with mu, if anything.
template <class Scalar>
Cause damping_fault(Scalar mu) {
  return mu >= 0 && std::isfinite(mu) ? Cause() : Cause("mu must be finite and not negative");
}

/// The L in the damping term mu |L x|^2: the identity, a diagonal, or any matrix with a column per parameter.
template <class Scalar>
class Penalty {
 public:
  /// The identity.
  Penalty() = default;

  template <Numbers List>
  explicit Penalty(const List& diagonal) : form_(Form::diagonal), entries_(to_vector<Scalar>(diagonal)) {}

  template <EigenNumbers Matrix>
    requires(!Numbers<Matrix>)
  explicit Penalty(const Matrix& matrix) : form_(Form::matrix), entries_(matrix.matrix().template cast<Scalar>()) {}

  [[nodiscard]] bool is_diagonal() const { return form_ != Form::matrix; }

  /// The number of rows of L, for `size` parameters.
  [[nodiscard]] Index rows(Index size) const { return is_diagonal() ? size : entries_.rows(); }

  /// Whether L is a diagonal with no zero, so that a change of variables makes it the identity.
  [[nodiscard]] bool is_invertible_diagonal() const { return is_diagonal() && (entries_.array() != 0).all(); }

  /// Entry (i, j) of L.
  Scalar operator()(Index i, Index j) const {
    if (!is_diagonal()) return entries_(i, j);
    if (i != j) return 0;
    return form_ == Form::identity ? 1 : entries_(j, 0);
  }

  /// Says what is wrong with L for `size` parameters, if anything.
  [[nodiscard]] Cause fault(Index size) const {
    if (form_ == Form::diagonal && entries_.rows() != size) {
      return {"the diagonal of the damping has # entries for # parameters", entries_.rows(), size};
    }
    if (form_ == Form::matrix && entries_.cols() != size) {
      return {"the damping matrix has # columns for # parameters", entries_.cols(), size};
    }
    const Index bad = first_not_finite(entries_.data(), entries_.size());
    return bad < 0 ? Cause() : Cause::at("row # of the damping is not finite", bad % entries_.rows());
  }

 private:
  enum class Form { identity, diagonal, matrix };

  Form form_ = Form::identity;
  Square<Scalar> entries_;  ///< empty for the identity, and one column for a diagonal
};

}  // namespace residua::detail
