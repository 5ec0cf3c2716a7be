// What bounds, robust losses and Poisson noise cost: per evaluation against a plain fit, and per fit against Ceres.
//
//   benchmark_options [--models=decay,rational] [--sizes=1e4] [--options=bounds,Huber,Cauchy,Poisson]

#include <residua/residua.hpp>

#include "curves/comparison.hpp"
#include "support/arguments.hpp"

namespace {

using namespace bench;

/// Models that stay positive, so that they can be the mean of counts.
using PositiveModels = std::tuple<Decay, DampedSine, Rational, TwoPeaks>;

struct Result {
  std::string name;
  Task task;
  Entry entry;
  bool has_peer;
};

double per_evaluation(const Entry& entry) { return entry.seconds / static_cast<double>(entry.evaluations); }

/// Prints a row for each option against the plain fit, and adds the fits to `results`.
template <class Model>
void time_options(const Arguments& arguments, Model model, int points, std::vector<Result>& results) {
  const Task plain = make_task(curve_named(Model::name), points);
  const Parameters<Model> start = plain.start;
  const auto time = [&](const Task& task, const auto&... options) {
    return time_residua([&] { return residua::curve_fit(model, task.x, task.y, start, options...); });
  };
  const double baseline = per_evaluation(time(plain));
  const auto add = [&](const std::string& name, const Task& task, const auto& option) {
    if (!arguments.selects("--options", name)) return;
    const Entry entry = time(task, option);
    results.push_back({Model::name + (" with " + name), task, entry, !task.plain()});
    print_row({results.back().name + (entry.converged ? "" : " (not converged)"), std::to_string(points),
               std::to_string(entry.evaluations), duration(per_evaluation(entry)), duration(baseline),
               rounded(per_evaluation(entry) / baseline)});
  };
  const Task bounded = with_active_bound(plain);
  const Task huber = with_outliers(plain, Loss::huber);
  const Task cauchy = with_outliers(plain, Loss::cauchy);
  add("bounds", bounded, residua::Bounds{bounded.lower, bounded.upper});
  add("Huber", huber, residua::Huber{huber.loss_scale});
  add("Cauchy", cauchy, residua::Cauchy{cauchy.loss_scale});
  add("Poisson", with_counts(plain), residua::Poisson{});
}

bool compare_with_peers(const std::vector<Result>& results) {
  const std::vector<Peer> peers = option_peers();
  if (peers.empty()) {
    std::cout << "\nBuilt without Ceres, so there is no comparison of whole fits.\n";
    return true;
  }
  Comparison table({"Fit", "Points"}, peers, peers.front());
  for (const auto& [name, task, entry, has_peer] : results) {
    if (has_peer) table.add({name, std::to_string(task.points())}, entry, task, task);
  }
  return table.finish();
}

}  // namespace

int main(int count, char** words) {
  const Arguments arguments(count, words,
                            {{"--models", {model_names<PositiveModels>()}},
                             {"--sizes", {{}, {"1e4"}}},
                             {"--options", {{"bounds", "Huber", "Cauchy", "Poisson"}}}});
  retain_freed_memory();
  print_machine();
  print_header({"Fit", "Points", "Evaluations", "Per evaluation", "Plain fit, per evaluation", "Relative cost"});
  std::vector<Result> results;
  for (const int points : arguments.sizes("--sizes")) {
    for_each_model<PositiveModels>([&]<class Model>(Model model) {
      if (arguments.selects("--models", Model::name) && points > parameter_count<Model>) {
        time_options(arguments, model, points, results);
      }
    });
  }
  const bool converged = std::all_of(results.begin(), results.end(), [](const Result& r) { return r.entry.converged; });
  return compare_with_peers(results) && converged ? EXIT_SUCCESS : EXIT_FAILURE;
}
