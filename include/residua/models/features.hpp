#pragma once

// Finds the peaks, steps and spots that stand out most in what a guess has yet to explain, at every scale.

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "residua/models/sample.hpp"

namespace residua::detail {

/// The sums behind a weighted mean.
struct Pool {
  double weight = 0;
  double moment = 0;

  void add(double residual_weight, double value) {
    weight += residual_weight * residual_weight;
    moment += residual_weight * residual_weight * value;
  }
  friend Pool operator+(Pool a, Pool b) { return {a.weight + b.weight, a.moment + b.moment}; }
  friend Pool operator-(Pool a, Pool b) { return {a.weight - b.weight, a.moment - b.moment}; }

  /// By how many standard errors this mean lies above the other, up to a common factor. NaN if either is empty.
  [[nodiscard]] double above(Pool other) const {
    return (moment / weight - other.moment / other.weight) / std::sqrt(1 / weight + 1 / other.weight);
  }
};

enum class Feature { peak, step };

/// Slides a window of each size over the sample, and calls `visit(sign, centre, extent)` for the two places at which
/// it stands highest and lowest: against both its neighbours for a peak, and right against left for a step. Only
/// places within the bounds of the parameter `centre_index` count. Windows move by a quarter of their size, so all
/// sizes together take linear time.
template <int Dimension, class Visit>
void find_features(const Clues<Dimension>& clues, Feature feature, Index centre_index, Visit visit) {
  const Sample<Dimension>& sample = clues.sample;
  const Index size = sample.size();
  std::vector<Pool> totals(1);
  for (Index i = 0; i < size; ++i) {
    totals.push_back(totals.back());
    totals.back().add(sample[i].weight, clues.rest[i]);
  }
  const auto pool = [&](Index from, Index to) {
    return totals.data()[std::min(to, size)] - totals.data()[std::max<Index>(from, 0)];
  };
  const auto x = [&](Index i) { return sample[std::clamp<Index>(i, 0, size - 1)].x[0]; };
  const auto edge = [&](Index i) { return x(i - 1) / 2 + x(i) / 2; };

  for (Index length = 1; length < size; length += (length + 1) / 2 + length / 4) {
    struct Place {
      double score = 0, centre = 0, extent = 0;
    } best[2];
    for (Index first = 0; first + length <= size; first += (length + 3) / 4) {
      const Index end = first + length;
      const double from = edge(first), to = edge(end);
      if (to < clues.lower[centre_index] || from > clues.upper[centre_index] || !(to > from)) continue;
      const Pool left = pool(first - length, first), right = pool(end, end + length);
      const double score = feature == Feature::peak ? pool(first, end).above(left + right) : right.above(left);
      Place& place = best[score < 0 ? 1 : 0];
      if (std::abs(score) > std::abs(place.score)) place = {score, from / 2 + to / 2, to - from};
    }
    for (const Place& place : best) {
      if (place.score != 0) visit(std::copysign(1.0, place.score), place.centre, place.extent);
    }
  }
  visit(1.0, x(size / 2), sample.span() / 2);
}

/// The same over two predictors: calls `visit(sign, centre, extent)`, with pairs, for the highest and the lowest cell
/// of ever finer grids. The centre's parameters are `centre_index` and the next.
template <int Dimension, class Visit>
void find_spots(const Clues<Dimension>& clues, Index centre_index, Visit visit) {
  const Sample<Dimension>& sample = clues.sample;
  for (Index cells = 1; cells * cells <= 2 * sample.size(); cells += (cells + 1) / 2) {
    const std::array extent{sample.span(0) / static_cast<double>(cells), sample.span(1) / static_cast<double>(cells)};
    std::vector<Pool> grid(static_cast<std::size_t>(cells * cells));
    const auto cell_of = [&](Index i) -> Pool& {
      const auto along = [&](std::size_t k) {
        return static_cast<Index>(std::fmin((sample[i].x[k] - sample.low[k]) / extent[k], cells - 1));
      };
      return grid.data()[along(0) * cells + along(1)];
    };
    for (Index i = 0; i < sample.size(); ++i) cell_of(i).add(sample[i].weight, clues.rest[i]);
    for (const double sign : {1.0, -1.0}) {
      Index best = 0;
      std::pair<double, double> highest{-infinity<double>, 0};  // of the cell, then of the point within it
      for (Index i = 0; i < sample.size(); ++i) {
        bool is_allowed = true;
        for (std::size_t k = 0; k < 2; ++k) {
          is_allowed &= sample[i].x[k] + extent[k] >= (clues.lower + centre_index)[k] &&
                        sample[i].x[k] - extent[k] <= (clues.upper + centre_index)[k];
        }
        const Pool& cell = cell_of(i);
        const std::pair score{sign * cell.moment / std::sqrt(cell.weight), sign * clues.rest[i] * sample[i].weight};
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
