// Times the other ways to fit a curve, on their defaults and with the covariance, against each peer at its best.
//
//   benchmark_interfaces [--interfaces=peaks,dynamic,double,functor] [--models=decay,gaussians_50] [--sizes=500,2e4]
//                        [--peers=TinySolver,GSL | --peers=none]
//
// `peaks` is a generic sum of peaks with 20 to 98 parameters in an Eigen::VectorXd, `dynamic` a small generic model
// with such a start, `double` a double-only model against peers that take differences, and `functor` a whole-vector
// functor with the peers' hand-written Jacobian, through LevenbergMarquardt.

#include <residua/fit/curve_fit.hpp>

#include "curves/comparison.hpp"
#include "curves/peaks.hpp"

namespace {

using namespace bench;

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

Cases spectra() {
  Cases cases;
  for_each_model<Shapes>([&]<class Shape>(Shape) {
    for (const int size : spectrum_sizes) {
      cases.push_back(make_case(spectrum_name<Shape>(size), Spectrum<Shape>{}, fit_dynamic));
    }
  });
  return cases;
}

}  // namespace

int main(int count, char** words) {
  Arguments::Words models = model_names<FewModels>();
  for (const Case& spectrum : spectra()) models.push_back(spectrum.name);
  const Arguments arguments(count, words,
                            {{"--interfaces", {{"peaks", "dynamic", "double", "functor"}}},
                             {"--models", {models}},
                             {"--sizes", {{}, {"500", "2000", "2e4"}}},
                             {"--peers", peer_filter()}});
  retain_freed_memory();
  print_machine();
  bool right = true;
  for (const auto& [name, cases] : {std::pair<std::string, Cases>("peaks", spectra()),
                                    {"dynamic", cases_of<FewModels>(fit_dynamic)},
                                    {"double", cases_of<FewModels>(fit_double)},
                                    {"functor", cases_of<FewModels>(fit_functor)}}) {
    if (!arguments.selects("--interfaces", name)) continue;
    std::cout << "\nInterface: " << name << '\n';
    right &= compare(arguments, cases, name == "double");
  }
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
