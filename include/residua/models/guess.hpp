#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "residua/models/search.hpp"

namespace residua::detail {

/// A start for a sum of terms. It is finite and within any valid bounds whatever the data, so that it is the fit
/// which names what is wrong with them.
template <int Dimension>
class Guess {
  using Number = LateDouble<Dimension>;
  using Part = Term<Dimension>;

 public:
  Guess(std::vector<Part> terms, const Predictors<Dimension>& x, const Series& y, const Settings<Number>& settings)
      : terms_(std::move(terms)), box_(terms_.back().offset + terms_.back().size) {
    start.setOnes(box_.lower.size());
    if (settings.bounds != nullptr && box_.limit(*settings.bounds)) return;
    const bool is_smooth = Dimension == 0 && find(Breadth::wave) == nullptr;
    Sample<Dimension> sample(x, y, settings, is_smooth);
    if (sample.size() > 0) search(sample, settings.noise.kind == NoiseKind::poisson);
    for (const Part& term : terms_) {
      term.tidy({&start[term.offset], &box_.lower[term.offset], &box_.upper[term.offset]});
    }
    sort_terms();
    for (Index j = 0; j < start.size(); ++j) {
      start[j] = std::clamp(std::isfinite(start[j]) ? start[j] : 1, box_.lower[j], box_.upper[j]);
    }
  }

  Vector<Number> start;
  Cause fault;  ///< set where no start can be written down

 private:
  [[nodiscard]] const Part* find(Breadth breadth) const {
    const auto term = std::ranges::find(terms_, breadth, &Part::breadth);
    return term != terms_.end() ? &*term : nullptr;
  }

  void search(Sample<Dimension>& sample, bool are_counts) {
    // The unit of y is set to about 1, by a power of two, so that no misfit overflows or underflows.
    double largest = 0, mean = 0;
    for (const auto& row : sample.rows) largest = std::max(largest, std::abs(row.y));
    const double unit = std::isnormal(largest) ? std::ldexp(1.0, std::ilogb(largest)) : 1;
    for (auto& row : sample.rows) mean += (row.y /= unit) / static_cast<double>(sample.size());

    const Part* background = find(Breadth::linear);
    const Box<Number, dynamic> box = search_box(unit, are_counts && background == nullptr);
    Search<Dimension> search(sample, terms_, box);
    start = search.find();
    if (are_counts && background != nullptr) {  // the mean of every count must be positive
      const double lowest = search.lowest(start);
      if (lowest <= 0) start[background->offset] += std::max(mean, 1 / unit) / 16 - 1.25 * lowest;
    }
    for (const Part& term : terms_) {
      double* p = &start[term.offset];
      for (int j = 0; j < term.size; ++j) p[j] *= scales(term, j) ? unit : 1;
      if (first_not_finite(p, term.size) >= 0 || term.restore(term.shape, sample, p)) continue;
      fault = Cause::at(
          "parameter # is out of range so far from the data: give the model an origin near them, as in "
          "models::Exponential(x[0])",
          term.offset);
    }
  }

  /// Whether parameter j has the units of y.
  static bool scales(const Part& term, int j) { return j == 0 || term.breadth == Breadth::linear; }

  /// The bounds for the search. Of those on what depends on the origin, only the sign of an amplitude carries over.
  [[nodiscard]] Box<Number, dynamic> search_box(double unit, bool is_positive) const {
    Box<Number, dynamic> box = box_;
    for (const Part& term : terms_) {
      for (int j = 0; j < term.size; ++j) {
        double &lower = box.lower[term.offset + j], &upper = box.upper[term.offset + j];
        if (term.moves(j)) {
          const bool keeps_sign = term.breadth == Breadth::trend;
          lower = keeps_sign && lower >= 0 ? 0 : -infinity<double>;
          upper = keeps_sign && upper <= 0 ? 0 : infinity<double>;
        }
        if (!scales(term, j)) continue;
        upper /= unit;
        lower = is_positive ? std::clamp(epsilon<double>, lower / unit, upper) : lower / unit;
      }
    }
    return box;
  }

  /// Puts terms of one shape in ascending order, where their bounds do not tell them apart.
  void sort_terms() {
    for (auto a = terms_.begin(); a != terms_.end(); ++a) {
      for (auto b = a + 1; b != terms_.end() && a->breadth != Breadth::linear; ++b) {
        const auto agree = [&](const Vector<Number>& side) {
          return std::equal(&side[a->offset], &side[a->offset] + a->size, &side[b->offset]);
        };
        if (!a->is_like(*b) || !agree(box_.lower) || !agree(box_.upper)) continue;
        double *first = &start[a->offset], *second = &start[b->offset];
        if (second[a->sorted_by] < first[a->sorted_by]) std::swap_ranges(first, first + a->size, second);
      }
    }
  }

  std::vector<Part> terms_;
  Box<Number, dynamic> box_;
};

template <StockModel Model, int Dimension>
Guess<Dimension> guess_for(const Model& model, const Predictors<Dimension>& x, const Series& y,
                           const Settings<double>& settings) {
  const auto shapes = model.terms();
  std::vector<Term<Dimension>> terms;
  const auto add = [&](const auto& shape) {
    terms.emplace_back(shape, terms.empty() ? 0 : terms.back().offset + terms.back().size);
  };
  std::apply([&](const auto&... shape) { (add(shape), ...); }, shapes);
  return {std::move(terms), x, y, settings};
}

}  // namespace residua::detail
