#pragma once

#include <array>
#include <utility>

#include "residua/core/types.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// The most derivatives that one forward pass carries.
inline constexpr int most_forward = 16;

/// The N derivatives that a forward-mode dual number carries.
///
/// Most terms of a model depend on few parameters. A bit mask records which, and once the model is inlined the mask is
/// a constant, so that no arithmetic on the zeros is left. The zeros are stored all the same, for where it is not.
template <class Value, int N>
class Partials {
  static_assert(N >= 0 && N <= most_forward);

 public:
  Partials() {
    build(0, [](int) { return Value(0); });
  }

  // Part by part, for the reason given in Dual.
  Partials(const Partials& other) { *this = other; }
  Partials& operator=(const Partials& other) {
    build(other.mask_, [&](int j) { return other[j]; });
    return *this;
  }

  /// The derivatives of variable j itself, or of a constant if j is not one of the N.
  static Partials unit(Index j) {
    return Partials(j >= 0 && j < N ? 1U << j : 0U, [j](int k) { return Value(k == j ? 1 : 0); });
  }

  [[nodiscard]] bool is_zero() const { return N == 0 || mask_ == 0; }
  /// Whether the optimiser has followed the mask this far.
  [[nodiscard]] bool is_folded() const { return RESIDUA_KNOWN(mask_); }
  const Value& operator[](Index j) const { return parts_.data()[j]; }

  /// Applies a linear function to each derivative.
  template <class Linear>
  [[nodiscard]] Partials map(Linear function) const {
    return Partials(mask_, [&](int j) { return skips(j) ? Value(0) : function((*this)[j]); });
  }

  friend Partials operator+(const Partials& a, const Partials& b) {
    return Partials(a.mask_ | b.mask_, [&](int j) { return a.skips(j) ? b[j] : b.skips(j) ? a[j] : a[j] + b[j]; });
  }

 private:
  template <class Part>
  Partials(unsigned mask, Part part) {
    build(mask, part);
  }

  /// Not a loop, which GCC unrolls too late to follow the masks through a model as large as a matrix product.
  template <class Part>
  void build(unsigned mask, Part part) {
    mask_ = mask;
    set_parts(part, std::make_integer_sequence<int, N>());
  }

  template <class Part, int... J>
  void set_parts([[maybe_unused]] Part& part, std::integer_sequence<int, J...> /*indices*/) {
    ((parts_[J] = part(J)), ...);
  }

  [[nodiscard]] bool skips(int j) const { return RESIDUA_KNOWN(mask_) && (mask_ >> j & 1U) == 0; }

  std::array<Value, static_cast<std::size_t>(N)> parts_;
  mutable unsigned mask_;  ///< mutable for the reason given in Lanes
};

}  // namespace residua::detail
RESIDUA_END_INLINE
