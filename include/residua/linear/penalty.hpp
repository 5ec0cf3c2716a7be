#pragma once

#include <cmath>

#include "residua/core/start.hpp"
#include "residua/core/status.hpp"

namespace residua::detail {

/// The L of the penalty mu |L x|^2: the identity, a diagonal, or any matrix with a column per parameter.
template <class Scalar>
class Penalty {
 public:
  Penalty() = default;

  template <Numbers List>
  explicit Penalty(const List& diagonal) : form_(Form::diagonal), entries_(to_vector<Scalar>(diagonal)) {}

  template <EigenNumbers Matrix>
  requires(!Numbers<Matrix>) explicit Penalty(const Matrix& matrix)
      : form_(Form::matrix), entries_(matrix.matrix().template cast<Scalar>()) {}

  [[nodiscard]] bool is_diagonal() const { return form_ != Form::matrix; }
  [[nodiscard]] Index rows(Index size) const { return is_diagonal() ? size : entries_.rows(); }

  /// Whether L is a diagonal with no zero, so that a change of variables makes it the identity.
  [[nodiscard]] bool is_scaling() const { return is_diagonal() && (entries_.array() != 0).all(); }

  Scalar operator()(Index i, Index j) const {
    if (!is_diagonal()) return entries_(i, j);
    return i != j ? 0 : form_ == Form::identity ? 1 : entries_(j, 0);
  }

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
  Square<Scalar> entries_;
};

}  // namespace residua::detail
