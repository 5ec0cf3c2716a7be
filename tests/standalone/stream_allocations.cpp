// Eigen asserts on each allocation of its own while they are forbidden, and the operators below count all others.
#define EIGEN_RUNTIME_NO_MALLOC

#include <cstdlib>
#include <new>
#include <vector>

#include "residua/linear/accumulator.hpp"
#include "residua/linear/recursive.hpp"
#include "support/catch.hpp"

namespace {
long allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return operator new(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

TEST_CASE("No row of a stream allocates, whatever its type") {
  const Eigen::MatrixXd A = Eigen::MatrixXd::Random(600, 40);
  const Eigen::VectorXd b = A.rowwise().sum();
  const std::vector<float> ones(40, 1);
  residua::RecursiveLeastSquares<double> tracker(40, residua::Forgetting{0.99});
  residua::LinearAccumulator<double> accumulator(40);

  const long before = allocations;
  Eigen::internal::set_is_malloc_allowed(false);
  for (Eigen::Index i = 0; i < A.rows(); ++i) {
    tracker.update(2 * A.row(i), 2 * b[i], residua::ResidualWeights{0.5});
    tracker.update(ones, tracker.parameters().size());
    tracker.update(ones, std::nan(""));
    accumulator.add(A.row(i), b[i]);
  }
  Eigen::internal::set_is_malloc_allowed(true);
  const long after = allocations;

  CHECK(after == before);
  CHECK(tracker.parameters().isOnes(1e-10));
  CHECK(tracker.refusals() == 600);
  CHECK(accumulator.observations() == 600);
}
