#pragma once

// Tracing gives fast derivatives where the optimiser cannot tell which of them are zero, as in a model that loops over
// its parameters. The model is run once on Symbols, which record each operation on the values and on the derivatives in
// a Trace. A Program is compiled from the operations that are needed, and replays them on blocks of rows.
//
// A branch of the model is recorded as a *guard*: a test that a row takes the same side as the traced row did. Where a
// guard fails, the replay gives up, and the caller evaluates those rows in another way.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "residua/core/scratch.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// The lanes on which a trace is replayed. Two registers share the bookkeeping of a loop that has only one operation.
template <class Scalar>
using ReplayLanes = UnrolledLanes<Scalar, 2>;

/// A function that applies one operation to `count` rows of up to three operands, in whole registers. Bit k of
/// `varying` is clear where operand k is one register that serves all rows. It returns false if the operation is a
/// guard and some row fails it.
template <class Scalar>
using RowOperation = bool (*)(const Scalar*, const Scalar*, const Scalar*, Scalar* to, Index count, unsigned varying);

/// The RowOperation of a function object on lanes. Its address also identifies the operation in a trace.
template <class Scalar, class Operation, int Arity>
RESIDUA_KERNEL bool apply_to_rows(const Scalar* a, const Scalar* b, const Scalar* c, Scalar* to, Index count,
                                  unsigned varying) {
  using V = ReplayLanes<Scalar>;
  const auto step = [&](unsigned k) { return Index{varying >> k & 1U} * V::width; };
  for (Scalar* const end = to + count; to < end; to += V::width, a += step(0), b += step(1), c += step(2)) {
    const auto result = [&] {
      if constexpr (Arity == 1) return Operation()(V::load(a));
      else if constexpr (Arity == 2) return Operation()(V::load(a), V::load(b));
      else return Operation()(V::load(a), V::load(b), V::load(c));
    }();
    if constexpr (requires { result.store(to); }) result.store(to);
    else if (!all(result)) return false;
  }
  return true;
}

/// The operations of one evaluation of a function, as nodes in the order of their execution. The first nodes are the
/// arguments. An operation that is repeated on the same operands is recorded once.
template <class Scalar>
class Trace {
 public:
  /// Up to this many nodes, nothing is allocated. More would take more stack from every fit that is traced.
  static constexpr int inline_nodes = 320;
  /// A longer model is not traced. This bounds the memory of a trace, in which all loops of the model are unrolled.
  static constexpr int max_nodes = 1 << 16;

  using Operands = std::array<int, 3>;  ///< node numbers, of which the last is repeated if there are fewer

  struct Node {
    RowOperation<Scalar> operation = nullptr;  ///< null for an argument or a constant
    Operands operands{};
    Scalar constant = 0;
    bool is_constant = false;
    bool varies = false;    ///< whether it differs from row to row
    bool is_guard = false;  ///< whether it is a test that each row must pass
    int newest_user = -1;   ///< the head of a list of the nodes whose newest operand is this one, or -1
    int previous = -1;      ///< the next node in such a list or in that of the constants, or -1
    int uses = 0;           ///< how many nodes and outputs need it, as counted by `simplify`

    /// Calls `visit` once for each distinct operand.
    template <class Visit>
    void each_operand(Visit visit) const {
      const auto [a, b, c] = operands;
      visit(a);
      if (b != a) visit(b);
      if (c != a && c != b) visit(c);
    }
  };

  /// An empty trace that records up to `capacity` nodes.
  explicit Trace(int capacity) : capacity_(capacity) {}

  [[nodiscard]] int size() const { return size_; }
  /// False once an operation has been dropped for lack of capacity. The trace is then of no use.
  [[nodiscard]] bool is_complete() const { return is_complete_; }
  Node& operator[](int index) const { return nodes_[index]; }

  /// Adds an argument of the function, and returns its node.
  int argument(bool varies) { return append({.varies = varies}); }

  /// The node of a constant, which is added unless it is there already.
  RESIDUA_OUTLINE int constant(Scalar value) {
    const auto is_same = [&](const Node& node) {
      return node.constant == value && std::signbit(node.constant) == std::signbit(value);
    };
    const int known = find(newest_constant_, is_same);
    if (known >= 0) return known;
    return newest_constant_ = append({.constant = value, .is_constant = true, .previous = newest_constant_});
  }

  /// The node of an operation on the nodes a, b and c, which is added unless it is there already.
  RESIDUA_OUTLINE int operation(RowOperation<Scalar> function, int a, int b, int c, bool is_guard = false) {
    if (!is_complete_) return 0;
    // A repeat has the same newest operand, so only the list of that operand needs searching.
    int newest = 0;
    for (const int operand : {a, b, c}) newest = std::max(newest, nodes_[operand].is_constant ? 0 : operand);
    const int known = find(nodes_[newest].newest_user, [&](const Node& node) {
      return node.operation == function && node.operands[0] == a && node.operands[1] == b && node.operands[2] == c;
    });
    if (known >= 0) return known;
    const bool varies = nodes_[a].varies || nodes_[b].varies || nodes_[c].varies;
    const int index = append({.operation = function,
                              .operands = {a, b, c},
                              .varies = varies,
                              .is_guard = is_guard,
                              .previous = nodes_[newest].newest_user});
    return nodes_[newest].newest_user = index;
  }

  /// Whether the function has used `select`, whose unused side may hold values that are not finite.
  bool has_select = false;

 private:
  int append(const Node& node) {
    is_complete_ = is_complete_ && size_ < capacity_;
    if (!is_complete_) return 0;
    if (size_ == nodes_.capacity()) nodes_.reserve(4 * Index{size_}, size_);
    nodes_[size_] = node;
    return size_++;
  }

  /// The first node that matches in the list that starts at `index`, or -1.
  template <class Matches>
  [[nodiscard]] int find(int index, Matches matches) const {
    // A short search keeps tracing linear in time. A repeat that it misses is only computed twice.
    constexpr int max_searched = 16;
    for (int count = 0; index >= 0 && count < max_searched; ++count, index = nodes_[index].previous) {
      if (matches(nodes_[index])) return index;
    }
    return -1;
  }

  Scratch<Node, inline_nodes> nodes_;
  int capacity_;
  int size_ = 0;
  int newest_constant_ = -1;
  bool is_complete_ = true;
};

}  // namespace residua::detail
