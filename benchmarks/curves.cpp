// Times curve_fit on its defaults, covariance included, against each peer at its best.
//
//   benchmark_curves [--models=decay,loop] [--sizes=20,100,1e4] [--peers=TinySolver] [--interfaces=fixed,dynamic]
//
// Interfaces: `fixed` is a generic model with a fixed-size start, `dynamic` the same with an Eigen::VectorXd,
// `double` a double-only model against peers that take differences, and `functor` a whole-vector functor with the
// peers' hand-written Jacobian, through LevenbergMarquardt.

#include <residua/residua.hpp>

#include "curves/comparison.hpp"
#include "support/arguments.hpp"

namespace {

using namespace bench;

/// The models that are timed through every interface.
using FewModels = std::tuple<Decay, Rational, TwoPeaks>;

template <int Size>
struct WholeVector {
  const Task* task;

  Eigen::VectorXd operator()(const Eigen::Vector<double, Size>& p) const {
    Eigen::VectorXd residuals(task->points());
    task->residuals(p.data(), residuals.data());
    return residuals;
  }

  [[nodiscard]] Eigen::Matrix<double, Eigen::Dynamic, Size> jacobian(const Eigen::Vector<double, Size>& p) const {
    Eigen::VectorXd residuals(task->points());
    Eigen::Matrix<double, Eigen::Dynamic, Size> result(task->points(), Size);
    task->linearise(p.data(), residuals.data(), result.data(), Eigen::ColMajor);
    return result;
  }
};

constexpr auto fit_fixed = []<class Model>(Model model, const Task& task) {
  return residua::curve_fit(model, task.x, task.y, Parameters<Model>(task.start));
};

constexpr auto fit_dynamic = [](auto model, const Task& task) {
  return residua::curve_fit(model, task.x, task.y, task.start);
};

/// Both sides take differences of the same function: the hand-written value.
constexpr auto fit_double = []<class Model>(Model, const Task& task) {
  const auto value = [](double x, const Parameters<Model>& p) {
    Parameters<Model> unused;
    return Model::by_hand(x, p.data(), unused.data());
  };
  return residua::curve_fit(value, task.x, task.y, Parameters<Model>(task.start));
};

constexpr auto fit_functor = []<class Model>(Model, const Task& task) {
  return residua::LevenbergMarquardt<double>{}.solve(WholeVector<parameter_count<Model>>{&task},
                                                     Parameters<Model>(task.start));
};

/// Prints the table of one interface, if it is selected. False if Residua missed a minimum.
template <class Tuple>
bool compare(const Arguments& arguments, const std::string& interface, auto fit) {
  if (!arguments.selects("--interfaces", interface)) return true;
  std::vector<Peer> peers = plain_peers();
  std::erase_if(peers, [&](const Peer& peer) { return !arguments.selects("--peers", peer.name); });
  std::cout << "\nInterface: " << interface << '\n';
  Comparison table({"Model", "Parameters", "Points"}, peers, plain_peers().front());
  for (const int points : arguments.sizes("--sizes")) {
    for_each_model<Tuple>([&]<class Model>(Model model) {
      if (!arguments.selects("--models", Model::name) || points <= parameter_count<Model>) return;
      Task task = make_task(curve_named(Model::name), points);
      Task rehearsal = make_task(*task.curve, std::min(points, 10000));
      task.differences = rehearsal.differences = interface == "double";
      table.add({Model::name, std::to_string(task.size()), std::to_string(points)},
                time_residua([&] { return fit(model, task); }), task, rehearsal);
    });
  }
  return table.finish();
}

}  // namespace

int main(int count, char** words) {
  Arguments::Words peers;
  for (const Peer& peer : plain_peers()) peers.push_back(peer.name);
  const Arguments arguments(count, words,
                            {{"--models", {model_names<Models>()}},
                             {"--sizes", {{}, {"1e4", "1e5", "1e6"}}},
                             {"--peers", {peers}},
                             {"--interfaces", {{"fixed", "dynamic", "double", "functor"}, {"fixed"}}}});
  retain_freed_memory();
  print_machine();
  bool right = compare<Models>(arguments, "fixed", fit_fixed);
  right &= compare<FewModels>(arguments, "dynamic", fit_dynamic);
  right &= compare<FewModels>(arguments, "double", fit_double);
  right &= compare<FewModels>(arguments, "functor", fit_functor);
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
