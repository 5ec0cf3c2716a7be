#pragma once

#include <Eigen/Core>
#include <functional>
#include <string>
#include <vector>

#include "curves/models.hpp"
#include "peers/peers.hpp"
#include "support/arguments.hpp"
#include "support/table.hpp"
#include "support/timing.hpp"

namespace bench {

/// Residua's side of a row.
struct Entry {
  Eigen::VectorXd parameters;
  bool converged = false;
  long evaluations = 0;
  double seconds = 0;
};

/// Times a call that returns a fit, together with the fit's covariance.
template <class Solve>
Entry time_residua(Solve solve) {
  const auto whole_fit = [&] {
    auto fit = solve();
    keep(fit.covariance());
    return fit;
  };
  const auto fit = whole_fit();
  return {fit.parameters, fit.converged(), fit.evaluations, careful_seconds(whole_fit)};
}

template <class Model>
using Parameters = Eigen::Vector<double, parameter_count<Model>>;

template <class Tuple>
std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for_each_model<Tuple>([&](auto model) { names.emplace_back(model.name); });
  return names;
}

/// A table of Residua against peers at equal accuracy.
class Comparison {
 public:
  /// Prints the header, starting with the caller's own columns. `referee` finds the least chi-square.
  Comparison(Row titles, std::vector<Peer> peers, Peer referee);

  /// Times the peers and prints a row that starts with `cells`. `rehearsal` is as for `time_at_best`.
  void add(Row cells, const Entry& residua, const Task& task, const Task& rehearsal);

  /// Prints the summary. False if Residua missed a minimum, in which case that row has no ratio.
  [[nodiscard]] bool finish() const;

 private:
  std::vector<Peer> peers_;
  Peer referee_;
  Ratios ratios_;
  int misses_ = 0;
};

/// A curve's name, and what times Residua on it.
struct Case {
  std::string name;
  std::function<Entry(const Task&)> time;
};
using Cases = std::vector<Case>;

/// `fit(model, task)` calls Residua.
Case make_case(std::string name, auto model, auto fit) {
  return {std::move(name), [=](const Task& task) { return time_residua([&] { return fit(model, task); }); }};
}

template <class Tuple>
Cases cases_of(auto fit) {
  Cases cases;
  for_each_model<Tuple>([&](auto model) { cases.push_back(make_case(model.name, model, fit)); });
  return cases;
}

/// The choices of `--peers`.
Arguments::Filter peer_filter();

/// Prints the table that `--models`, `--sizes` and `--peers` select. False if Residua missed a minimum.
bool compare(const Arguments& arguments, const Cases& cases, bool peers_take_differences = false);

}  // namespace bench
