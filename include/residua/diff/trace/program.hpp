#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "residua/core/block.hpp"
#include "residua/diff/trace/simplify.hpp"

namespace residua::detail {

/// A Trace made ready to replay: each operation runs over many rows before the next begins.
///
/// What is the same for all rows is computed once. Intermediate columns are reused, so that they stay in the cache.
template <class Scalar>
class Program {
  using V = Sweeping<Scalar>;
  using Recording = Trace<Scalar>;
  using Node = typename Recording::Node;

 public:
  /// The trace's arguments are `inputs` that vary and then `parameters` that do not. Its nodes from `late` on are run
  /// as early as they can be.
  void compile(Recording& trace, int inputs, int parameters, int late, const int* outputs, int output_count) {
    inputs_ = columns_ = inputs;
    parameters_ = registers_ = parameters;
    const Notes notes(trace.size());
    simplify(trace, outputs, output_count);
    for (int index = 0; index < trace.size(); ++index) {
      notes[index] = {
          .uses = trace[index].uses, .next = index + 1 < late ? index + 1 : -1, .anchor = index, .last = index};
      if (index < inputs + parameters)
        notes[index].place = index < inputs ? Place{column, index} : Place{shared, index - inputs};
    }
    for (int k = 0; k < output_count; ++k) {
      Note& note = notes[outputs[k]];
      if (trace[outputs[k]].varies && note.place.store == nowhere) note.place = {output, k};
    }
    order(trace, notes, late);

    steps_.reserve(trace.size() + output_count, 0);
    constants_.reserve(trace.size(), 0);
    const Scratch<int, Recording::inline_nodes> spare(trace.size());
    for (int index = inputs + parameters; index < trace.size(); ++index) {
      if (!trace[index].varies) schedule(trace[index], notes[index], notes, spare.data());
    }
    shared_steps_ = size_;
    for (int index = 0; index >= 0; index = notes[index].next) {
      if (index >= inputs && trace[index].varies) schedule(trace[index], notes[index], notes, spare.data());
    }
    for (int k = 0; k < output_count; ++k) {
      const Place from = notes[outputs[k]].place;
      if (from.store != output || from.index != k)
        append(&sweep<Scalar, std::identity, 1>, {from, from, from}, {output, k});
    }
  }

  /// Makes it empty, so that it can be compiled again.
  void clear() {
    size_ = constant_count_ = spare_count_ = 0;
    has_tests_ = false;
  }

  [[nodiscard]] bool is_empty() const { return size_ == 0; }
  [[nodiscard]] bool has_tests() const { return has_tests_; }

  /// Fills a padded block with the outputs. `parameter(j)` gives a Sweeping register. False, and the block holds
  /// anything, if some row would branch otherwise than the trace did.
  template <class Parameter>
  [[nodiscard]] bool run(const Scalar* const* inputs, Parameter parameter, const Block<Scalar>& out) const {
    const Index room = (inline_numbers - registers_ * V::width) / columns_ / V::width * V::width;
    const Index least = columns_ + registers_ <= Recording::inline_nodes ? V::width : 64;
    const Index most_rows = std::clamp<Index>(room, least, 128);
    const Scratch<Scalar, inline_numbers> numbers(registers_ * V::width + columns_ * most_rows);
    for (int j = 0; j < parameters_; ++j) parameter(j).store(&numbers[j * V::width]);
    return replay(inputs, out, numbers.data(), most_rows);
  }

 private:
  static constexpr Index inline_numbers = Index{Recording::inline_nodes} * V::width;

  enum Store { shared, column, output, nowhere };
  struct Place {
    Store store = nowhere;
    int index = 0;
  };
  struct Step {
    Sweep<Scalar> operation;
    std::array<Place, 3> from;
    Place to;
    unsigned varying;
  };
  struct Constant {
    Scalar value;
    int index;
  };
  struct Note {
    int uses;    ///< that are still to come
    int next;    ///< in the order of running
    int anchor;  ///< the early node that it follows
    int last;    ///< of the nodes that follow this one
    Place place{};
  };
  using Notes = Scratch<Note, Recording::inline_nodes>;

