#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "residua/sparse/block_products.hpp"
#include "residua/sparse/blocks.hpp"
#include "residua/sparse/kernel.hpp"
#include "residua/sparse/weights.hpp"

namespace residua::detail {

/// The residuals of one call of `add_residuals`, with the type of their functor erased. They are evaluated in batches
/// of up to `block_rows`, so that an indirect call costs little. A *slot* is one of the functor's parameter arguments.
template <class Scalar>
struct ResidualGroup {
  /// One block that each residual adds to the normal equations: J_left' J_right for two slots with right <= left, or
  /// J_left' r, for which `right` is the number of slots.
  struct Product {
    [[nodiscard]] bool is_gradient() const { return right > left; }
    [[nodiscard]] bool is_off_diagonal() const { return right < left; }

    int left;
    int right;
    void (*add)(Block<Scalar> a, const Scalar* b, const Index* places, Scalar* to);
  };

  /// One thread's storage for a batch, with a row for each residual. Its columns are the functor's inputs, its outputs,
  /// and scratch space for the weights.
  struct Workspace {
    explicit Workspace(const ResidualGroup& group)
        : storage((group.inputs + group.outputs(true) + group.length * (group.length + 1)) * stride) {}

    /// An odd number of cache lines, so that the columns do not compete for the same cache sets.
    static constexpr Index stride = block_rows + 64 / sizeof(Scalar);
    Scratch<Scalar, 1> storage;
    Block<Scalar> rows;  ///< the weighted [J | r] of the batch
    Scalar cost = 0;     ///< the cost of the batch
  };

  /// Stores the functor, and lists the products of its slots. `Arguments` are the types of its datum, if
  /// any, and points.
  template <class Functor, bool HasDatum, class... Arguments>
  void set_functor(Functor functor) {
    using Kernel = BlockKernel<Functor, Scalar, HasDatum, Arguments...>;
    length = Kernel::length;
    inputs = Kernel::inputs;
    unknowns = Kernel::unknowns;
    kernel = [functor = std::move(functor)](Block<Scalar> in, Block<Scalar> out) {
      Kernel::evaluate(functor, in, out);
    };
    constexpr int slot_count = int{sizeof...(Arguments)} - int{HasDatum};
    [&]<int... K>(std::integer_sequence<int, K...>) {
      (list_product<Kernel, HasDatum, slot_count, K / (slot_count + 1), K % (slot_count + 1)>(), ...);
    }(std::make_integer_sequence<int, slot_count*(slot_count + 1)>());
  }

  [[nodiscard]] Index batches() const { return (count + block_rows - 1) / block_rows; }
  /// The numbers that the functor gives for one residual.
  [[nodiscard]] Index outputs(bool with_jacobian) const { return Index{length} * (with_jacobian ? unknowns + 1 : 1); }

  /// The first output column of a slot's derivatives. For the number of slots, it is that of the residual's values.
  [[nodiscard]] Index column_of(int slot) const {
    return slot == 0 ? 0 : column_of(slot - 1) + Index{length} * selections[slot - 1].shape.dimension;
  }

  /// Evaluates a batch at the parameters x, and leaves its weighted rows and its cost in `space`.
  void evaluate(const Scalar* x, Index batch, bool with_jacobian, Workspace& space) const {
    const Index first = batch * block_rows;
    const Block<Scalar> in{space.storage.data(), std::min(block_rows, count - first), inputs, Workspace::stride};
    Index column = 0;
    const auto gather = [&](int stored, auto numbers_of) {
      for (Index i = 0; i < in.rows; ++i) {
        const Scalar* from = numbers_of(first + i);
        for (int k = 0; k < stored; ++k) in.data[i + (column + k) * Workspace::stride] = from[k];
      }
      column += stored;
    };
    gather(datum_size, [&](Index i) { return data.data() + i * datum_size; });
    for (const BlockSelection& slot : selections)
      gather(slot.shape.stored, [&](Index i) { return x + slot.shape.offset + slot[i] * slot.shape.stored; });
    space.rows = in.middle_columns(inputs, outputs(with_jacobian));
    kernel(in, space.rows);
    space.cost = weights.apply(first, space.rows, in.middle_columns(inputs + outputs(true), 0));
  }

  /// Why the indices would be refused, or an empty Cause. `number` is what the message calls this group.
  [[nodiscard]] Cause index_fault(Index number) const {
    for (const BlockSelection& slot : selections) {
      if (!slot.is_single && slot.indices.count() != count)
        return {"group # has # indices for # residuals", number, slot.indices.count(), count};
      if (const Index i = slot.first_out_of_range(); i >= 0)
        return Cause::at("residual # of group # names block #, which is out of range", i, number, slot[i]);
      for (const BlockSelection* other = selections.data(); other != &slot; ++other) {
        for (Index i = 0; i < count && other->shape == slot.shape; ++i) {
          if ((*other)[i] == slot[i]) return Cause::at("residual # of group # names block # twice", i, number, slot[i]);
        }
      }
    }
    return {};
  }

  Index count = 0;                  ///< residuals
  int length = 0;                   ///< the numbers in one residual
  int inputs = 0;                   ///< the stored numbers of its datum and its points
  int unknowns = 0;                 ///< the dimensions of its points, added up
  int datum_size = 0;               ///< the stored numbers of its datum
  List<Scalar> data;                ///< those of all residuals, one datum after another
  List<BlockSelection> selections;  ///< the blocks that each slot takes
  List<Product> products;
  GroupWeights<Scalar> weights;
  std::function<void(Block<Scalar> in, Block<Scalar> out)> kernel;

 private:
  /// Lists the product of two slots, unless it is the transpose of another.
  template <class Kernel, bool HasDatum, int Slots, int Left, int Right>
  void list_product() {
    if constexpr (Right <= Left || Right == Slots) {
      constexpr int rows = Kernel::dimensions[Left + HasDatum];
      constexpr int columns = Right == Slots ? 1 : Kernel::dimensions[Right % Slots + HasDatum];
      products.push_back({Left, Right, &add_blocks<Scalar, Kernel::length, rows, columns, Left == Right>});
    }
  }
};

/// The factor graph of a SparseProblem: its parameter blocks, and the residuals that connect them.
template <class Scalar>
struct Graph {
  List<BlockArray<Scalar>> arrays;
  List<ResidualGroup<Scalar>> groups;
  List<Scalar> start;  ///< the stored numbers of all blocks
};

}  // namespace residua::detail
