// clang-format off
#include "support/allocations.hpp"
// clang-format on

#include <vector>

#include "residua/streams/accumulator.hpp"
#include "residua/streams/recursive_least_squares.hpp"
#include "support/catch.hpp"

TEST_CASE("No row of a stream allocates, whatever its type") {
  const Eigen::MatrixXd A = Eigen::MatrixXd::Random(600, 40);
  const Eigen::VectorXd b = A.rowwise().sum();
  const std::vector<float> ones(40, 1);
  residua::RecursiveLeastSquares<double> tracker(40, residua::Forgetting{0.99});
  residua::LinearAccumulator<double> accumulator(40);

  const long before = support::allocations;
  Eigen::internal::set_is_malloc_allowed(false);
  for (Eigen::Index i = 0; i < A.rows(); ++i) {
    tracker.update(2 * A.row(i), 2 * b[i], residua::ResidualWeights{0.5});
    tracker.update(ones, tracker.parameters().size());
    tracker.update(ones, std::nan(""));
    accumulator.add(A.row(i), b[i]);
  }
  Eigen::internal::set_is_malloc_allowed(true);
  const long after = support::allocations;

  CHECK(after == before);
  CHECK(tracker.parameters().isOnes(1e-10));
  CHECK(tracker.refusals() == 600);
  CHECK(accumulator.observations() == 600);
}
