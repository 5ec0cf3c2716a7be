#pragma once

// The guess of a start for a stock model. It prepares the data and the bounds for a StartSearch, and converts what
// that finds into the model's own parameters.

#include <algorithm>
#include <cmath>
#include <vector>

#include "residua/models/search.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// What `checked_guess` returns.
struct Guess {
  /// The guessed parameters. They are finite and within any valid Bounds even if the data are bad, which is left for
  /// the fit to report.
  Vector<double> start;
  /// Empty unless the start is of no use: the model's origin is so far from the data that a parameter is out of the
  /// range of double, or a DynamicSum is empty or does not take this x.
  Cause fault;
};

namespace detail {

/// Guesses a start for a sum of at least one term.
template <int Dimension>
class Guesser {
  using Number = DependentDouble<Dimension>;
  using AnyTerm = Term<Dimension>;

 public:
  explicit Guesser(std::vector<AnyTerm> terms)
      : terms_(std::move(terms)), box_(terms_.back().offset + terms_.back().size) {
    start_.setOnes(box_.lower.size());
  }

  Guess run(const Predictors<Dimension>& x, const Series& y, const Settings<Number>& settings) {
    const bool has_bad_bounds = settings.bounds != nullptr && box_.set_bounds(*settings.bounds);
    if (has_bad_bounds) return {start_, {}};

    const bool is_smooth = Dimension == 0 && first_term_with(Breadth::wave) == nullptr;
    Sample<Dimension> sample(x, y, settings, is_smooth);
    const Cause fault = sample.size() > 0 ? search(sample, settings.noise.kind == NoiseKind::poisson) : Cause();
    for (const AnyTerm& term : terms_) {
      term.canonicalise({&start_[term.offset], &box_.lower[term.offset], &box_.upper[term.offset]});
    }
    sort_terms();
    for (Index j = 0; j < start_.size(); ++j) {
      start_[j] = std::clamp(std::isfinite(start_[j]) ? start_[j] : 1, box_.lower[j], box_.upper[j]);
    }
    return {start_, fault};
  }

 private:
  /// A background that leaves the mean of some count at or below zero is raised by a multiple of the shortfall, plus a
  /// share of the mean count. Both are empirical: with much less the start is at the edge of the likelihood's domain,
  /// and with much more it is far from the data.
  static constexpr double shortfall_multiple = 1.25;
  static constexpr double share_of_mean_count = 1.0 / 16;

  [[nodiscard]] const AnyTerm* first_term_with(Breadth breadth) const {
    const auto term = std::ranges::find(terms_, breadth, &AnyTerm::breadth);
    return term != terms_.end() ? &*term : nullptr;
  }

  /// Sets the start from a search of the sample, and returns the reason if it cannot be expressed for the model's own
  /// origins.
  Cause search(Sample<Dimension>& sample, bool are_counts) {
    // y is divided by a power of two that brings it to about 1, so that no sum of squares overflows or underflows.
    double largest = 0, mean = 0;
    for (const auto& row : sample.rows) largest = std::max(largest, std::abs(row.y));
    const double unit = std::isnormal(largest) ? std::ldexp(1.0, std::ilogb(largest)) : 1;
    for (auto& row : sample.rows) {
      row.y /= unit;
      mean += row.y / static_cast<double>(sample.size());
    }

    // The mean of every count must be positive. A background is raised to ensure that. With none, all amplitudes are
    // bounded above zero.
    const AnyTerm* background = first_term_with(Breadth::linear);
    const Box<Number, dynamic> box = search_box(unit, are_counts && background == nullptr);
    StartSearch<Dimension> search(sample, terms_, box);
    start_ = search.find();
    if (are_counts && background != nullptr) {
      const double lowest = search.lowest_value(start_);
      const double margin = std::max(mean, 1 / unit) * share_of_mean_count;
      if (lowest <= 0) start_[background->offset] += margin - shortfall_multiple * lowest;
    }
    return restore_units_and_origins(sample, unit);
  }

