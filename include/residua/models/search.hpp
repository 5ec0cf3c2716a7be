#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "residua/fit/curve_fit.hpp"
#include "residua/models/term.hpp"

namespace residua::detail {

/// A greedy search for the parameters with which a sum of terms fits a sample best.
///
/// Terms are placed one at a time. Each proposes candidates from the residuals of the terms that are placed already.
/// The candidates are ranked by a fit of the linear parameters alone, and the best few get a short fit of all
/// parameters. Then each term in turn is taken out and placed again, for a few rounds while that lowers the cost.
template <int Dimension>
class StartSearch {
  using Number = DependentDouble<Dimension>;
  using Vec = Vector<Number>;
  using AnyTerm = Term<Dimension>;

 public:
  StartSearch(const Sample<Dimension>& sample, const std::vector<AnyTerm>& terms, const Box<Number, dynamic>& box)
      : sample_(sample), terms_(terms), box_(box), source_(sample) {}

  /// The parameters of all terms. Those of a term that could not be placed are NaN.
  Vec find() {
    Trial background{Vec::Constant(box_.lower.size(), not_a_number<Number>)};
    std::vector<const AnyTerm*> nonlinear;
    for (const Breadth breadth : {Breadth::linear, Breadth::trend, Breadth::wave, Breadth::local}) {
      for (const AnyTerm& term : terms_) {
        if (term.breadth != breadth) continue;
        if (breadth == Breadth::linear) std::fill_n(&background.p[term.offset], term.size, 0);
        else nonlinear.push_back(&term);
      }
    }
    background = short_fit(background, Free::linear_parameters);

    Trial best = background;
    for (const AnyTerm* term : nonlinear) best = place(*term, best);
    // The first term takes the strongest feature, which may belong to another shape. So the reverse order is tried too.
    if (!nonlinear.empty() && nonlinear.front()->fill != nonlinear.back()->fill) {
      Trial reversed = background;
      for (auto term = nonlinear.rbegin(); term != nonlinear.rend(); ++term) reversed = place(**term, reversed);
      keep_better(best, reversed);
    }
    for (int round = 0; round < most_rounds && nonlinear.size() > 1; ++round) {
      const Number before = best.cost;
      for (const AnyTerm* term : nonlinear) place_again(*term, best);
      if (!(best.cost < progress_ratio * before)) break;
    }
    return best.p;
  }

  /// The lowest value of the model over the sample.
  Number lowest_value(const Vec& p) { return values(p).minCoeff(); }

 private:
  /// Which parameters a short fit may change.
  enum class Free { linear_parameters, all_parameters };

  struct Trial {
    Vec p;  ///< NaN for a term that is not placed
    Number cost = infinity<Number>;
  };

  // These limits are empirical. Tighter ones miss the best minimum more often, and looser ones cost time.

  /// The candidates of each sign that get a fit of all parameters. The signs are ranked apart, since a broad peak on a
  /// background looks much like a dip beside it.
  static constexpr Index candidates_kept = 3;
  /// The rounds in which every term is placed again.
  static constexpr int most_rounds = 4;
  /// Another round follows only if the last one brought the cost below this share of what it was.
  static constexpr double progress_ratio = 0.999;
  /// The limits on the iterations of a short fit. A linear problem needs only those in which the trust region grows.
  static constexpr int linear_iterations = 4;
  static constexpr int nonlinear_iterations = 40;
  /// A short fit only has to rank its candidate. The caller's fit supplies the other digits.
  static constexpr double short_fit_tolerance = 1e-4;
  /// Costs that differ by less than this share count as equal, so that rounding does not choose between two trials.
  static constexpr double tie_tolerance = 1e-6;

  /// Replaces `best` by a trial of lower cost. In a tie the earlier one stays.
  static void keep_better(Trial& best, const Trial& other) {
    if (other.cost < (1 - tie_tolerance) * best.cost) best = other;
  }

  /// Makes the source evaluate only the terms that are placed, and returns their parameters.
  Vec select_terms(const Vec& p) {
    source_.terms.clear();
    indices_.clear();
    for (const AnyTerm& term : terms_) {
      if (std::isnan(p[term.offset])) continue;
      source_.terms.push_back(&term);
      for (Index j = 0; j < term.size; ++j) indices_.push_back(term.offset + j);
    }
    Vec selected(std::ssize(indices_));
    for (Index k = 0; k < selected.size(); ++k) selected[k] = p[indices_.data()[k]];
    return selected;
  }

  /// The sum of the terms that are placed, at each row of the sample.
  Vec values(const Vec& p) {
    const Vec selected = select_terms(p);
    Vec result(padded(sample_.size()));
    source_.fill(selected.data(), 0, {result.data(), sample_.size(), 1, 0});
    result.conservativeResize(sample_.size());
    return result;
  }

