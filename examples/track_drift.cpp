// Follows the three taps of an echo path that drifts, through a pause in which the input is silent.

#include <cmath>
#include <iomanip>
#include <iostream>
#include <random>
#include <residua/residua.hpp>

int main() {
  std::mt19937 generator(1);
  std::normal_distribution<double> normal;

  residua::RecursiveLeastSquares<double, 3> tracker(residua::Forgetting{0.99});  // remembers about 100 samples
  residua::LinearAccumulator<double, 3> everything;                              // forgets nothing

  std::cout << "  time  input   true taps             tracked taps          miss   miss with no forgetting\n"
            << std::fixed << std::setprecision(3);
  Eigen::Vector3d recent = Eigen::Vector3d::Zero();
  for (int time = 1; time <= 24000; ++time) {
    const Eigen::Vector3d taps(1 + 0.5 * std::sin(time / 3000.0), -0.6 + time / 40000.0, 0.25);
    const bool is_silent = time > 10000 && time <= 16000;
    recent = Eigen::Vector3d(is_silent ? 0 : normal(generator), recent[0], recent[1]);
    const double echo = taps.dot(recent) + 0.05 * normal(generator);

    if (const auto update = tracker.update(recent, echo); !update) {
      std::cerr << update.message() << '\n';
      return 1;
    }
    everything.add(recent, echo);

    if (time % 2000 != 0) continue;
    std::cout << std::setw(6) << time << (is_silent ? "  silent" : "  noise ");
    for (const double tap : taps) std::cout << std::setw(7) << tap;
    std::cout << ' ';
    for (const double tap : tracker.parameters()) std::cout << std::setw(7) << tap;
    std::cout << std::setw(7) << (tracker.parameters() - taps).norm() << std::setw(7)
              << (everything.fit().parameters - taps).norm() << '\n';
  }
  std::cout << "\nAt the end: " << tracker.fit();
}
