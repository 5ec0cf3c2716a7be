#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>
#include <utility>
#include <vector>

#include "residua/model/predictors.hpp"
#include "residua/problem/settings.hpp"

namespace residua::detail {

/// `double`, spelled so that a solver or a transform of it is compiled only where a guess is made.
template <int Dimension>
using LateDouble = std::conditional_t<(Dimension >= 0), double, void>;

/// The usable observations, in order of their first predictor: what a guess looks at. Bad rows are passed over, and
/// left for the fit to refuse.
template <int Dimension>
class Sample {
  static constexpr std::size_t count = Predictors<Dimension>::count;

 public:
  struct Row {
    std::array<double, count> x;
    double y;
    double weight;  ///< multiplies the residual; the largest is 1
  };

  /// Where the model `is_smooth`, neighbours tell about each other, so that spikes can go and long data can shrink.
  Sample(const Predictors<Dimension>& x, const Series& y, const Settings<double>& settings, bool is_smooth) {
    collect(x, y, settings.noise);
    if (rows.empty()) return;
    const auto before = [](const Row& a, const Row& b) { return a.x[0] < b.x[0]; };
    if (!std::is_sorted(rows.begin(), rows.end(), before)) std::sort(rows.begin(), rows.end(), before);
    if (is_smooth && settings.loss) remove_spikes();
    if (is_smooth && size() > 4 * kept_features) condense();
    low = high = rows[0].x;
    for (const Row& row : rows) {
      for (std::size_t k = 0; k < count; ++k) {
        low[k] = std::min(low[k], row.x[k]);
        high[k] = std::max(high[k], row.x[k]);
      }
    }
  }

  std::vector<Row> rows;
  std::array<double, count> low{};
  std::array<double, count> high{};

  [[nodiscard]] Index size() const { return std::ssize(rows); }
  const Row& operator[](Index i) const { return rows.data()[i]; }

  /// The extent of predictor k, which is positive even where all its values agree.
  [[nodiscard]] double span(std::size_t k = 0) const {
    return high[k] > low[k] ? high[k] - low[k] : high[k] != 0 ? std::abs(high[k]) : 1;
  }

  /// One member of every row.
  [[nodiscard]] Series column(const double& in_first_row) const { return {&in_first_row, size(), sizeof(Row)}; }

 private:
  static constexpr Index kept_features = 256;

  void collect(const Predictors<Dimension>& x, const Series& y, const Noise<double>& noise) {
    if (x.size() != y.size() || (noise.values != nullptr && noise.values->size() != y.size())) return;
    rows.reserve(static_cast<std::size_t>(y.size()));
    double largest = 0;
    for (Index i = 0; i < y.size(); ++i) {
      Row row{{}, y.at<double>(i), noise.values != nullptr ? noise.values->at<double>(i) : 1};
      if (noise.kind == NoiseKind::sigma) row.weight = 1 / row.weight;
      if (noise.kind == NoiseKind::poisson) row.weight = 1 / std::sqrt(row.y + 1);
      for (std::size_t k = 0; k < count; ++k) row.x[k] = x.columns[k].template at<double>(i);
      if (first_not_finite(row.x.data(), count) >= 0 || !std::isfinite(row.y * row.weight) || row.weight <= 0) continue;
      rows.push_back(row);
      largest = std::max(largest, row.weight);
    }
    for (Row& row : rows) row.weight /= largest;
  }

  /// Replaces each y by the median of the five around it.
  void remove_spikes() {
    const std::vector<Row> given = rows;
    for (Index i = 0; size() >= 15 && i < size(); ++i) {
      std::array<double, 5> window{};
      const Row* first = given.data() + std::clamp<Index>(i - 2, 0, size() - 5);
      for (double& value : window) value = (first++)->y;
      std::nth_element(window.begin(), window.begin() + 2, window.end());
      rows.data()[i].y = window[2];
    }
  }

  /// The one row that stands for two.
  static Row merge(Row a, const Row& b) {
    const double total = a.weight * a.weight + b.weight * b.weight;
    const double share = total > 0 ? b.weight * b.weight / total : 0;
    for (std::size_t k = 0; k < count; ++k) a.x[k] += share * (b.x[k] - a.x[k]);
    return {a.x, a.y + share * (b.y - a.y), std::sqrt(total)};
  }

  /// Averages neighbours in rounds. Each round spares the pairs that differ most, so a narrow feature survives.
  void condense() {
    while (size() > 4 * kept_features) {
      std::vector<double> contrasts;
      for (Index i = 0; i + 1 < size(); i += 2) {
        const Row &a = (*this)[i], &b = (*this)[i + 1];
        contrasts.push_back(std::abs(a.y - b.y) * std::min(a.weight, b.weight));
      }
      std::vector<double> ranked = contrasts;
      std::nth_element(ranked.begin(), ranked.end() - kept_features, ranked.end());
      const double threshold = *(ranked.end() - kept_features);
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

/// What a shape is shown when it is asked where it might lie, and where it puts its answers.
template <int Dimension>
struct Clues {
  const Sample<Dimension>& sample;
  const double* rest;   ///< what the other terms leave of each y, scaled to at most 1
  const double* lower;  ///< the bounds of the shape's parameters
  const double* upper;
  std::vector<double> proposals;  ///< parameters end to end, with amplitudes in the units of `rest`

  void propose(std::initializer_list<double> p) { proposals.insert(proposals.end(), p); }
};

}  // namespace residua::detail
