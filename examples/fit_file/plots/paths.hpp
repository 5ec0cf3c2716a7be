#pragma once

// A picture of solvers at work on a cost of two parameters.

#include <cmath>
#include <sstream>
#include <string>
#include <vector>

#include "fit_file/plots/gnuplot.hpp"

namespace plots {

/// The iterates of one solver, as rows of a data block.
struct Path {
  std::string solver;
  std::string steps{};
  int next = 0;  ///< the next iteration to keep

  /// Keeps each of the first hundred iterations, and then ever fewer, since they crowd together.
  void add(int iteration, double first, double second, double cost) {
    if (iteration < next) return;
    steps += row({1.0 * iteration, first, second, cost});
    next = iteration + iteration / 100 + 1;
  }
};

/// The range of the two parameters to draw.
struct Window {
  double left, right, bottom, top;
};

/// Each path over the contours of `cost(p0, p1)`, in a panel of its own, and then the costs of all by iteration.
template <class Cost>
Figure paths_figure(const std::vector<Path>& paths, Cost cost, Window window) {
  constexpr int steps = 100;
  std::string grid;
  for (int i = 0; i <= steps; ++i, grid += '\n') {
    for (int j = 0; j <= steps; ++j) {
      const double x = std::lerp(window.left, window.right, 1.0 * i / steps);
      const double y = std::lerp(window.bottom, window.top, 1.0 * j / steps);
      grid += row({x, y, cost(x, y)});
    }
  }
  std::ostringstream script;
  script << block("grid", grid)
         << "set contour\nunset surface\nset cntrparam levels discrete 0.1, 0.5, 2, 10, 50, 200, 800\n"
         << "set table $contours\nsplot $grid\nunset table\n"
         << "set multiplot layout " << (paths.size() + 3) / 4
         << ", 4 margins 0.04, 0.98, 0.44, 0.96 spacing 0.035, 0.08\n"
         << "unset key\nset tics 1\nset title offset 0, -0.7\nset clip two\n"
         << "set xrange [" << window.left << ':' << window.right << "]\n"
         << "set yrange [" << window.bottom << ':' << window.top << "]\n";
  std::string blocks;
  std::ostringstream costs;
  for (std::size_t k = 0; k < paths.size(); ++k) {
    const char* const colours[] = {"#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
    const std::string name = "path" + std::to_string(k);
    const std::string style = std::string(" with linespoints pt 7 ps 0.4 lw 1.3 lc rgb '") + colours[k % 7] + '\'';
    blocks += block(name, paths[k].steps);
    script << "set title " << literal(paths[k].solver) << "\nplot $contours with lines lc rgb '#cccccc', $" << name
           << " using 2:3" << style << ", $" << name << " every ::0::0 using 2:3 pt 6 ps 1.3 lc rgb 'black'\n";
    costs << (k > 0 ? ", $" : "plot $") << name << " using ($1 + 1):($4 > 1e-20 ? $4 : 1e-20)" << style << " title "
          << literal(paths[k].solver);
  }
  script
      << "set margins at screen 0.09, at screen 0.76, at screen 0.07, at screen 0.38\nunset title\n"
         "set key at screen 0.99, 0.38 reverse Left samplen 2\nset autoscale\nset logscale xy\nset xtics 10\n"
         "set ytics 1e-20, 1e5\nunset mytics\nset yrange [1e-20:*]\nset format y '%.0e'\nset xlabel 'iteration + 1'\n"
         "set ylabel 'cost, down to 1e-20'\n";
  return {blocks + script.str() + costs.str() + "\nunset multiplot\n", 900, 760};
}

}  // namespace plots
