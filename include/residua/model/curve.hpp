#pragma once

#include <algorithm>
#include <array>

#include "residua/model/curve_traits.hpp"

namespace residua::detail {

/// A model's values at a stretch of x. It knows nothing of y.
template <class Model, class Data, class Scalar, int N>
class Curve {
 public:
  using Traits = CurveTraits<Model, Data, Scalar, N>;
  using Columns = std::array<const Scalar*, Data::count>;

  Curve(Model& its_model, const Data& its_x, Index its_size) : model(its_model), x(its_x), size(its_size) {}

  /// Calls `visit(offset, count, columns)` for each block of the `count` observations from `first` on.
  template <class Visit>
  RESIDUA_OUTLINE void each_block(Index first, Index count, Visit visit) const {
    Scalar converted[Data::count][block_rows];
    for (Index offset = 0; offset < count; offset += block_rows) {
      const Index rows = std::min(block_rows, count - offset);
      Columns columns;
      for (std::size_t k = 0; k < Data::count; ++k) {
        columns[k] = x.columns[k].read(first + offset, rows, converted[k]);
        if (stand_in < 0) continue;
        const auto other = x.columns[k].template at<Scalar>(stand_in);
        for (Index i = 0; i < rows; ++i) converted[k][i] = std::isnan(columns[k][i]) ? other : columns[k][i];
        columns[k] = converted[k];
      }
      visit(offset, rows, columns);
    }
  }

  /// Fills a padded block with the evaluator's outputs.
  template <class Evaluator>
  void run(const Scalar* p, Index first, const Block<Scalar>& out) const {
    if (Columns columns; out.rows <= block_rows && lies_in_place(first, columns))
      return run_lanes<Evaluator>(model, p, size, columns, out);
    each_block(first, out.rows, [&](Index offset, Index rows, Columns columns) {
      run_lanes<Evaluator>(model, p, size, columns, out.middle_rows(offset, rows));
    });
  }

  Model& model;
  const Data& x;
  Index size;
  Index stand_in = -1;  ///< a row whose x replaces any NaN, so that no model meets one that it might loop on

 private:
  bool lies_in_place(Index first, Columns& columns) const {
    for (std::size_t k = 0; k < Data::count; ++k) columns[k] = x.columns[k].template in_place<Scalar>(first);
    return stand_in < 0 && std::ranges::count(columns, nullptr) == 0;
  }
};

}  // namespace residua::detail