  /// Converts the start from the search's unit of y and origins to the caller's.
  Cause restore_units_and_origins(const Sample<Dimension>& sample, double unit) {
    Cause fault;
    for (const AnyTerm& term : terms_) {
      double* p = &start_[term.offset];
      for (int j = 0; j < term.size; ++j) p[j] *= scales_with_y(term, j) ? unit : 1;
      const bool was_placed = first_not_finite(p, term.size) < 0;
      if (!was_placed || term.restore_origin(term.shape, sample, p)) continue;
      fault = Cause::at(
          "parameter # is out of range so far from the data: give the model an origin near them, as in "
          "models::Exponential(x[0])",
          term.offset);
    }
    return fault;
  }

  static bool scales_with_y(const AnyTerm& term, int j) { return j == 0 || term.breadth == Breadth::linear; }

  /// The caller's bounds, converted to the search's unit of y and origins. A bound on a parameter that depends on the
  /// origin has no counterpart there, except that the amplitude of a trend keeps its sign.
  [[nodiscard]] Box<Number, dynamic> search_box(double unit, bool needs_positive_amplitudes) const {
    Box<Number, dynamic> box = box_;
    for (const AnyTerm& term : terms_) {
      for (int j = 0; j < term.size; ++j) {
        double &lower = box.lower[term.offset + j], &upper = box.upper[term.offset + j];
        if (term.depends_on_origin(j)) {
          const bool keeps_sign = term.breadth == Breadth::trend;
          lower = keeps_sign && lower >= 0 ? 0 : -infinity<double>;
          upper = keeps_sign && upper <= 0 ? 0 : infinity<double>;
        }
        if (!scales_with_y(term, j)) continue;
        upper /= unit;
        lower /= unit;
        if (needs_positive_amplitudes) lower = std::clamp(epsilon<double>, lower, upper);
      }
    }
    return box;
  }

  /// Sorts terms of the same shape by their centre, rate or frequency. Terms with different bounds keep their places.
  void sort_terms() {
    for (auto a = terms_.begin(); a != terms_.end(); ++a) {
      if (a->breadth == Breadth::linear) continue;
      for (auto b = a + 1; b != terms_.end(); ++b) {
        const auto agree = [&](const Vector<Number>& side) {
          return std::equal(&side[a->offset], &side[a->offset] + a->size, &side[b->offset]);
        };
        if (!a->has_shape_of(*b) || !agree(box_.lower) || !agree(box_.upper)) continue;
        double *first = &start_[a->offset], *second = &start_[b->offset];
        if (second[a->sorted_by] < first[a->sorted_by]) std::swap_ranges(first, first + a->size, second);
      }
    }
  }

  std::vector<AnyTerm> terms_;
  Box<Number, dynamic> box_;
  Vector<Number> start_;
};

/// Why a model cannot be fitted to an x with this many predictors. Only a DynamicSum can have such a fault at run time.
template <StockModel Model>
Cause check_terms(const Model& model, int dimension) {
  if (!model.takes(dimension)) {
    return {"Gaussian2d takes an x with two columns, and the other stock shapes a list of numbers"};
  }
  return check_stock_start(model, model.parameter_count());
}

template <StockModel Model, int Dimension>
Guess guess_start(const Model& model, const Predictors<Dimension>& x, const Series& y,
                  const Settings<double>& settings) {
  if (const Cause cause = check_terms(model, Dimension)) {
    return {Vector<DependentDouble<Dimension>>::Ones(model.parameter_count()), cause};
  }
  std::vector<Term<Dimension>> terms;
  model.for_each_term([&]<class Form>(const Form& shape, Index offset) {
    if constexpr (Form::takes(Dimension)) terms.emplace_back(shape, offset);
  });
  return Guesser<Dimension>(std::move(terms)).run(x, y, settings);
}

}  // namespace detail
}  // namespace residua
