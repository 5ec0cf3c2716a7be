/// What residua::cholmod adds: nested dissection, which must leave the caller's rand() as it was.
#include <cstdlib>
#include <iostream>
#include <residua/sparse/factor/ordering.hpp>
#include <thread>

int main() {
  using namespace residua::detail;
  constexpr int side = 40;
  const BlockPattern grid(List<int>(side * side, 3), [](auto link) {
    for (int k = 0; k < side * side; ++k) {
      if (k % side > 0) link(k, k - 1);
      if (k >= side) link(k, k - side);
    }
  });
  const auto third_number_after = [](auto interruption) {
    std::srand(7);
    std::rand();
    std::rand();
    interruption();
    return std::rand();
  };

  List<int> alone, first, second;
  const int undisturbed = third_number_after([] {});
  const int after_one = third_number_after([&] { alone = dissection_order(grid); });
  const int after_two_at_once = third_number_after([&] {
    std::thread other([&] { first = dissection_order(grid); });
    second = dissection_order(grid);
    other.join();
  });
  if (alone.count() != grid.count() || first != alone || second != alone) {
    std::cerr << "expected the same ordering from every thread\n";
    return 1;
  }
#ifdef __GLIBC__
  if (after_one != undisturbed || after_two_at_once != undisturbed) {
    std::cerr << "the ordering disturbed rand()\n";
    return 1;
  }
#endif
  return 0;
}
