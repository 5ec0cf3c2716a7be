// Bundle adjustments and pose graphs against the fastest of Ceres's settings that comes within 1e-5 of the lowest cost.
// Each solve has a process of its own, so that its peak memory can be measured. That includes the data.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <residua/sparse.hpp>
#include <string>
#include <vector>

#include "peers/ceres_sparse.hpp"
#include "sparse/scenes.hpp"
#include "support/arguments.hpp"
#include "support/table.hpp"
#include "support/timing.hpp"

namespace {

using bench::SparseRun;
using Words = std::vector<std::string>;

struct Measured : SparseRun {
  double megabytes = 0;
  std::string settings;
};

template <class Solve>
Measured in_own_process(Solve solve) {
  std::array<int, 2> ends{};
  SparseRun run{HUGE_VAL, HUGE_VAL, 0};
  if (pipe(ends.data()) != 0) std::exit(EXIT_FAILURE);
  const pid_t child = fork();
  if (child == 0) {
    run = solve();
    _exit(write(ends[1], &run, sizeof run) > 0 ? 0 : 1);
  }
  close(ends[1]);
  if (read(ends[0], &run, sizeof run) <= 0) std::cerr << "a solve ended without a result\n";
  close(ends[0]);
  rusage usage{};
  wait4(child, nullptr, 0, &usage);
  return {run, static_cast<double>(usage.ru_maxrss) / 1024, {}};
}

template <class Solve>
Measured best_of_three(Solve solve) {
  const std::array runs{in_own_process(solve), in_own_process(solve), in_own_process(solve)};
  return std::ranges::min(runs, {}, &Measured::seconds);
}

void build(residua::SparseProblem<>& problem, const readers::Scene& scene) {
  const auto cameras = problem.add_blocks(scene.cameras);
  const auto points = problem.add_blocks(scene.points);
  problem.add_residuals(readers::Reprojection(), scene.pixels, cameras[scene.camera_of], points[scene.point_of]);
}

void build(residua::SparseProblem<>& problem, const readers::SpatialGraph& graph) {
  const auto poses = problem.add_blocks(graph.poses);
  problem.hold(poses[graph.fixed]);
  problem.add_residuals(readers::PoseError(), graph.measurements, poses[graph.from], poses[graph.to],
                        residua::InformationEach{graph.information});
}

/// Unlike Ceres's, this time includes building the problem.
template <class Data>
SparseRun run_residua(const Data& data) {
  SparseRun run;
  run.seconds = bench::mean_seconds([&] {
    residua::SparseProblem problem;
    build(problem, data);
    const auto fit = problem.solve();
    run.iterations = fit.iterations;
    return run.cost = fit.converged() ? fit.cost : HUGE_VAL;
  });
  return run;
}

template <class Data>
Measured best_of_ceres([[maybe_unused]] const Data& data, [[maybe_unused]] const Words& solvers,
                       [[maybe_unused]] const Words& strategies) {
  Measured best{{HUGE_VAL, NAN, 0}, NAN, "not installed"};
#ifdef RESIDUA_BENCHMARK_CERES
  std::vector<Measured> runs;
  for (const std::string& solver : solvers) {
    for (const std::string& strategy : strategies) {
      if (solver == "ITERATIVE_SCHUR" && strategy.starts_with("DOGLEG")) continue;
      const std::string settings = std::string(solver).append("/").append(strategy);
      runs.emplace_back(in_own_process([&] { return bench::run_ceres(data, settings); })).settings = settings;
    }
  }
  const double lowest = std::ranges::min(runs, {}, &Measured::cost).cost;
  std::erase_if(runs, [&](const Measured& run) { return run.cost > lowest * (1 + 1e-5); });
  const std::string settings = std::ranges::min(runs, {}, &Measured::seconds).settings;
  best = best_of_three([&] { return bench::run_ceres(data, settings); });
  best.settings = settings;
#endif
  return best;
}

template <class Data>
double compare(const std::string& name, const Data& data, const Words& solvers, const Words& strategies) {
  const Measured peer = best_of_ceres(data, solvers, strategies);
  const Measured own = best_of_three([&] { return run_residua(data); });
  const auto cell = [](const Measured& run) {
    return bench::duration(run.seconds) + ", " + bench::rounded(run.megabytes) + " MB, " +
           std::to_string(run.iterations) + " steps, cost " + bench::rounded(run.cost, 8);
  };
  bench::print_row({name, cell(own), cell(peer), peer.settings, bench::rounded(peer.seconds / own.seconds)});
  return peer.seconds / own.seconds;
}

template <class Contents>
Contents contents_of(readers::Reading<Contents> file) {
  if (file) return std::move(file.contents);
  std::cerr << file.error << "; set RESIDUA_DATA_DIR, or choose generated problems\n";
  std::exit(EXIT_FAILURE);
}

}  // namespace

int main(int count, char** arguments) {
  // The BLAS and CHOLMOD read their thread counts as the program is loaded.
  if (std::getenv("OMP_THREAD_LIMIT") == nullptr) {
    for (const char* name : {"OMP_THREAD_LIMIT", "OPENBLAS_NUM_THREADS"}) setenv(name, "1", 1);
    setenv("GLOG_minloglevel", "2", 1);  // bold settings make Ceres warn of steps that it then retries
    execvp(arguments[0], arguments);
  }
  const Words problems{"ladybug", "trafalgar", "sphere2500", "street", "street10", "globe", "globe10"};
  const bench::Arguments filters(count, arguments, {{"--problem", {problems}}});
  const auto selects = [&](const char* name) { return filters.selects("--problem", name); };
  const std::string data = RESIDUA_DATA_DIR;
  const Words schur{"DENSE_SCHUR", "LAPACK_SCHUR", "SPARSE_SCHUR", "ITERATIVE_SCHUR"};
  const Words cholesky{"SPARSE_NORMAL_CHOLESKY"};
  const Words strategies{"LEVENBERG_MARQUARDT/1e4", "LEVENBERG_MARQUARDT/1e8", "LEVENBERG_MARQUARDT/1e16",
                         "DOGLEG/1e4"};
  const Words bold{"LEVENBERG_MARQUARDT/1e8", "LEVENBERG_MARQUARDT/1e16"};

  bench::print_machine();
  bench::print_header({"problem", "Residua", "Ceres", "its settings", "ratio"});
  bench::Ratios ratios;
  for (const auto& [name, file] : {std::pair("ladybug", "49-7776"), std::pair("trafalgar", "21-11315")}) {
    if (!selects(name)) continue;
    const auto scene = contents_of(readers::read_bal(data + "/bal/problem-" + file + "-pre.txt"));
    ratios.add(compare(name, scene, schur, strategies), name);
  }
  if (selects("sphere2500")) {
    const auto graph = contents_of(readers::read_g2o(data + "/g2o/sphere2500.g2o"));
    ratios.add(compare("sphere2500", std::get<readers::SpatialGraph>(graph), cholesky, strategies), "sphere2500");
  }
  if (selects("street")) compare("street", scenes::street(49, 7776), schur, bold);
  if (selects("street10")) compare("street10", scenes::street(490, 77760), {"SPARSE_SCHUR"}, bold);
  if (selects("globe")) compare("globe", scenes::globe(50), cholesky, bold);
  if (selects("globe10")) compare("globe10", scenes::globe(158), cholesky, bold);
  ratios.print();
}
