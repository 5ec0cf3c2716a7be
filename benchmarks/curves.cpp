// Times curve_fit on its defaults, covariance included, against each peer at its best. The models are generic and the
// start has a fixed size; benchmark_interfaces has the other ways to call.
//
//   benchmark_curves [--models=decay,loop] [--sizes=20,100,1e4] [--peers=TinySolver | --peers=none]

#include <residua/fit/curve_fit.hpp>

#include "curves/comparison.hpp"

int main(int count, char** words) {
  using namespace bench;
  const Cases cases = cases_of<Models>([]<class Model>(Model model, const Task& task) {
    return residua::curve_fit(model, task.x, task.y, Parameters<Model>(task.start));
  });
  const Arguments arguments(
      count, words,
      {{"--models", {model_names<Models>()}}, {"--sizes", {{}, {"1e4", "1e5", "1e6"}}}, {"--peers", peer_filter()}});
  retain_freed_memory();
  print_machine();
  return compare(arguments, cases) ? EXIT_SUCCESS : EXIT_FAILURE;
}
