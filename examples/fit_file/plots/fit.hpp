#pragma once

// Pictures of a fit: its data, its curve or surface, and its residuals.

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "fit_file/plots/gnuplot.hpp"

namespace plots {

/// The least and the greatest of some values, of which there is at least one.
inline std::pair<double, double> extremes(std::span<const double> values) {
  const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
  return {*least, *greatest};
}

/// A view of a std::vector or an Eigen vector.
struct Values : std::span<const double> {
  Values() = default;
  template <class List>
  Values(const List& list) : span(list.data(), static_cast<std::size_t>(list.size())) {}
};

/// The observations to draw, and the text around them.
struct Data {
  Values x;
  Values y;
  Values sigma{};  ///< may be empty
  std::string title{};
  std::string x_label = "x";
  std::string y_label = "y";
  Values truth{};  ///< the curve that simulated data came from, at each x
};

/// A fitted curve and its 95% confidence band.
struct Curve {
  Values x, value, lower, upper;
};

/// The indices of the points to draw. Long data are thinned to the first point in each cell of a grid about as fine as
/// a dot, which keeps every outlier.
inline std::vector<std::size_t> visible(Values x, Values y) {
  constexpr std::size_t across = 400, down = 200;
  constexpr std::size_t most_unthinned = 2000;  // gnuplot draws this many at once
  const auto grid = [](Values values, std::size_t cells) {
    double low = HUGE_VAL, high = -HUGE_VAL;
    for (const double value : values) {
      if (std::isfinite(value)) low = std::min(low, value), high = std::max(high, value);
    }
    return [=](double value) {
      const double share = (value / 2 - low / 2) / (high / 2 - low / 2);
      return share > 0 && share <= 1 ? static_cast<std::size_t>(share * static_cast<double>(cells - 1)) : 0;
    };
  };
  const auto column = grid(x, across), line = grid(y, down);
  std::vector<char> is_covered(across * down);
  std::vector<std::size_t> kept;
  for (std::size_t i = 0; i < x.size(); ++i) {
    char& cell = is_covered[column(x[i]) * down + line(y[i])];
    if (cell == 0 || x.size() <= most_unthinned) kept.push_back(i);
    cell = 1;
  }
  return kept;
}

/// The x at which to evaluate the curve: even steps, and a subsample of the data, which is finer where they are dense.
inline std::vector<double> curve_abscissae(Values x) {
  constexpr std::size_t steps = 600;
  const auto [low, high] = extremes(x);
  std::vector<double> result;
  for (std::size_t k = 0; k <= steps; ++k) result.push_back(std::lerp(low, high, static_cast<double>(k) / steps));
  for (std::size_t i = 0; i < x.size(); i += x.size() / (8 * steps) + 1) result.push_back(x[i]);
  std::sort(result.begin(), result.end());
  return result;
}

/// Each y less its fitted value, divided by its sigma if it has one.
inline std::vector<double> residuals(const Data& data, Values fitted) {
  std::vector<double> result(data.y.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    result[i] = (data.y[i] - fitted[i]) / (data.sigma.empty() ? 1 : data.sigma[i]);
  }
  return result;
}

inline const char* residual_label(const Data& data) { return data.sigma.empty() ? "'residual'" : "'residual / sigma'"; }

/// A figure with the data, the curve and its band above, and the residuals below. It needs at least one point.
inline Figure curve_figure(const Data& data, const Curve& curve, Values fitted) {
  const std::vector<double> loss_residuals = residuals(data, fitted);
  constexpr std::size_t most_distinct = 300;  // more error bars or large dots than these run into each other
  const bool is_crowded = data.x.size() > most_distinct;
  const bool has_bars = !data.sigma.empty() && !is_crowded;
  std::string points, line, below;
  for (const std::size_t i : visible(data.x, data.y)) {
    points += row({data.x[i], data.y[i], has_bars ? data.sigma[i] : 0, data.truth.empty() ? 0 : data.truth[i]});
  }
  for (const std::size_t i : visible(data.x, loss_residuals)) below += row({data.x[i], loss_residuals[i]});
  bool has_band = false;
  for (std::size_t i = 0; i < curve.x.size(); ++i) {
    line += row({curve.x[i], curve.value[i], curve.lower[i], curve.upper[i]});
    has_band = has_band || std::isfinite(curve.upper[i] - curve.lower[i]);
  }

  const std::string dots = std::string(" pt 7 lc rgb '#1f4e79' ps ") + (is_crowded ? "0.3" : "0.6");
  std::string script = block("points", points) + block("curve", line) + block("residuals", below);
  if (const auto [low, high] = extremes(data.y); std::isnormal(8 * (high - low))) {
    // The y axis is limited, so that a very wide band does not squeeze the data into a line.
    script += "lowest = " + row({low - 2 * (high - low)}) + "highest = " + row({high + 2 * (high - low)}) +
              "set yrange [lowest < * : * < highest]\n";
  }
  script +=
      "set multiplot\nset margins at screen 0.14, at screen 0.96, at screen 0.36, at screen 0.87\n"
      "set label 1 " +
      literal(data.title) +
      " at screen 0.55, 0.965 center\n"
      "set key at screen 0.55, 0.9 center center horizontal maxrows 1 samplen 2 width 2 reverse Left\n"
      "set bars 0\nset pointintervalbox 0\nset autoscale xfix\nset offsets graph 0.02, graph 0.02, 0, 0\nset format x "
      "''\n"
      "set ylabel " +
      literal(data.y_label) + "\nplot ";
  if (has_band) script += "$curve using 1:3:4 with filledcurves lc rgb '#f6c9a8' title '95% band', ";
  script += (has_bars ? "$points using 1:2:3 with yerrorbars" : "$points using 1:2") + dots + " title 'data', ";
  if (!data.truth.empty()) script += "$points using 1:4 with lines dt 2 lw 2 lc rgb 'black' title 'true', ";
  script +=
      "$curve using 1:2 with lines lw 1.5 lc rgb '#d1480f' title 'fit'\n"
      "set bmargin at screen 0.11\nset tmargin at screen 0.32\nunset label 1\nunset key\nset format x '%.12g'\n"
      "set xzeroaxis lt 1 lc rgb '#909090'\nset xlabel " +
      literal(data.x_label) + '\n';
  // The panel of the residuals is low, so it gets only one or two ticks on each side of zero.
  script +=
      "stats $residuals using (abs($2)) nooutput\nreach = STATS_max > 1e-300 ? STATS_max : 1.0\n"
      "step = 10.0**floor(log10(reach))\nset ytics step * (reach > 5 * step ? 5 : reach > 2 * step ? 2 : 1)\n"
      "set yrange [-1.1 * reach : 1.1 * reach]\n";
  return {script + "set ylabel " + residual_label(data) + "\nplot $residuals using 1:2" + dots + "\nunset multiplot\n"};
}

/// The picture of a fit of one predictor.
template <class Fit, class Model>
Figure fit_figure(const Fit& fit, Model& model, const Data& data) {
  const std::vector<double> x = curve_abscissae(data.x);
  const auto band = confidence_band(fit, model, x);
  const auto at_data = confidence_band(fit, model, std::span<const double>(data.x));
  return curve_figure(data, {x, band.value, band.lower, band.upper}, at_data.value);
}

/// The picture of a fit of two predictors: maps of the data, the fit and the residuals.
inline Figure surface_figure(const Data& data, Values second, const std::string& second_label, Values fitted) {
  const std::vector<double> loss_residuals = residuals(data, fitted);
  const std::vector<std::size_t> kept = visible(data.x, second);
  std::string points;
  for (const std::size_t i : kept) points += row({data.x[i], second[i], data.y[i], fitted[i], loss_residuals[i]});
  const std::string dots =
      " pt 5 ps " + std::to_string(std::clamp(36 / std::sqrt(kept.size()), 0.2, 2.0)) + " palette\n";
  return {block("points", points) + "set multiplot layout 1, 3 title " + literal(data.title) +
              "\nunset key\nset autoscale fix\nset offsets graph 0.03, graph 0.03, graph 0.03, graph 0.03\n"
              "set palette defined (0 '#440154', 1 '#21918c', 2 '#fde725')\nset xlabel " +
              literal(data.x_label) + "\nset ylabel " + literal(second_label) + "\nset title " + literal(data.y_label) +
              "\nplot $points using 1:2:3" + dots +
              "set cbrange [GPVAL_CB_MIN : GPVAL_CB_MAX]\nset title 'fit'\nplot $points using 1:2:4" + dots +
              "set cbrange [*:*]\nset title " + residual_label(data) + "\nplot $points using 1:2:5" + dots +
              "unset multiplot\n",
          1260, 400};
}

}  // namespace plots
