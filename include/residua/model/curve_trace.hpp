#pragma once

// A model that loops over its parameters hides from the compiler which derivatives are zero. Run once on symbols, it
// shows exactly which operations its value and gradient need, and those are then replayed on blocks of rows.

#include <array>
#include <utility>

#include "residua/diff/node_partials.hpp"
#include "residua/diff/trace/program.hpp"
#include "residua/diff/trace/symbol.hpp"
#include "residua/model/curve_kernel.hpp"

namespace residua::detail {

/// Reverse-mode differentiation, as in Tape, whose sweep back is itself recorded.
template <class Scalar>
class SymbolTape {
 public:
  using Partials = NodePartials<Symbol<Scalar>, SymbolTape>;

  SymbolTape(int variables, int capacity)
      : trace(capacity), size_(variables), variables_(variables), capacity_(capacity) {
    nodes_.reserve(variables, 0);
  }

  Trace<Scalar> trace;

  [[nodiscard]] bool is_whole() const { return trace.is_whole() && size_ < capacity_; }

  RESIDUA_OUTLINE int record(const Partials& a, const Partials& b) {
    if (size_ >= capacity_) return 0;
    if (size_ == nodes_.capacity()) nodes_.reserve(4 * Index{size_}, size_);
    nodes_[size_] = {{a.multiple, b.multiple}, {a.node, b.node}, 0};
    return size_++;
  }

  /// Makes a program whose outputs are the derivatives of a result and then its value, unless there are too many nodes.
  void close(const Symbol<Scalar>& value, const Partials& slopes, int inputs, Program<Scalar>& program) {
    if (!is_whole()) return;
    const int late = trace.size();
    for (int j = 0; j < variables_; ++j) nodes_[j].adjoint = 0;
    if (!slopes.is_zero()) nodes_[slopes.node].adjoint = slopes.multiple;
    for (int index = size_ - 1; index >= variables_; --index) {
      const Node& node = nodes_[index];
      for (int side = 0; side < 2 && !node.adjoint.is(0); ++side) {
        nodes_[node.sources[side]].adjoint += term(node.adjoint, node.multiples[side]);
      }
    }
    const Scratch<int, stack_parameters + 1> outputs(variables_ + 1);
    for (int j = 0; j <= variables_; ++j) outputs[j] = (j < variables_ ? nodes_[j].adjoint : value).node_in(trace);
    if (is_whole()) program.compile(trace, inputs, variables_, late, outputs.data(), variables_ + 1);
  }

 private:
  struct Node {
    Symbol<Scalar> multiples[2];
    int sources[2];
    Symbol<Scalar> adjoint;
  };

  [[nodiscard]] Symbol<Scalar> term(const Symbol<Scalar>& adjoint, const Symbol<Scalar>& multiple) const {
    const bool may_be_unused = trace.has_choice && !adjoint.is(1) && !multiple.is(1);
    return may_be_unused ? Symbol<Scalar>::template apply<UsedProduct>(adjoint, multiple) : adjoint * multiple;
  }

  Scratch<Node, Trace<Scalar>::inline_nodes> nodes_;
  int size_;
  int variables_;
  int capacity_;
};

/// Traces a model at the point x. The program stays empty if the model reads outside p or is too long, which for a few
/// parameters of a fixed number means too long to trace without the heap.
template <class Data, int N, class Model, class Scalar>
RESIDUA_OUTLINE void trace_curve(Model& model, std::array<const Scalar*, Data::count> x, const Scalar* p, Index size,
                                 Program<Scalar>& program) {
  using T = Dual<Symbol<Scalar>, typename SymbolTape<Scalar>::Partials>;
  SymbolTape<Scalar> tape(static_cast<int>(size),
                          N != dynamic && N <= most_forward ? Trace<Scalar>::inline_nodes : Trace<Scalar>::most_nodes);
  std::array<Symbol<Scalar>, Data::count> point;
  for (std::size_t k = 0; k < Data::count; ++k) point[k] = {tape.trace, tape.trace.argument(true), *x[k]};
  const ParameterWatch watch;
  CheckedVector<T, N> parameters;
  parameters.allocate(size);
  for (int j = 0; j < size; ++j) parameters[j] = {{tape.trace, tape.trace.argument(false), p[j]}, {&tape, j, 1}};
  const T result = as_number<T>(model(as_argument(make_point<T, Data>(point)), std::as_const(parameters)));
  if (!watch.cause()) tape.close(result.value, result.slopes, int{Data::count}, program);
}

}  // namespace residua::detail
