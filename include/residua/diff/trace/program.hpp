#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "residua/core/block.hpp"
#include "residua/diff/trace/simplify.hpp"

namespace residua::detail {

/// A Trace compiled for replay, as a list of instructions. Each runs over a chunk of rows before the next begins, so
/// the cost of interpreting it is shared by all those rows.
///
/// A value that is the same for all rows is computed once, and kept in a *shared* register. Any other is a column of
/// the chunk. A column is reused once its value is no longer needed, so that the columns stay in the cache.
template <class Scalar>
class Program {
  using V = ReplayLanes<Scalar>;
  using Recording = Trace<Scalar>;
  using Node = typename Recording::Node;

 public:
  /// Compiles a trace so that the nodes `outputs` become the columns of the result. The arguments of the trace are
  /// `inputs` that vary from row to row, followed by `parameters` that do not. Its nodes from `first_reverse` on are
  /// those of the reverse sweep.
  void compile(Recording& trace, int inputs, int parameters, int first_reverse, const int* outputs, int output_count) {
    inputs_ = columns_ = inputs;
    parameters_ = registers_ = parameters;
    const Plans plans(trace.size());
    simplify(trace, outputs, output_count);
    for (int index = 0; index < trace.size(); ++index) {
      const int next = index + 1 < first_reverse ? index + 1 : -1;
      plans[index] = {.uses = trace[index].uses, .next = next, .anchor = index, .last = index};
      if (index < inputs + parameters)
        plans[index].location = index < inputs ? Location{column, index} : Location{shared, index - inputs};
    }
    for (int k = 0; k < output_count; ++k) {
      Plan& plan = plans[outputs[k]];
      if (trace[outputs[k]].varies && plan.location.area == nowhere) plan.location = {output, k};
    }
    interleave_reverse_sweep(trace, plans, first_reverse);

    instructions_.reserve(trace.size() + output_count, 0);
    constants_.reserve(trace.size(), 0);
    const Scratch<int, Recording::inline_nodes> free_columns(trace.size());
    for (int index = inputs + parameters; index < trace.size(); ++index) {
      if (!trace[index].varies) add_node(trace[index], plans[index], plans, free_columns.data());
    }
    shared_instructions_ = size_;
    for (int index = 0; index >= 0; index = plans[index].next) {
      if (index >= inputs && trace[index].varies) add_node(trace[index], plans[index], plans, free_columns.data());
    }
    for (int k = 0; k < output_count; ++k) {
      // An output that is an input, a shared value or a repeat of another output is copied to its column.
      const Location from = plans[outputs[k]].location;
      if (from.area != output || from.index != k)
        append(&apply_to_rows<Scalar, std::identity, 1>, {from, from, from}, {output, k});
    }
  }

  /// Makes it empty, so that it can be compiled again.
  void clear() {
    size_ = constant_count_ = free_count_ = 0;
    has_guards_ = false;
  }

  [[nodiscard]] bool is_empty() const { return size_ == 0; }
  /// Whether the traced function branched, so that `run` may fail.
  [[nodiscard]] bool has_guards() const { return has_guards_; }

  /// Fills a padded block with the outputs for the rows of `inputs`. `parameter(j)` gives parameter j as `ReplayLanes`
  /// lanes. If some row fails a guard, the result is false and the block may hold anything.
  template <class Parameter>
  [[nodiscard]] bool run(const Scalar* const* inputs, Parameter parameter, const Block<Scalar>& out) const {
    const bool fits_on_stack = columns_ + registers_ <= Recording::inline_nodes;
    const Index rows_on_stack = (inline_numbers - registers_ * V::width) / columns_ / V::width * V::width;
    const Index chunk_rows =
        std::clamp<Index>(rows_on_stack, fits_on_stack ? V::width : heap_chunk_rows, max_chunk_rows);
    const Scratch<Scalar, inline_numbers> numbers(registers_ * V::width + columns_ * chunk_rows);
    for (int j = 0; j < parameters_; ++j) parameter(j).store(&numbers[j * V::width]);
    return replay(inputs, out, numbers.data(), chunk_rows);
  }

 private:
  static constexpr Index inline_numbers = Index{Recording::inline_nodes} * V::width;
  /// Longer chunks would save little more interpreting, and their columns would leave the first-level cache.
  static constexpr Index max_chunk_rows = 128;
  /// The rows of a chunk where there are so many columns that they need the heap at any length.
  static constexpr Index heap_chunk_rows = 64;

