#pragma once

// Tracing a curve's model. In a model that loops over its parameters, the compiler cannot see which derivatives are
// zero. Running the model once on symbols records exactly the operations that its value and gradient need, and that
// record is then replayed on blocks of rows.

#include <array>
#include <utility>

#include "residua/diff/node_partials.hpp"
#include "residua/diff/trace/program.hpp"
#include "residua/diff/trace/symbol.hpp"
#include "residua/model/callable.hpp"
#include "residua/model/predictors.hpp"
#include "residua/model/seed_and_store.hpp"

namespace residua::detail {

/// A tape for reverse-mode differentiation, like Tape, but of symbols. Its reverse sweep therefore computes nothing,
/// and instead appends the operations of the gradient to the trace.
template <class Scalar>
class SymbolTape {
 public:
  using Partials = NodePartials<Symbol<Scalar>, SymbolTape>;

  SymbolTape(int variables, int capacity)
      : trace(capacity), size_(variables), variables_(variables), capacity_(capacity) {
    nodes_.reserve(variables, 0);
  }

  Trace<Scalar> trace;

  /// Adds a node for the sum of two sets of derivatives, and returns its index. A full tape ignores it.
  RESIDUA_OUTLINE int record(const Partials& a, const Partials& b) {
    if (size_ >= capacity_) return 0;
    if (size_ == nodes_.capacity()) nodes_.reserve(4 * Index{size_}, size_);
    nodes_[size_] = {{a.multiple, b.multiple}, {a.node, b.node}, 0};
    return size_++;
  }

  /// Sweeps back from a result, and compiles a program that writes its derivatives and then its value. The program is
  /// left alone if the tape or the trace has overflowed.
  void close(const Symbol<Scalar>& value, const Partials& slopes, int inputs, Program<Scalar>& program) {
    if (has_overflowed()) return;
    const int first_reverse_node = trace.size();
    for (int j = 0; j < variables_; ++j) nodes_[j].adjoint = 0;
    if (!slopes.is_zero()) nodes_[slopes.node].adjoint = slopes.multiple;
    for (int index = size_ - 1; index >= variables_; --index) {
      const Node& node = nodes_[index];
      for (int side = 0; side < 2 && !node.adjoint.is(0); ++side) {
        nodes_[node.sources[side]].adjoint += contribution(node.adjoint, node.multiples[side]);
      }
    }
    const Scratch<int, stack_parameters + 1> outputs(variables_ + 1);
    for (int j = 0; j <= variables_; ++j) outputs[j] = (j < variables_ ? nodes_[j].adjoint : value).node_in(trace);
    if (has_overflowed()) return;
    program.compile(trace, inputs, variables_, first_reverse_node, outputs.data(), variables_ + 1);
  }

 private:
  struct Node {
    Symbol<Scalar> multiples[2];
    int sources[2];
    Symbol<Scalar> adjoint;
  };

  [[nodiscard]] bool has_overflowed() const { return !trace.is_complete() || size_ >= capacity_; }

  /// The chain rule's product. The side of a `select` that is not chosen has an adjoint of zero but may hold NaN, so
  /// where the model has such a choice, the product must be one in which zero wins.
  [[nodiscard]] Symbol<Scalar> contribution(const Symbol<Scalar>& adjoint, const Symbol<Scalar>& multiple) const {
    const bool may_be_unused = trace.has_select && !adjoint.is(1) && !multiple.is(1);
    return may_be_unused ? Symbol<Scalar>::template apply<AdjointProduct>(adjoint, multiple) : adjoint * multiple;
  }

  Scratch<Node, Trace<Scalar>::inline_nodes> nodes_;
  int size_;
  int variables_;
  int capacity_;
};

/// Traces the model at the first row of x and the parameters p, and compiles the trace into `program`. The program
/// stays empty if the model reads outside p or has too many operations.
template <class Data, int N, class Model, class Scalar>
RESIDUA_OUTLINE void trace_curve(Model& model, std::array<const Scalar*, Data::count> x, const Scalar* p, Index size,
                                 Program<Scalar>& program) {
  using T = Dual<Symbol<Scalar>, typename SymbolTape<Scalar>::Partials>;
  // A fit with a small, fixed number of parameters promises not to use the heap.
  constexpr int capacity = fits_one_pass<N> ? Trace<Scalar>::inline_nodes : Trace<Scalar>::max_nodes;
  SymbolTape<Scalar> tape(static_cast<int>(size), capacity);
  std::array<Symbol<Scalar>, Data::count> point;
  for (std::size_t k = 0; k < Data::count; ++k) point[k] = {tape.trace, tape.trace.argument(true), *x[k]};
  const ParameterWatch watch;
  CheckedVector<T, N> parameters;
  parameters.allocate(size);
  for (int j = 0; j < size; ++j) parameters[j] = {{tape.trace, tape.trace.argument(false), p[j]}, {&tape, j, 1}};
  const T result = as_number<T>(model(as_const_lvalue(make_point<T, Data>(point)), std::as_const(parameters)));
  if (!watch.cause()) tape.close(result.value, result.slopes, int{Data::count}, program);
}

}  // namespace residua::detail
