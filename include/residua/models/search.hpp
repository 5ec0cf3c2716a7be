#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "residua/fit/curve_fit.hpp"
#include "residua/models/term.hpp"

namespace residua::detail {

/// Looks for the parameters with which a sum of terms fits a sample best.
///
/// Terms are placed one at a time. Each proposes parameters from what the others leave unexplained; the proposals are
/// ranked by a fit of the amplitudes alone, and the best few are followed downhill in all parameters. Then each term
/// in turn is taken out and placed again, for as long as that helps.
template <int Dimension>
class Search {
  using Number = LateDouble<Dimension>;
  using Vec = Vector<Number>;
  using Part = Term<Dimension>;

 public:
  Search(const Sample<Dimension>& sample, const std::vector<Part>& terms, const Box<Number, dynamic>& box)
      : sample_(sample), terms_(terms), box_(box), source_(sample) {}

  /// The parameters of all terms. Those of a term that could not be placed are NaN.
  Vec find() {
    Trial best{Vec::Constant(box_.lower.size(), not_a_number<Number>)};
    std::vector<const Part*> searched;
    for (const Breadth breadth : {Breadth::linear, Breadth::trend, Breadth::wave, Breadth::local}) {
      for (const Part& term : terms_) {
        if (term.breadth != breadth) continue;
        if (breadth == Breadth::linear) std::fill_n(&best.p[term.offset], term.size, 0);
        else searched.push_back(&term);
      }
    }
    best = descend(best, Effort::amplitudes);
    Trial reversed = best;
    for (const Part* term : searched) best = place(*term, best);
    if (!searched.empty() && searched.front()->fill != searched.back()->fill) {
      for (auto term = searched.rbegin(); term != searched.rend(); ++term) reversed = place(**term, reversed);
      keep_better(best, reversed);
    }
    for (int round = 0; round < 4 && searched.size() > 1; ++round) {
      const Number before = best.misfit;
      for (const Part* term : searched) {
        for (const Effort effort : {Effort::amplitudes, Effort::all}) {
          Trial without = best;
          std::fill_n(&without.p[term->offset], term->size, not_a_number<Number>);
          keep_better(best, place(*term, descend(without, effort)));
        }
      }
      if (!(best.misfit < 0.999 * before)) break;
    }
    return best.p;
  }

  /// The lowest value of the model over the sample.
  Number lowest(const Vec& p) { return values(p).minCoeff(); }

 private:
  enum class Effort { amplitudes, all };

  struct Trial {
    Vec p;  ///< NaN for a term that is not placed
    Number misfit = infinity<Number>;
  };

  static constexpr Index followed = 3;  ///< of each sign, since a broad peak on a background looks much like a dip

  /// Of two fits that are as good, the earlier stays.
  static void keep_better(Trial& best, const Trial& other) {
    if (other.misfit < (1 - 1e-6) * best.misfit) best = other;
  }

  /// Gives the source the terms that are placed, and returns their parameters.
  Vec select_terms(const Vec& p) {
    source_.terms.clear();
    indices_.clear();
    for (const Part& term : terms_) {
      if (std::isnan(p[term.offset])) continue;
      source_.terms.push_back(&term);
      for (Index j = 0; j < term.size; ++j) indices_.push_back(term.offset + j);
    }
    Vec selected(std::ssize(indices_));
    for (Index k = 0; k < selected.size(); ++k) selected[k] = p[indices_.data()[k]];
    return selected;
  }

  Vec values(const Vec& p) {
    const Vec selected = select_terms(p);
    Vec result(padded(sample_.size()));
    source_.fill(selected.data(), 0, {result.data(), sample_.size(), 1, 0});
    result.conservativeResize(sample_.size());
    return result;
  }

  /// A short fit of the terms that are placed.
  Trial descend(Trial trial, Effort effort) {
    Vec start = select_terms(trial.p);
    Vec lower = start, upper = start;
    Index k = 0;
    for (const Part* term : source_.terms) {
      for (int j = 0; j < term->size; ++j, ++k) {
        const Index at = term->offset + j;
        trial.p[at] = start[k] = std::clamp(start[k], box_.lower[at], box_.upper[at]);
        const bool is_free = effort == Effort::all || term->is_easy(j);
        lower[k] = is_free ? box_.lower[at] : start[k];
        upper[k] = is_free ? box_.upper[at] : start[k];
      }
    }
    const Bounds bounds(lower, upper);
    const Series weights = sample_.column(sample_[0].weight);
    Settings<Number> settings(bounds, Stopping{.max_iterations = effort == Effort::all ? 40 : 4, .tolerance = 1e-4});
    settings.noise = {NoiseKind::relative_weights, &weights, 1, {}};
    const Series y = sample_.column(sample_[0].y);
    const auto fit = fit_source<Number>(source_, &y, start, settings);
    if (fit.status == Status::invalid_input) return {trial.p};
    for (k = 0; k < start.size(); ++k) trial.p[indices_.data()[k]] = fit.parameters[k];
    trial.misfit = fit.cost;
    return trial;
  }

  /// The best way that is found to add a term to the others.
  Trial place(const Part& term, const Trial& others) {
    Vec rest = values(others.p);
    for (Index i = 0; i < rest.size(); ++i) rest[i] = sample_[i].y - rest[i];
    const Number largest = rest.cwiseAbs().maxCoeff();
    if (largest > 0) rest /= largest;
    Clues<Dimension> clues{sample_, rest.data(), &box_.lower[term.offset], &box_.upper[term.offset], {}};
    term.propose(clues);

    std::vector<Trial> trials;
    std::array<std::vector<double>, 2> misfits;  // of what was proposed upright, and upside down
    const auto misfits_like = [&](std::size_t k) -> std::vector<double>& {
      return misfits[clues.proposals[k * static_cast<std::size_t>(term.size)] < 0 ? 1 : 0];
    };
    for (Index first = 0; first < std::ssize(clues.proposals); first += term.size) {
      Trial trial = others;
      std::copy_n(clues.proposals.data() + first, term.size, &trial.p[term.offset]);
      trial.p[term.offset] *= largest;
      trials.push_back(descend(trial, Effort::amplitudes));
      misfits_like(trials.size() - 1).push_back(trials.back().misfit);
    }
    Trial best{trials[0].p};
    for (std::size_t k = 0; k < trials.size(); ++k) {
      const auto is_better = [&](double misfit) { return misfit < trials[k].misfit; };
      if (std::ranges::count_if(misfits_like(k), is_better) < followed)
        keep_better(best, descend(trials[k], Effort::all));
    }
    for (const Part& other : terms_) {
      if (term.is_like(other) && !std::isnan(others.p[other.offset])) try_halves(other, term, others, best);
    }
    return best;
  }

  /// Two peaks that overlap are first fitted as one, and what that leaves looks like neither. So this splits it.
  void try_halves(const Part& whole, const Part& half, Trial trial, Trial& best) {
    std::copy_n(&trial.p[whole.offset], whole.size, &trial.p[half.offset]);
    if (whole.split(&trial.p[whole.offset], &trial.p[half.offset])) keep_better(best, descend(trial, Effort::all));
  }

  const Sample<Dimension>& sample_;
  const std::vector<Part>& terms_;
  const Box<Number, dynamic>& box_;
  TermSource<Dimension> source_;
  std::vector<Index> indices_;  ///< of the source's parameters among the model's
};

}  // namespace residua::detail
