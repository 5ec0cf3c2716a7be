#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "residua/fit/curve_fit.hpp"
#include "residua/joint/data_set.hpp"

namespace residua::detail {

/// The rows of several data sets, one set after another. Each set is evaluated and differentiated with its own
/// parameters alone, and its columns of J are then copied to their places among those of the fit.
template <class Scalar>
class JointSource final : public Source<Scalar> {
 public:
  /// The noise in `settings` holds for the sets that have none of their own.
  JointSource(std::span<const DataSet<Scalar>> sets, const Settings<Scalar>& settings) : settings_(settings) {
    this->lanes = lane_count<Scalar>;
    for (const DataSet<Scalar>& set : sets) {
      members_.push_back({&set, set.sources(settings.omit_missing), this->rows});
      const Source<Scalar>& source = *members_.back().sources.rows;
      this->rows += source.rows;
      this->lanes = std::min(this->lanes, source.lanes);
      this->derivatives = std::max(this->derivatives, source.derivatives);
    }
  }

  mutable Index bad_set = -1;  ///< the set that a refusal is about, if it is about one

  /// Checks each set by itself, so that an index in a message counts the points of that set, and then fits them
  /// together.
  template <int N, class... Options>
  Fit<Scalar, N> fit(const Vector<Scalar, N>& start, const Options&... options) {
    Box<Scalar, N> box(start.size());
    Cause refusal = box.set_up(start, settings_.bounds, settings_.fixed);
    for (const Member& member : members_) {
      if (refusal) break;
      refusal = check(member, start.data());
      if (refusal) bad_set = &member - members_.data();
    }
    if (refusal) {
      Fit<Scalar, N> refused;
      refused.refuse(refusal, start.size());
      return refused;
    }

    Settings<Scalar> settings = settings_;
    Series noise;
    const auto has_noise = [](const Member& member) { return member.set->noise_kind != NoiseKind::unknown; };
    if (const auto with_noise = std::ranges::find_if(members_, has_noise); with_noise != members_.end()) {
      noise = concatenate([](const DataSet<Scalar>& set, std::size_t, Index i) { return set.noise().at(i); });
      settings.noise = {with_noise->set->noise_kind, &noise, 1, {}};
    }
    const Series y = concatenate(
        [](const DataSet<Scalar>& set, std::size_t part, Index i) { return set.y[part].template at<Scalar>(i); });
    return fit_source(*this, &y, start, settings, options...);
  }

  /// Does nothing, since `fit` has opened the source of each set.
  Cause open(const Scalar* /*p*/, Index /*size*/) override { return {}; }

  void fill(const Scalar* p, Index first, const Block<Scalar>& block) override {
    // A single set whose parameters are in the fit's order, as in a complex fit, writes straight into the block.
    if (members_.size() == 1 && std::ranges::is_sorted(members_[0].set->columns)) {
      return members_[0].sources.rows->fill(p, first, block);
    }
    block.middle_columns(0, block.columns - 1).fill(0);
    each_set_in_rows(first, block.rows, [&](const Member& member, Index its_first, Index offset, Index count) {
      const std::vector<Index>& columns = member.set->columns;
      const Index size = std::ssize(columns);
      // A source may write past its last row, where `block` has the rows of the next set, so it gets a buffer.
      const Buffer<Scalar, stack_buffer_size> own(count, block.columns == 1 ? 1 : size + 1);
      member.sources.rows->fill(OwnParameters(p, columns).data(), its_first, own);
      for (Index j = 0; j + 1 < own.columns; ++j) std::copy_n(own.column(j), count, &block(offset, columns.data()[j]));
      std::copy_n(own.last_column(), count, block.last_column() + offset);
    });
  }

  void include_x(Range<Scalar>& range) const override {
    for (const Member& member : members_) member.sources.rows->include_x(range);
  }

  void drop_missing(Index first, Index count, Scalar* weights) const override {
    each_set_in_rows(first, count, [&](const Member& member, Index its_first, Index offset, Index its_count) {
      member.sources.rows->drop_missing(its_first, its_count, weights + offset);
    });
  }

  [[nodiscard]] Cause fault_in_row(Index row) const override {
    const Member& member = *member_at(row);
    bad_set = &member - members_.data();
    return Cause::at(settings_.noise.kind == NoiseKind::poisson
                         ? "the model's mean for count # is not positive, or its derivative not finite, at the start"
                         : "residual # or its derivative is not finite at the start",
                     (row - member.first) / std::ssize(member.set->y));
  }

 private:
  /// A padded block of [J | f] for a set of up to 16 parameters stays on the stack.
  static constexpr Index stack_buffer_size = (block_rows + max_lanes) * (max_forward_derivatives + 1);

  /// A set, and where its rows lie among those of the fit.
  struct Member {
    const DataSet<Scalar>* set;
    typename DataSet<Scalar>::Sources sources;
    Index first;  ///< its first row
  };

  /// The parameters of one set, gathered from those of the fit.
  struct OwnParameters : Scratch<Scalar, stack_parameters> {
    OwnParameters(const Scalar* p, const std::vector<Index>& columns)
        : Scratch<Scalar, stack_parameters>(std::ssize(columns)) {
      std::ranges::transform(columns, this->data(), [&](Index column) { return p[column]; });
    }
  };

  /// Opens the source of one set, and checks its x, y and noise.
  Cause check(const Member& member, const Scalar* start) const {
    const DataSet<Scalar>& set = *member.set;
    if (set.rounding) return set.rounding;
    if (const Cause cause =
            member.sources.rows->open(OwnParameters(start, set.columns).data(), std::ssize(set.columns))) {
      return cause;
    }
    Settings<Scalar> own = settings_;
    if (own.noise.kind != NoiseKind::poisson) own.noise = set.noise();
    else if (set.y.size() > 1) return {"Poisson needs counts, but y is complex"};
    for (const Series& part : set.y) {
      if (const Cause cause = Observations<Scalar>(*member.sources.points, &part, own).open()) return cause;
    }
    return {};
  }

  /// Makes a list with a value for each row of the fit, which is `entry(set, part of y, point)`.
  template <class Entry>
  [[nodiscard]] Series concatenate(Entry entry) const {
    Vector<Scalar> all(this->rows);
    Scalar* to = all.data();
    for (const Member& member : members_) {
      for (Index i = 0; i < member.sources.points->rows; ++i) {
        for (std::size_t part = 0; part < member.set->y.size(); ++part) *to++ = entry(*member.set, part, i);
      }
    }
    return Series(std::move(all));
  }

  /// An iterator to the set that holds this row.
  [[nodiscard]] auto member_at(Index row) const {
    return std::ranges::upper_bound(members_, row, {}, &Member::first) - 1;
  }

  /// Calls `visit(member, its_first, offset, its_count)` for each set that holds some of the `count` rows from `first`
  /// on. Those are `its_count` rows, which begin at `its_first` in the set and at `offset` in the range.
  template <class Visit>
  void each_set_in_rows(Index first, Index count, Visit visit) const {
    Index offset = 0;
    for (auto member = member_at(first); offset < count; ++member) {
      const Index its_first = first + offset - member->first;
      const Index its_count = std::min(count - offset, member->sources.rows->rows - its_first);
      visit(*member, its_first, offset, its_count);
      offset += its_count;
    }
  }

  const Settings<Scalar>& settings_;
  std::vector<Member> members_;
};

}  // namespace residua::detail
