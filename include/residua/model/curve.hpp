#pragma once

#include <algorithm>
#include <array>

#include "residua/model/curve_traits.hpp"
#include "residua/model/lane_loop.hpp"
#include "residua/model/predictor_reader.hpp"

namespace residua::detail {

/// A curve's model together with its x. It checks them, and runs an evaluator over any range of the observations. The
/// sources of real, complex and orthogonal fits are all built on it.
template <class Model, class Data, class Scalar, int N>
class Curve {
 public:
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  using Columns = std::array<const Scalar*, Data::count>;

  Curve(Model& its_model, const Data& its_x, Index its_size) : model(its_model), x(its_x.columns), size(its_size) {}

  /// Sets the number of parameters, and checks it and x.
  Cause open(Index parameter_count, bool omit_missing) {
    size = parameter_count;
    if (const Cause cause = check_parameter_count<typename Traits::Plain>(size)) return cause;
    return x.check(omit_missing, "x[#] is not finite", "every x is missing");
  }

  /// If the model has its own `jacobian`, checks at the first x that it returns a derivative for each parameter.
  Cause check_jacobian_length([[maybe_unused]] const Scalar* p) const {
    Index length = size;
    if constexpr (Traits::has_jacobian) {
      x.each_block(0, std::min<Index>(x.size(), 1), [&](Index, Index, Columns columns) {
        std::array<typename Traits::Jacobian::V, Data::count> first_x;
        for (std::size_t k = 0; k < Data::count; ++k) first_x[k] = columns[k][0];
        length = typename Traits::Jacobian(model, p, size).length_at(first_x);
      });
    }
    return length == size ? Cause() : Cause("the model's jacobian has # entries for # parameters", length, size);
  }

  /// Fills a padded block with the evaluator's outputs for the observations from `first` on.
  template <class Evaluator>
  void run(const Scalar* p, Index first, const Block<Scalar>& out) const {
    if (Columns columns; out.rows <= block_rows && x.view(first, columns)) {
      return run_lanes<Evaluator>(model, p, size, columns, out);
    }
    x.each_block(first, out.rows, [&](Index offset, Index rows, Columns columns) {
      run_lanes<Evaluator>(model, p, size, columns, out.middle_rows(offset, rows));
    });
  }

  Model& model;
  PredictorReader<Scalar, Data::count> x;
  Index size;  ///< the number of parameters
};

}  // namespace residua::detail
