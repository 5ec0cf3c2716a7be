#pragma once

// The copy of the data that a guess works on, and what a shape is shown of it.

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>
#include <utility>
#include <vector>

#include "residua/model/predictors.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// `double` as a dependent type. It delays the instantiation of the solver and the FFT until a program makes a guess.
template <int Dimension>
using DependentDouble = std::conditional_t<(Dimension >= 0), double, void>;

/// The usable observations, sorted by their first predictor. Bad rows are skipped here, and left for the fit to refuse.
template <int Dimension>
class Sample {
  static constexpr std::size_t count = Predictors<Dimension>::count;

 public:
  struct Row {
    std::array<double, count> x;
    double y;
    double weight;  ///< multiplies the residual; the largest is 1
  };

  /// If the model `is_smooth`, neighbouring rows have similar values. Spikes are then removed where the fit has a loss,
  /// and long data are averaged down.
  Sample(const Predictors<Dimension>& x, const Series& y, const Settings<double>& settings, bool is_smooth) {
    collect(x, y, settings.noise);
    if (rows.empty()) return;
    const auto before = [](const Row& a, const Row& b) { return a.x[0] < b.x[0]; };
    if (!std::is_sorted(rows.begin(), rows.end(), before)) std::sort(rows.begin(), rows.end(), before);
    if (is_smooth && settings.loss) remove_spikes();
    if (is_smooth && size() > most_rows) condense();
    low = high = rows[0].x;
    for (const Row& row : rows) {
      for (std::size_t k = 0; k < count; ++k) {
        low[k] = std::min(low[k], row.x[k]);
        high[k] = std::max(high[k], row.x[k]);
      }
    }
  }

  std::vector<Row> rows;
  std::array<double, count> low{};   ///< the least value of each predictor
  std::array<double, count> high{};  ///< the greatest

  [[nodiscard]] Index size() const { return std::ssize(rows); }
  const Row& operator[](Index i) const { return rows.data()[i]; }

  /// The extent of predictor k, which is positive even where all its values agree.
  [[nodiscard]] double span(std::size_t k = 0) const {
    if (high[k] > low[k]) return high[k] - low[k];
    return high[k] != 0 ? std::abs(high[k]) : 1;
  }

  /// A view of one member of all rows, given that member of the first row.
  [[nodiscard]] Series column(const double& in_first_row) const { return {&in_first_row, size(), sizeof(Row)}; }

 private:
  /// Each round of averaging spares this many pairs of rows. With far fewer, noise would crowd out a narrow peak.
  static constexpr Index spared_pairs = 256;
  /// Averaging stops at this size, at which a round would spare half of all pairs. It bounds the time of the search.
  static constexpr Index most_rows = 4 * spared_pairs;
  /// A running median over this many rows removes spikes of one or two points.
  static constexpr Index median_window = 5;
  /// In data shorter than three windows, a running median would remove the curve's own features.
  static constexpr Index fewest_rows_for_median = 3 * median_window;

  /// Copies the rows that are finite and have a positive weight. The variance of a count y is taken as y + 1.
  void collect(const Predictors<Dimension>& x, const Series& y, const Noise<double>& noise) {
    if (x.size() != y.size() || (noise.values != nullptr && noise.values->size() != y.size())) return;
    rows.reserve(static_cast<std::size_t>(y.size()));
    double largest = 0;
    for (Index i = 0; i < y.size(); ++i) {
      Row row{{}, y.at<double>(i), noise.values != nullptr ? noise.values->at<double>(i) : 1};
      if (noise.kind == NoiseKind::sigma) row.weight = 1 / row.weight;
      if (noise.kind == NoiseKind::poisson) row.weight = 1 / std::sqrt(row.y + 1);
      for (std::size_t k = 0; k < count; ++k) row.x[k] = x.columns[k].template at<double>(i);
      const bool is_finite = first_not_finite(row.x.data(), count) < 0 && std::isfinite(row.y * row.weight);
      if (!is_finite || row.weight <= 0) continue;
      rows.push_back(row);
      largest = std::max(largest, row.weight);
    }
    for (Row& row : rows) row.weight /= largest;
  }

  /// Replaces each y by the median of the rows around it.
  void remove_spikes() {
    if (size() < fewest_rows_for_median) return;
    constexpr Index middle = median_window / 2;
    const std::vector<Row> given = rows;
    for (Index i = 0; i < size(); ++i) {
      std::array<double, median_window> window{};
      const Row* first = given.data() + std::clamp<Index>(i - middle, 0, size() - median_window);
      for (double& value : window) value = (first++)->y;
      std::nth_element(window.begin(), window.begin() + middle, window.end());
      rows.data()[i].y = window[middle];
    }
  }

  /// The weighted mean of two rows, with the weight of both together.
  static Row merge(Row a, const Row& b) {
    const double total = a.weight * a.weight + b.weight * b.weight;
    const double share = total > 0 ? b.weight * b.weight / total : 0;
    for (std::size_t k = 0; k < count; ++k) a.x[k] += share * (b.x[k] - a.x[k]);
    return {a.x, a.y + share * (b.y - a.y), std::sqrt(total)};
  }

  /// Shortens the sample by averaging pairs of neighbours, in rounds. Each round spares the pairs that differ most, so
  /// that a narrow feature survives.
  void condense() {
    while (size() > most_rows) {
      std::vector<double> contrasts;
      for (Index i = 0; i + 1 < size(); i += 2) {
        const Row &a = (*this)[i], &b = (*this)[i + 1];
        contrasts.push_back(std::abs(a.y - b.y) * std::min(a.weight, b.weight));
      }
      std::vector<double> ranked = contrasts;
      std::nth_element(ranked.begin(), ranked.end() - spared_pairs, ranked.end());
      const double threshold = *(ranked.end() - spared_pairs);
      Row* to = rows.data();
      for (Index i = 0; i < size(); ++i) {
        const bool joins = i % 2 == 1 && contrasts.data()[i / 2] <= threshold;
        if (joins) to[-1] = merge(to[-1], (*this)[i]);
        else *to++ = (*this)[i];
      }
      rows.resize(static_cast<std::size_t>(to - rows.data()));
    }
  }
};

/// The argument of a shape's `propose`: the data that it is to explain, and the list that it adds its candidates to.
template <int Dimension>
struct Clues {
  const Sample<Dimension>& sample;
  const double* residuals;  ///< each y less the terms that are placed, scaled so that the largest size is 1
  const double* lower;      ///< the bounds of the shape's parameters
  const double* upper;
  std::vector<double> proposals;  ///< the parameters of all candidates, one after another

  /// Adds the parameters of a candidate, whose amplitude is in the units of `residuals`.
  void propose(std::initializer_list<double> p) { proposals.insert(proposals.end(), p); }
};

}  // namespace residua::detail
