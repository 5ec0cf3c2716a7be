#pragma once

#include "residua/problem/problem.hpp"
#include "residua/problem/row_stream.hpp"

namespace residua::detail {

/// The members of a Problem that are the same for any whose rows come from a RowStream.
template <class Number>
class StreamedProblem {
 public:
  using Scalar = Number;

  explicit StreamedProblem(RowStream<Scalar>& its_stream) : stream(its_stream) {}

  RowStream<Scalar>& stream;

  void moved_to(const Scalar* p, const Scalar* best) {
    if (stream.source.chart != nullptr) stream.source.chart->recentre(p, best);
  }

  Range<Scalar> range_of_x(const Scalar* p) { return stream.range_of_x(p); }
  [[nodiscard]] Derivatives derivatives() const { return stream.source.derivatives; }
  [[nodiscard]] bool is_euclidean() const { return stream.source.chart == nullptr; }
  [[nodiscard]] bool has_fault() const { return static_cast<bool>(stream.source.fault); }
};

}  // namespace residua::detail
