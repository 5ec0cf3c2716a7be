#include "curves/comparison.hpp"

#include <cmath>
#include <limits>

namespace bench {
namespace {

std::string cell(const Timing& timing) {
  return duration(timing.seconds) + (timing.accurate() ? "" : " (missed by " + rounded(timing.excess, 1) + ")");
}

}  // namespace

Comparison::Comparison(Row titles, std::vector<Peer> peers, Peer referee)
    : peers_(std::move(peers)), referee_(std::move(referee)) {
  titles.insert(titles.end(), {"Residua", "Evaluations"});
  for (const Peer& peer : peers_) titles.push_back(peer.name);
  titles.insert(titles.end(), {"Fastest peer", "Ratio"});
  print_header(titles);
}

void Comparison::add(Row cells, const Entry& residua, const Task& task, const Task& rehearsal) {
  const std::string name = cells.at(0) + ", " + std::to_string(task.points()) + " points";
  const double reached = task.chi_square(residua.parameters);
  const Target target{task, std::fmin(reached, least_chi_square(referee_, task))};
  const bool same = rehearsal.points() == task.points();
  const Target small{rehearsal, same ? target.minimum : least_chi_square(referee_, rehearsal)};
  const Timing ours{residua.seconds, reached / target.minimum - 1};
  cells.push_back(cell(ours) + (residua.converged ? "" : " (not converged)"));
  cells.push_back(std::to_string(residua.evaluations));

  std::string fastest = "none";
  double least = std::numeric_limits<double>::infinity();
  for (const Peer& peer : peers_) {
    const Timing timing = time_at_best(peer, target, small, least);
    cells.push_back(cell(timing));
    if (timing.accurate() && timing.seconds < least) {
      least = timing.seconds;
      fastest = peer.name;
    }
  }

  const bool right = ours.accurate() && residua.converged;
  const bool comparable = right && std::isfinite(least);
  if (!right) ++misses_;
  if (comparable) ratios_.add(least / ours.seconds, name);
  cells.insert(cells.end(), {fastest, comparable ? rounded(least / ours.seconds) : "-"});
  print_row(cells);
}

bool Comparison::finish() const {
  ratios_.print();
  if (misses_ > 0) std::cout << "\nResidua missed the minimum in " << misses_ << " of these fits.\n";
  return misses_ == 0;
}

Arguments::Filter peer_filter() {
  Arguments::Filter filter{{"none"}};
  for (const Peer& peer : plain_peers()) filter.choices.push_back(peer.name);
  return filter;
}

bool compare(const Arguments& arguments, const Cases& cases, bool peers_take_differences) {
  std::vector<Peer> peers = plain_peers();
  std::erase_if(peers, [&](const Peer& peer) { return !arguments.selects("--peers", peer.name); });
  Comparison table({"Model", "Parameters", "Points"}, peers, plain_peers().front());
  for (const int points : arguments.sizes("--sizes")) {
    for (const auto& [name, time] : cases) {
      const Curve& curve = curve_named(name);
      if (!arguments.selects("--models", name) || points <= curve.truth.size()) continue;
      Task task = make_task(curve, points);
      Task rehearsal = make_task(curve, std::min(points, task.size() < 20 ? 10000 : 2000));
      task.differences = rehearsal.differences = peers_take_differences;
      table.add({name, std::to_string(task.size()), std::to_string(points)}, time(task), task, rehearsal);
    }
  }
  return table.finish();
}

}  // namespace bench
