#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "residua/sparse/block_products.hpp"
#include "residua/sparse/blocks.hpp"
#include "residua/sparse/kernel.hpp"
#include "residua/sparse/weights.hpp"

namespace residua::detail {

/// Residuals of one type, with that type erased. Each indirect call here serves a batch of up to `block_rows`.
template <class Scalar>
struct Group {
  /// The block of J'J for two slots, or of J'r where `right` is the number of slots.
  struct Product {
    int left;
    int right;
    void (*add)(Block<Scalar> a, const Scalar* b, const Index* places, Scalar* to);
  };

  /// Room for a batch.
  struct Workspace {
    explicit Workspace(const Group& group)
        : storage((group.inputs + group.outputs(true) + group.length * (group.length + 1)) * stride) {}

    /// An odd number of cache lines, so that columns share no cache sets.
    static constexpr Index stride = block_rows + 64 / sizeof(Scalar);
    Scratch<Scalar, 1> storage;
    Block<Scalar> rows;  ///< the batch's [J | r], weighted
    Scalar cost = 0;
  };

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
    }
    (std::make_integer_sequence<int, slot_count*(slot_count + 1)>());
  }

  [[nodiscard]] Index batches() const { return (count + block_rows - 1) / block_rows; }
  [[nodiscard]] Index outputs(bool with_jacobian) const { return Index{length} * (with_jacobian ? unknowns + 1 : 1); }

  /// The first column of a slot's derivatives, or of the values after the last slot.
  [[nodiscard]] Index column_of(int slot) const {
    return slot == 0 ? 0 : column_of(slot - 1) + Index{length} * choices[slot - 1].shape.dimension;
  }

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
    for (const Choice& slot : choices)
      gather(slot.shape.stored, [&](Index i) { return x + slot.shape.offset + slot[i] * slot.shape.stored; });
    space.rows = in.middle_columns(inputs, outputs(with_jacobian));
    kernel(in, space.rows);
    space.cost = weights.apply(first, space.rows, in.middle_columns(inputs + outputs(true), 0));
  }

  /// What is wrong with the indices, for the group with this number.
  [[nodiscard]] Cause index_fault(Index number) const {
    for (const Choice& slot : choices) {
      if (!slot.is_single && slot.indices.count() != count)
        return {"group # has # indices for # residuals", number, slot.indices.count(), count};
      if (const Index i = slot.first_outside(); i >= 0)
        return Cause::at("residual # of group # names block #, which is out of range", i, number, slot[i]);
      for (const Choice* other = choices.data(); other != &slot; ++other) {
        for (Index i = 0; i < count && other->shape == slot.shape; ++i) {
          if ((*other)[i] == slot[i]) return Cause::at("residual # of group # names block # twice", i, number, slot[i]);
        }
      }
    }
    return {};
  }

  Index count = 0;
  int length = 0;  ///< numbers in a residual
  int inputs = 0;
  int unknowns = 0;
  int datum_size = 0;
  List<Scalar> data;
  List<Choice> choices;
  List<Product> products;
  GroupWeights<Scalar> weights;
  std::function<void(Block<Scalar> in, Block<Scalar> out)> kernel;

 private:
  template <class Kernel, bool HasDatum, int Slots, int Left, int Right>
  void list_product() {
    if constexpr (Right <= Left || Right == Slots) {
      constexpr int rows = Kernel::dimensions[Left + HasDatum];
      constexpr int columns = Right == Slots ? 1 : Kernel::dimensions[Right % Slots + HasDatum];
      products.push_back({Left, Right, &add_blocks<Scalar, Kernel::length, rows, columns, Left == Right>});
    }
  }
};

/// All that a SparseProblem has been told.
template <class Scalar>
struct Graph {
  List<BlockArray<Scalar>> arrays;
  List<Group<Scalar>> groups;
  List<Scalar> start;
};

}  // namespace residua::detail
