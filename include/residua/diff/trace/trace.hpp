#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "residua/core/scratch.hpp"
#include "residua/simd/lanes.hpp"

namespace residua::detail {

/// The registers on which a trace is replayed.
template <class Scalar>
using Sweeping = UnrolledLanes<Scalar, 2>;

/// Applies an operation to `count` rows of up to three operands, in whole registers. Bit k of `varying` is clear where
/// operand k is one register that serves all rows. False if the operation is a test, and some row fails it.
template <class Scalar>
using Sweep = bool (*)(const Scalar*, const Scalar*, const Scalar*, Scalar* to, Index count, unsigned varying);

template <class Scalar, class Operation, int Arity>
RESIDUA_KERNEL bool sweep(const Scalar* a, const Scalar* b, const Scalar* c, Scalar* to, Index count,
                          unsigned varying) {
  using V = Sweeping<Scalar>;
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

/// The operations that one evaluation of a function has made, each only once. The first nodes are its arguments.
template <class Scalar>
class Trace {
 public:
  /// Up to this many nodes, nothing is allocated.
  static constexpr int inline_nodes = 320;
  static constexpr int most_nodes = 1 << 16;

  using Operands = std::array<int, 3>;  ///< the last is repeated where there are fewer

  struct Node {
    Sweep<Scalar> operation;  ///< null for an argument or a constant
    Operands operands;
    Scalar constant;
    bool is_constant;
    bool varies;    ///< from row to row
    bool is_test;   ///< the trace holds only for rows that pass it
    int last_user;  ///< with `earlier`, a list of the nodes whose latest operand this is
    int earlier;
    int uses = 0;  ///< set by `simplify`

    template <class Visit>
    void each_operand(Visit visit) const {
      const auto [a, b, c] = operands;
      visit(a);
      if (b != a) visit(b);
      if (c != a && c != b) visit(c);
    }
  };

  explicit Trace(int capacity) : capacity_(capacity) {}

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool is_whole() const { return is_whole_; }
  Node& operator[](int index) const { return nodes_[index]; }

  int argument(bool varies) { return append({nullptr, {}, 0, false, varies, false, -1, -1}); }

  RESIDUA_OUTLINE int constant(Scalar value) {
    const auto is_same = [&](const Node& node) {
      return node.constant == value && std::signbit(node.constant) == std::signbit(value);
    };
    const int known = find(last_constant_, is_same);
    return known >= 0 ? known : last_constant_ = append({nullptr, {}, value, true, false, false, -1, last_constant_});
  }

  RESIDUA_OUTLINE int operation(Sweep<Scalar> function, int a, int b, int c, bool is_test = false) {
    if (!is_whole_) return 0;
    int latest = 0;
    for (const int operand : {a, b, c}) latest = std::max(latest, nodes_[operand].is_constant ? 0 : operand);
    const int known = find(nodes_[latest].last_user, [&](const Node& node) {
      return node.operation == function && node.operands[0] == a && node.operands[1] == b && node.operands[2] == c;
    });
    if (known >= 0) return known;
    const bool varies = nodes_[a].varies || nodes_[b].varies || nodes_[c].varies;
    const int index = append({function, {a, b, c}, 0, false, varies, is_test, -1, nodes_[latest].last_user});
    return nodes_[latest].last_user = index;
  }

  bool has_choice = false;  ///< whether a `select` may have left a value that is not finite unused

 private:
  int append(const Node& node) {
    is_whole_ = is_whole_ && size_ < capacity_;
    if (!is_whole_) return 0;
    if (size_ == nodes_.capacity()) nodes_.reserve(4 * Index{size_}, size_);
    nodes_[size_] = node;
    return size_++;
  }

  /// A short search, since a repeat that it misses only costs time.
  template <class Matches>
  [[nodiscard]] int find(int index, Matches matches) const {
    for (int looked = 0; index >= 0 && looked < 16; ++looked, index = nodes_[index].earlier) {
      if (matches(nodes_[index])) return index;
    }
    return -1;
  }

  Scratch<Node, inline_nodes> nodes_;
  int capacity_;
  int size_ = 0;
  int last_constant_ = -1;
  bool is_whole_ = true;
};

}  // namespace residua::detail