  /// Where a value is kept: in a shared register, a column of the chunk or a column of the result.
  enum Area { shared, column, output, nowhere };
  struct Location {
    Area area = nowhere;
    int index = 0;
  };
  struct Instruction {
    RowOperation<Scalar> operation;
    std::array<Location, 3> from;
    Location to;
    unsigned varying;  ///< as a RowOperation takes it
  };
  struct Constant {
    Scalar value;
    int index;  ///< of its shared register
  };
  /// What compiling needs to know of each node.
  struct Plan {
    int uses;    ///< how many of its uses have not been compiled yet
    int next;    ///< the node that runs after it, or -1
    int anchor;  ///< the node of the forward pass that it runs behind, or else itself
    int last;    ///< the last node that has this one as its anchor
    Location location{};
  };
  using Plans = Scratch<Plan, Recording::inline_nodes>;

  /// Moves each node of the reverse sweep to just after the last of its operands, while those are still in the cache.
  static void interleave_reverse_sweep(const Recording& trace, const Plans& plans, int first_reverse) {
    for (int index = first_reverse; index < trace.size(); ++index) {
      if (plans[index].uses == 0 || !trace[index].varies) continue;
      int anchor = 0;
      trace[index].each_operand(
          [&](int operand) { anchor = std::max(anchor, trace[operand].varies ? plans[operand].anchor : 0); });
      plans[index].anchor = anchor;
      const int predecessor = std::exchange(plans[anchor].last, index);
      plans[index].next = std::exchange(plans[predecessor].next, index);
    }
  }

  /// Gives a node its location and appends its instruction. `free_columns` is a stack of the columns whose values are
  /// no longer needed.
  void add_node(const Node& node, Plan& plan, const Plans& plans, int* free_columns) {
    if (plan.uses == 0) return;
    if (!node.varies) plan.location = {shared, registers_++};
    if (node.is_constant) {
      constants_[constant_count_++] = {node.constant, plan.location.index};
      return;
    }
    node.each_operand([&](int operand) {
      if (--plans[operand].uses == 0 && plans[operand].location.area == column)
        free_columns[free_count_++] = plans[operand].location.index;
    });
    if (plan.location.area == nowhere)
      plan.location = {column, free_count_ > 0 ? free_columns[--free_count_] : columns_++};
    if (node.is_guard && node.varies) free_columns[free_count_++] = plan.location.index;  // A guard stores nothing.
    has_guards_ = has_guards_ || node.is_guard;
    const auto [a, b, c] = node.operands;
    append(node.operation, {plans[a].location, plans[b].location, plans[c].location}, plan.location);
  }

  void append(RowOperation<Scalar> operation, const std::array<Location, 3>& from, Location to) {
    unsigned varying = 0;
    for (std::size_t k = 0; k < from.size(); ++k) varying |= from[k].area != shared ? 1U << k : 0U;
    instructions_[size_++] = {operation, from, to, varying};
  }

  /// `numbers` has room for the shared registers, followed by the columns of a chunk.
  bool replay(const Scalar* const* inputs, const Block<Scalar>& out, Scalar* numbers, Index chunk_rows) const {
    Scalar* starts[] = {numbers, numbers + registers_ * V::width, out.data};
    const Index strides[] = {V::width, chunk_rows, out.stride};
    const auto at = [&](Location location) { return starts[location.area] + location.index * strides[location.area]; };
    const auto execute = [&](int first, int end, Index rows) {
      for (const Instruction* instruction = &instructions_[first]; instruction < instructions_.data() + end;
           ++instruction) {
        const auto& [operation, from, to, varying] = *instruction;
        if (!operation(at(from[0]), at(from[1]), at(from[2]), at(to), rows, varying)) return false;
      }
      return true;
    };
    for (int k = 0; k < constant_count_; ++k) V(constants_[k].value).store(at({shared, constants_[k].index}));
    bool guards_hold = execute(0, shared_instructions_, 1);
    for (Index first = 0; guards_hold && first < out.rows; first += chunk_rows, starts[output] += chunk_rows) {
      const Index rows = std::min(chunk_rows, out.rows - first);
      for (int k = 0; k < inputs_; ++k) {
        for (Index i = 0; i < rows; i += V::width) V::load(inputs[k] + first + i, rows - i).store(at({column, k}) + i);
      }
      guards_hold = execute(shared_instructions_, size_, rows);
    }
    return guards_hold;
  }

  Scratch<Instruction, Recording::inline_nodes + stack_parameters> instructions_;
  Scratch<Constant, Recording::inline_nodes> constants_;
  int size_ = 0;                 ///< the number of instructions
  int shared_instructions_ = 0;  ///< how many of the first instructions compute shared values
  int constant_count_ = 0;
  int inputs_ = 0;
  int parameters_ = 0;
  int registers_ = 0;
  int columns_ = 0;
  int free_count_ = 0;
  bool has_guards_ = false;
};

}  // namespace residua::detail
