#pragma once

#include "residua/core/block.hpp"
#include "residua/core/range.hpp"
#include "residua/core/status.hpp"
#include "residua/model/chart.hpp"

namespace residua::detail {

/// The interface between a user's model and the solvers. A source evaluates a vector function f of the parameters and
/// its Jacobian J, a block of rows of [J | f] at a time. f holds the model's values, or its residuals if there is no y.
///
/// Only sources depend on the type of the model, so all the code that uses them is compiled once for all models.
template <class Scalar>
class Source {
 public:
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  Index rows = 0;                                   ///< the length of f
  Derivatives derivatives = Derivatives::supplied;  ///< where J comes from
  int lanes = 1;                                    ///< the SIMD lanes on which the model runs, for the report

  /// Whether `fill` must be asked for all rows at once. Otherwise it gives any block of them, from any thread.
  bool fills_all_rows = false;

  /// If this is not 0, `fill` must be asked for exactly this many rows at a time, except in the last block.
  Index fixed_block_rows = 0;

  /// Is set when an evaluation shows a mistake by the caller, such as a Jacobian of the wrong shape. It ends the solve.
  Cause fault;

  /// The chart if the parameters lie on a manifold, and otherwise null.
  Chart<Scalar>* chart = nullptr;

  /// A view of J if f = J p and J is already in memory by columns. Otherwise its `data` is null.
  Block<const Scalar> stored_jacobian;

  /// The message for a y whose length is not `rows`. It takes `rows` and then that length.
  const char* y_length_message = "there are # observations of x but # of y";

  /// Checks the model and its data against a start p of `size` parameters, and sets `rows` if that is not yet known.
  virtual Cause open(const Scalar* p, Index size) = 0;

  /// Fills a padded block with the rows of [J | f] at p from row `first` on, or with f alone if it has one column.
  /// A source that relies on finite differences is only asked for f.
  virtual void fill(const Scalar* p, Index first, const Block<Scalar>& block) = 0;

  /// Discards all that is cached about the model, since the caller's callback may have changed its constants.
  virtual void refresh(const Scalar* /*start*/) {}

  /// Refuses an entry of the source's own data, such as x, that the conversion to Scalar would blur.
  [[nodiscard]] virtual Cause check_rounding() const { return {}; }

  /// Adds the Hessian of the sum of factors[i] f[first + i], for i below `count`, to the upper triangle of `total`.
  /// Returns false if the source has no second derivatives.
  virtual bool add_hessian(const Scalar* /*p*/, Index /*first*/, Index /*count*/, const Scalar* /*factors*/,
                           Block<Scalar> /*total*/) {
    return false;
  }

  /// For OmitMissing: sets weights[i] to zero where the source's own data for row first + i are NaN.
  virtual void drop_missing(Index /*first*/, Index /*count*/, Scalar* /*weights*/) const {}

  /// Widens a range to hold each x, if the source has any.
  virtual void include_x(Range<Scalar>& /*range*/) const {}

  /// Explains a row that is not finite, if the source can say more than its index, such as which datum is to blame.
  [[nodiscard]] virtual Cause fault_in_row(Index /*row*/) const { return {}; }

 protected:
  Source() = default;
  ~Source() = default;
};

}  // namespace residua::detail
