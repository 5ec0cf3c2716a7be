#pragma once

#include <array>
#include <utility>

#include "residua/core/types.hpp"

RESIDUA_BEGIN_INLINE
namespace residua::detail {

/// The most derivatives that one forward pass carries. Its cost and its compile time grow with their number, so beyond
/// this reverse mode is used, or several passes.
inline constexpr int max_forward_derivatives = 16;

/// The N derivatives that a forward-mode dual number carries.
///
/// Most terms of a model depend on few of the parameters, so most of their derivatives are zero. A bit mask
/// records which may not be. Once the model is inlined, the optimiser folds the mask to a constant, and all
/// arithmetic on the zeros disappears. The zeros are stored all the same, so where the mask is not folded the
/// result is right, only slower.
template <class Value, int N>
class Partials {
  static_assert(N >= 0 && N <= max_forward_derivatives);

 public:
  Partials() {
    assign(0, [](int) { return Value(0); });
  }

  // Copied member by member, for the reason given in Dual.
  Partials(const Partials& other) { *this = other; }
  Partials& operator=(const Partials& other) {
    assign(other.mask_, [&](int j) { return other[j]; });
    return *this;
  }

  /// The derivatives of variable j itself: 1 in place j and 0 elsewhere. All are 0 if j is not one of the N.
  static Partials unit(Index j) {
    return Partials(j >= 0 && j < N ? 1U << j : 0U, [j](int k) { return Value(k == j ? 1 : 0); });
  }

  [[nodiscard]] bool is_zero() const { return N == 0 || mask_ == 0; }
  /// Whether the optimiser has folded the mask to a constant, and so removed the arithmetic on zeros.
  [[nodiscard]] bool is_folded() const { return RESIDUA_KNOWN(mask_); }
  const Value& operator[](Index j) const { return derivatives_.data()[j]; }

  /// Applies a linear function to each derivative.
  template <class Linear>
  [[nodiscard]] Partials map(Linear function) const {
    return Partials(mask_, [&](int j) { return is_known_zero(j) ? Value(0) : function((*this)[j]); });
  }

  friend Partials operator+(const Partials& a, const Partials& b) {
    const auto sum_at = [&](int j) { return a.is_known_zero(j) ? b[j] : b.is_known_zero(j) ? a[j] : a[j] + b[j]; };
    return Partials(a.mask_ | b.mask_, sum_at);
  }

 private:
  template <class Derivative>
  Partials(unsigned mask, Derivative derivative) {
    assign(mask, derivative);
  }

  /// Sets derivative j to `derivative(j)`. This is a pack expansion because GCC unrolls a loop too late to fold the
  /// masks through a model as large as a matrix product.
  template <class Derivative>
  void assign(unsigned mask, Derivative derivative) {
    mask_ = mask;
    assign_each(derivative, std::make_integer_sequence<int, N>());
  }

  template <class Derivative, int... J>
  void assign_each([[maybe_unused]] Derivative& derivative, std::integer_sequence<int, J...> /*indices*/) {
    ((derivatives_[J] = derivative(J)), ...);
  }

  /// True only where the mask is a constant, so that no test of it is left at run time.
  [[nodiscard]] bool is_known_zero(int j) const { return RESIDUA_KNOWN(mask_) && (mask_ >> j & 1U) == 0; }

  std::array<Value, static_cast<std::size_t>(N)> derivatives_;
  mutable unsigned mask_;  ///< bit j is clear if derivative j is zero; mutable for the reason given in Lanes
};

}  // namespace residua::detail
RESIDUA_END_INLINE
