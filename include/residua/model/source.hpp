#pragma once

#include "residua/core/block.hpp"
#include "residua/core/status.hpp"
#include "residua/model/chart.hpp"

namespace residua::detail {

/// Where rows come from: a function f of the parameters with one entry per observation, and its Jacobian J.
///
/// This is the only seam that depends on the type of the user's model. All that lies beyond it is compiled once.
template <class Scalar>
class Source {
 public:
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  Index rows = 0;
  Derivatives derivatives = Derivatives::supplied;
  int lanes = 1;
  bool whole = false;  ///< it gives all its rows at once, rather than any block of them from any thread
  Cause fault;         ///< set by an evaluation that breaks the rules; it ends the solve

  Index fixed_block = 0;           ///< unless 0, it is asked for this many rows at a time, and then for the rest
  Chart<Scalar>* chart = nullptr;  ///< null unless the parameters lie on a manifold

  Block<const Scalar> stored;  ///< J, where f = J p and J lies in memory by columns; else its data are null
  const char* mismatch = "there are # observations of x but # of y";  ///< the cause where y has another length

  /// Checks the source against a start, and sets `rows`.
  virtual Cause open(const Scalar* p, Index size) = 0;

  /// Writes rows of [J | f] from row `first` on, or of f alone to a block of one column. The block is padded.
  /// A source that relies on finite differences is only asked for f.
  virtual void fill(const Scalar* p, Index first, const Block<Scalar>& block) = 0;

  /// Drops what it remembers of the model, whose constants the caller's callback may have changed.
  virtual void refresh(const Scalar* /*start*/) {}

  /// Names an entry of the source's own data that the conversion to Scalar would ruin, if there is one.
  [[nodiscard]] virtual Cause check_rounding() const { return {}; }

  /// Adds the Hessian of the sum of factors[i] f[first + i] to the upper triangle of `total`. False if it cannot.
  virtual bool add_hessian(const Scalar* /*p*/, Index /*first*/, Index /*count*/, const Scalar* /*factors*/,
                           Block<Scalar> /*total*/) {
    return false;
  }

  /// Sets weights[i] to zero where the source's own data for row first + i are NaN.
  virtual void drop_missing(Index /*first*/, Index /*count*/, Scalar* /*weights*/) const {}

  /// Names the entry of the source's own data that makes this row not finite, if one does.
  [[nodiscard]] virtual Cause fault_in_row(Index /*row*/) const { return {}; }

 protected:
  Source() = default;
  ~Source() = default;
};

}  // namespace residua::detail
