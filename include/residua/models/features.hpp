#pragma once

// Finds the strongest peaks, steps and 2-D spots in the residuals of a guess, at every scale. Shapes propose their
// candidate starts there.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "residua/models/sample.hpp"

namespace residua::detail {

/// The two sums of a weighted mean. Those of disjoint sets of rows can be added and subtracted.
struct MeanSums {
  double weight = 0;  ///< the sum of w^2, where w multiplies a residual
  double moment = 0;  ///< the sum of w^2 value

  void add(double residual_weight, double value) {
    weight += residual_weight * residual_weight;
    moment += residual_weight * residual_weight * value;
  }
  friend MeanSums operator+(MeanSums a, MeanSums b) { return {a.weight + b.weight, a.moment + b.moment}; }
  friend MeanSums operator-(MeanSums a, MeanSums b) { return {a.weight - b.weight, a.moment - b.moment}; }

  /// The z-score of this mean less the other, up to a factor that all rows share. It is NaN if either has no rows.
  [[nodiscard]] double z_score_over(MeanSums other) const {
    return (moment / weight - other.moment / other.weight) / std::sqrt(1 / weight + 1 / other.weight);
  }
};

enum class Feature { peak, step };

/// Slides windows of many lengths over the sample. For each length it calls `visit(sign, centre, extent)` at the places
/// with the highest and the lowest score, among those within the bounds of the parameter `centre_index`.
///
/// A peak's score compares the window's mean with that of the two windows beside it, and a step's compares the window
/// on the right with that on the left. Each length is about 1.75 times the last, and a window moves by a quarter of its
/// length, so the total time is linear.
template <int Dimension, class Visit>
void find_features(const Clues<Dimension>& clues, Feature feature, Index centre_index, Visit visit) {
  const Sample<Dimension>& sample = clues.sample;
  const Index size = sample.size();
  std::vector<MeanSums> prefix_sums(1);
  for (Index i = 0; i < size; ++i) {
    prefix_sums.push_back(prefix_sums.back());
    prefix_sums.back().add(sample[i].weight, clues.residuals[i]);
  }
  const auto mean_of = [&](Index from, Index to) {
    return prefix_sums.data()[std::min(to, size)] - prefix_sums.data()[std::max<Index>(from, 0)];
  };
  const auto x = [&](Index i) { return sample[std::clamp<Index>(i, 0, size - 1)].x[0]; };
  const auto edge = [&](Index i) { return x(i - 1) / 2 + x(i) / 2; };

  for (Index length = 1; length < size; length += (length + 1) / 2 + length / 4) {
    struct Place {
      double score = 0, centre = 0, extent = 0;
    } best[2];  // for a positive and for a negative score
    for (Index first = 0; first + length <= size; first += (length + 3) / 4) {
      const Index end = first + length;
      const double from = edge(first), to = edge(end);
      const bool is_out_of_bounds = to < clues.lower[centre_index] || from > clues.upper[centre_index];
      if (is_out_of_bounds || !(to > from)) continue;
      const MeanSums left = mean_of(first - length, first), right = mean_of(end, end + length);
      const double score =
          feature == Feature::peak ? mean_of(first, end).z_score_over(left + right) : right.z_score_over(left);
      Place& place = best[score < 0 ? 1 : 0];
      if (std::abs(score) > std::abs(place.score)) place = {score, from / 2 + to / 2, to - from};
    }
    for (const Place& place : best) {
      if (place.score != 0) visit(std::copysign(1.0, place.score), place.centre, place.extent);
    }
  }
  // One broad candidate in the middle ensures that there is always at least one.
  visit(1.0, x(size / 2), sample.span() / 2);
}

/// Finds peaks over two predictors, on ever finer grids of up to two cells for each row. It calls
/// `visit(sign, centre, extent)`, with pairs of numbers, for the highest and the lowest cell of each grid. The centre
/// is kept near the bounds of the parameter `centre_index` and the next.
template <int Dimension, class Visit>
void find_spots(const Clues<Dimension>& clues, Index centre_index, Visit visit) {
  const Sample<Dimension>& sample = clues.sample;
  for (Index cells = 1; cells * cells <= 2 * sample.size(); cells += (cells + 1) / 2) {
    const std::array extent{sample.span(0) / static_cast<double>(cells), sample.span(1) / static_cast<double>(cells)};
    std::vector<MeanSums> grid(static_cast<std::size_t>(cells * cells));
    const auto cell_of = [&](Index i) -> MeanSums& {
      const auto along = [&](std::size_t k) {
        return static_cast<Index>(std::fmin((sample[i].x[k] - sample.low[k]) / extent[k], cells - 1));
      };
      return grid.data()[along(0) * cells + along(1)];
    };
    for (Index i = 0; i < sample.size(); ++i) cell_of(i).add(sample[i].weight, clues.residuals[i]);
    for (const double sign : {1.0, -1.0}) {
      Index best = 0;
      // Rows are compared by the score of their cell, and within a cell by their own.
      std::pair<double, double> highest{-infinity<double>, 0};
      for (Index i = 0; i < sample.size(); ++i) {
        bool is_allowed = true;
        for (std::size_t k = 0; k < 2; ++k) {
          is_allowed &= sample[i].x[k] + extent[k] >= (clues.lower + centre_index)[k] &&
                        sample[i].x[k] - extent[k] <= (clues.upper + centre_index)[k];
        }
        const MeanSums& cell = cell_of(i);
        const std::pair score{sign * cell.moment / std::sqrt(cell.weight),
                              sign * clues.residuals[i] * sample[i].weight};
        if (is_allowed && score > highest) {
          highest = score;
          best = i;
        }
      }
      visit(sign, sample[best].x, extent);
    }
  }
}

}  // namespace residua::detail