  /// Improves the terms that are placed by a few Levenberg-Marquardt steps. A refused fit has an infinite cost.
  Trial short_fit(Trial trial, Free free) {
    Vec start = select_terms(trial.p);
    Vec lower = start, upper = start;
    Index k = 0;
    for (const AnyTerm* term : source_.terms) {
      for (int j = 0; j < term->size; ++j, ++k) {
        const Index at = term->offset + j;
        trial.p[at] = start[k] = std::clamp(start[k], box_.lower[at], box_.upper[at]);
        const bool is_free = free == Free::all_parameters || term->is_linear(j);
        lower[k] = is_free ? box_.lower[at] : start[k];
        upper[k] = is_free ? box_.upper[at] : start[k];
      }
    }
    const Bounds bounds(lower, upper);
    const Series weights = sample_.column(sample_[0].weight);
    const int iterations = free == Free::all_parameters ? nonlinear_iterations : linear_iterations;
    Settings<Number> settings(bounds, Stopping{.max_iterations = iterations, .tolerance = short_fit_tolerance});
    settings.noise = {NoiseKind::relative_weights, &weights, 1, {}};
    const Series y = sample_.column(sample_[0].y);
    const auto fit = fit_source<Number>(source_, &y, start, settings);
    if (fit.status == Status::invalid_input) return {trial.p};
    for (k = 0; k < start.size(); ++k) trial.p[indices_.data()[k]] = fit.parameters[k];
    trial.cost = fit.cost;
    return trial;
  }

  /// Adds a term to those that are placed in `others`, and returns the best of its candidates.
  Trial place(const AnyTerm& term, const Trial& others) {
    Vec residuals = values(others.p);
    for (Index i = 0; i < residuals.size(); ++i) residuals[i] = sample_[i].y - residuals[i];
    const Number largest = residuals.cwiseAbs().maxCoeff();
    if (largest > 0) residuals /= largest;
    Clues<Dimension> clues{sample_, residuals.data(), &box_.lower[term.offset], &box_.upper[term.offset], {}};
    term.propose(clues);

    std::vector<Trial> trials;
    std::array<std::vector<double>, 2> costs_by_sign;
    const auto costs_with_sign_of = [&](std::size_t candidate) -> std::vector<double>& {
      const double amplitude = clues.proposals[candidate * static_cast<std::size_t>(term.size)];
      return costs_by_sign[amplitude < 0 ? 1 : 0];
    };
    for (Index first = 0; first < std::ssize(clues.proposals); first += term.size) {
      Trial trial = others;
      std::copy_n(clues.proposals.data() + first, term.size, &trial.p[term.offset]);
      trial.p[term.offset] *= largest;
      trials.push_back(short_fit(trial, Free::linear_parameters));
      costs_with_sign_of(trials.size() - 1).push_back(trials.back().cost);
    }

    Trial best{trials[0].p};
    for (std::size_t k = 0; k < trials.size(); ++k) {
      const auto is_lower = [&](double cost) { return cost < trials[k].cost; };
      const Index rank = std::ranges::count_if(costs_with_sign_of(k), is_lower);
      if (rank < candidates_kept) keep_better(best, short_fit(trials[k], Free::all_parameters));
    }
    for (const AnyTerm& other : terms_) {
      const bool is_placed = !std::isnan(others.p[other.offset]);
      if (is_placed && term.has_shape_of(other)) try_split(other, term, others, best);
    }
    return best;
  }

  /// Takes a term out, refits the others and places it anew. That is tried twice: with only the linear parameters of
  /// the others refitted, and with all of them.
  void place_again(const AnyTerm& term, Trial& best) {
    for (const Free free : {Free::linear_parameters, Free::all_parameters}) {
      Trial without = best;
      std::fill_n(&without.p[term.offset], term.size, not_a_number<Number>);
      keep_better(best, place(term, short_fit(without, free)));
    }
  }

  /// Tries to add a term by splitting one that is placed. Two overlapping peaks are first fitted as one, and the
  /// residuals of that look like neither, so no candidate would find the second.
  void try_split(const AnyTerm& placed, const AnyTerm& added, Trial trial, Trial& best) {
    double *left = &trial.p[placed.offset], *right = &trial.p[added.offset];
    std::copy_n(left, placed.size, right);
    if (placed.split(left, right)) keep_better(best, short_fit(trial, Free::all_parameters));
  }

  const Sample<Dimension>& sample_;
  const std::vector<AnyTerm>& terms_;
  const Box<Number, dynamic>& box_;
  TermSource<Dimension> source_;
  std::vector<Index> indices_;  ///< where each of the source's parameters stands among the model's
};

}  // namespace residua::detail
