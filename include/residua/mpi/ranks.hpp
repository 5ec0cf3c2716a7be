#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "residua/mpi/exchange.hpp"
#include "residua/problem/row_stream.hpp"
#include "residua/statistics/fit.hpp"

namespace residua::detail {

/// Merges the ranks' summaries. The total sum of squares is the sum of those within the ranks and that between their
/// means.
template <class Scalar>
DataSummary<Scalar> merge_summaries(std::vector<DataSummary<Scalar>> shares, bool are_counts) {
  std::erase_if(shares, [](const DataSummary<Scalar>& share) { return share.count == 0; });
  const auto norm_over = [&](auto entry) {
    return norm_of(std::ssize(shares), [&](Index k) { return std::invoke(entry, shares.data()[k]); });
  };
  DataSummary<Scalar> whole;
  whole.size = norm_over(&DataSummary<Scalar>::size);
  whole.weight = norm_over(&DataSummary<Scalar>::weight);
  for (const auto& share : shares) {
    whole.count += share.count;
    whole.bias += share.bias;
  }
  for (const auto& share : shares) {
    const Scalar of_rows = static_cast<Scalar>(share.count) / static_cast<Scalar>(whole.count);
    whole.centre += share.centre * (are_counts ? of_rows : share.weight / whole.weight * (share.weight / whole.weight));
  }
  const Scalar between = norm_over([&](const DataSummary<Scalar>& share) {
    if (!are_counts) return share.weight * (share.centre - whole.centre);
    const Scalar cost = CountTerms<OneLane<Scalar>>(whole.centre, share.centre).cost[0];
    return std::sqrt(2 * static_cast<Scalar>(share.count) * std::abs(cost));
  });
  whole.spread = std::hypot(norm_over(&DataSummary<Scalar>::spread), between);
  return whole;
}

/// A Cause does not own its text, so one that another rank has sent is kept until the program ends.
inline const char* lasting_text(std::string text) {
  static std::mutex mutex;
  static std::set<std::string> texts;
  const std::scoped_lock lock(mutex);
  return texts.insert(std::move(text)).first->c_str();
}

/// The RowPartition of the ranks of a communicator. Each of its calls is a collective one, in which the ranks also
/// check that they are all making the same call.
template <class Scalar>
class Ranks final : public RowPartition<Scalar> {
 public:
  Ranks(MPI_Comm communicator, Source<Scalar>& source, const Settings<Scalar>& settings, Index size)
      : exchange_(communicator), source_(source), settings_(settings), size_(size) {}
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  /// If an exception skips `conclude`, this tells the other ranks, so that they do not deadlock. After a refusal they
  /// make no more collective calls.
  ~Ranks() {
    if (!has_concluded_ && !refusal_) exchange_.leave();
  }

  Cause open(Cause own, DataSummary<Scalar>& data_summary) override {
    has_opened_ = true;
    refusal_ = first_of(own);
    if (refusal_) return refusal_;
    const CollectiveId problem(Collective::data_summary, size_, settings_.noise.kind, settings_.loss.tuning,
                               settings_.loss.scale);
    data_summary =
        merge_summaries(exchange_.gather_one(problem, data_summary), settings_.noise.kind == NoiseKind::poisson);
    for (const Index share : exchange_.gather_one(problem, source_.rows)) this->rows += share;
    if (data_summary.count == 0) refusal_ = {"no rank has an observation that is not missing and has weight"};
    return refusal_;
  }

  void merge(const Scalar* p, Reduction<Scalar> reduction, Block<Scalar> total, LossSums<Scalar>& loss_sums) override {
    std::vector<Scalar> own;
    for (Index j = 0; j < total.columns; ++j) own.insert(own.end(), total.column(j), total.column(j) + total.rows);
    const CollectiveId point(Collective::sums, std::span(p, static_cast<std::size_t>(size_)));
    const std::vector<Scalar> totals = exchange_.gather<Scalar>(point, own);
    const std::vector<LossSums<Scalar>> all_loss_sums = exchange_.gather_one(point, loss_sums);
    if (exchange_.is_broken()) {
      source_.fault = mismatch_cause();  // This ends the solve.
      return;
    }
    total.fill(0);
    loss_sums = {};
    const SmallBuffer<Scalar> part(total.rows, total.columns);
    const Scalar* next = totals.data();
    for (const LossSums<Scalar>& theirs : all_loss_sums) {
      for (Index j = 0; j < total.columns; ++j, next += total.rows) std::copy_n(next, total.rows, part.column(j));
      reduction.add_total(part, total);
      loss_sums.add(theirs);
    }
  }

  void merge(StepResponse<Scalar>& response, bool& is_used) override {
    struct Seen {
      StepResponse<Scalar> response;
      bool is_used;
    };
    for (const Seen& theirs : exchange_.gather_one(CollectiveId(Collective::response), Seen{response, is_used})) {
      response.merge(theirs.response);
      is_used = is_used || theirs.is_used;
    }
  }

  /// The highest result of a poll on any rank. They all poll at the same points of the solve.
  PollResult merge_polls(PollResult own) {
    for (const PollResult theirs : exchange_.gather_one(CollectiveId(Collective::poll), own))
      own = std::max(own, theirs);
    return own;
  }

  /// Gives every rank the same refusal, if any has one. The last collective call also shows whether they ended alike.
  template <int N>
  void conclude(Fit<Scalar, N>& fit) {
    if (!has_opened_) {
      // This rank was refused before it looked at its data, and the others are waiting in `open`.
      refusal_ = first_of(fit.cause);
    } else if (!refusal_) {
      const std::span parameters(fit.parameters.data(), static_cast<std::size_t>(size_));
      exchange_.gather_one(CollectiveId(Collective::end, fit.status, parameters), 0);
      // Where the model fails at the start, only the ranks that hold such a row can name it.
      if (fit.status == Status::invalid_input) refusal_ = first_of(fit.bad_index() >= 0 ? fit.cause : Cause());
    }
    has_concluded_ = true;
    if (exchange_.is_broken()) refusal_ = mismatch_cause();
    if (!refusal_) return;
    Fit<Scalar, N> refused;
    refused.refuse(refusal_, size_);
    fit = refused;
  }

 private:
  enum class Collective { faults, data_summary, sums, response, poll, end };

  /// Why the ranks no longer make the same collective calls.
  [[nodiscard]] Cause mismatch_cause() const {
    if (const auto rank = exchange_.rank_that_left()) return {"on rank #, an exception ended the fit", *rank};
    return {
        "the ranks took different steps; give each the same start, bounds, kind of noise, loss, solver and Stopping"};
  }

  /// The fault of the lowest rank that has one.
  Cause first_of(const Cause& own) {
    struct Report {
      std::array<char, 240> text{};
      Index index = -1;
    } report;
    report.index = own.index();
    own.message().copy(report.text.data(), report.text.size() - 1);
    int rank = 0;
    for (const Report& theirs : exchange_.gather_one(CollectiveId(Collective::faults), report)) {
      if (theirs.text[0] != '\0') {
        return Cause::at(lasting_text("on rank " + std::to_string(rank) + ", " + theirs.text.data()), theirs.index);
      }
      ++rank;
    }
    return {};
  }

  Exchange exchange_;
  Source<Scalar>& source_;
  const Settings<Scalar>& settings_;
  Index size_;
  Cause refusal_;
  bool has_opened_ = false;
  bool has_concluded_ = false;
};

}  // namespace residua::detail