  /// Puts each late node just after the last of its operands, while they are in the cache.
  static void order(const Recording& trace, const Notes& notes, int late) {
    for (int index = late; index < trace.size(); ++index) {
      if (notes[index].uses == 0 || !trace[index].varies) continue;
      int anchor = 0;
      trace[index].each_operand(
          [&](int operand) { anchor = std::max(anchor, trace[operand].varies ? notes[operand].anchor : 0); });
      notes[index].anchor = anchor;
      notes[index].next = std::exchange(notes[std::exchange(notes[anchor].last, index)].next, index);
    }
  }

  /// `spare` is a stack of the columns whose contents are no longer needed.
  void schedule(const Node& node, Note& note, const Notes& notes, int* spare) {
    if (note.uses == 0) return;
    if (!node.varies) note.place = {shared, registers_++};
    if (node.is_constant) {
      constants_[constant_count_++] = {node.constant, note.place.index};
      return;
    }
    node.each_operand([&](int operand) {
      if (--notes[operand].uses == 0 && notes[operand].place.store == column)
        spare[spare_count_++] = notes[operand].place.index;
    });
    if (note.place.store == nowhere) note.place = {column, spare_count_ > 0 ? spare[--spare_count_] : columns_++};
    if (node.is_test && node.varies) spare[spare_count_++] = note.place.index;
    has_tests_ = has_tests_ || node.is_test;
    const auto [a, b, c] = node.operands;
    append(node.operation, {notes[a].place, notes[b].place, notes[c].place}, note.place);
  }

  void append(Sweep<Scalar> operation, const std::array<Place, 3>& from, Place to) {
    unsigned varying = 0;
    for (std::size_t k = 0; k < from.size(); ++k) varying |= from[k].store != shared ? 1U << k : 0U;
    steps_[size_++] = {operation, from, to, varying};
  }

  bool replay(const Scalar* const* inputs, const Block<Scalar>& out, Scalar* numbers, Index most_rows) const {
    Scalar* starts[] = {numbers, numbers + registers_ * V::width, out.data};
    const Index strides[] = {V::width, most_rows, out.stride};
    const auto at = [&](Place place) { return starts[place.store] + place.index * strides[place.store]; };
    const auto take = [&](int first, int end, Index rows) {
      for (const Step* step = &steps_[first]; step < steps_.data() + end; ++step) {
        if (!step->operation(at(step->from[0]), at(step->from[1]), at(step->from[2]), at(step->to), rows,
                             step->varying))
          return false;
      }
      return true;
    };
    for (int k = 0; k < constant_count_; ++k) V(constants_[k].value).store(at({shared, constants_[k].index}));
    bool holds = take(0, shared_steps_, 1);
    for (Index first = 0; holds && first < out.rows; first += most_rows, starts[output] += most_rows) {
      const Index rows = std::min(most_rows, out.rows - first);
      for (int k = 0; k < inputs_; ++k) {
        for (Index i = 0; i < rows; i += V::width) V::load(inputs[k] + first + i, rows - i).store(at({column, k}) + i);
      }
      holds = take(shared_steps_, size_, rows);
    }
    return holds;
  }

  Scratch<Step, Recording::inline_nodes + stack_parameters> steps_;
  Scratch<Constant, Recording::inline_nodes> constants_;
  int size_ = 0;
  int shared_steps_ = 0;  ///< the first, which are the same for all rows
  int constant_count_ = 0;
  int inputs_ = 0;
  int parameters_ = 0;
  int registers_ = 0;
  int columns_ = 0;
  int spare_count_ = 0;
  bool has_tests_ = false;
};

}  // namespace residua::detail
