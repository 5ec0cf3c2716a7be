#pragma once

// Lanes let code that is written for one number run on several at once. A value of type Lanes holds `Width` numbers,
// each in a *lane* of a SIMD register, and all arithmetic works lane by lane. A fit puts another observation in each
// lane, and a batch another curve.
//
// A comparison gives a Mask, with an answer for each lane. The library's own code passes that to `select`, and needs no
// branch. A user's model may put it in an `if`, where all lanes must go the same way. They then follow lane 0, and
// those that would have gone the other way are recorded as *divergent*. Their results are wrong, so whoever called the
// model evaluates them again.

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "residua/simd/registers.hpp"

namespace residua::detail {

/// Bit k is set if lane k has diverged from lane 0 at a branch. Code that calls a model clears it before the call, and
/// reads it after.
inline thread_local unsigned divergent_lane_bits = 0;

template <class Scalar, int Width>
class Lanes;

/// The outcome of a comparison in each lane.
template <class Scalar, int Width>
class Mask {
 public:
  using Flags = typename Register<Scalar, Width>::Flags;
  explicit Mask(Flags lanes) : flags(lanes) {}

  /// What `if` sees: the answer of lane 0. That lane always holds a real observation, so the loops of a model end as
  /// they would for one number. Lanes that disagree are recorded in `divergent_lane_bits`.
  operator bool() const {
    if constexpr (Width > 1) {
      if (all(*this)) return true;
      if (!any(*this)) return false;
      return follow_first_lane();
    } else {
      return flags;
    }
  }

  /// This uses ~ because, in xsimd 8, ! splits an AVX register into parts, and ^ is wrong for AVX-512 masks.
  friend Mask operator!(Mask a) {
    if constexpr (Width > 1) return Mask(~a.flags);
    else return Mask(!a.flags);
  }
  friend Mask operator&(Mask a, Mask b) { return Mask(a.flags && b.flags); }
  friend Mask operator|(Mask a, Mask b) { return Mask(a.flags || b.flags); }

  friend bool any(Mask a) {
    if constexpr (Width > 1) return any(a.flags);
    else return a.flags;
  }
  friend bool all(Mask a) {
    if constexpr (Width > 1) return all(a.flags);
    else return a.flags;
  }

  Flags flags;

 private:
  /// Records the lanes that disagree with lane 0, and returns its answer.
  [[nodiscard]] bool follow_first_lane() const {
    using V = Lanes<Scalar, Width>;
    static constexpr Scalar bits[] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    const auto true_lanes = static_cast<unsigned>(sum(select(*this, V::load(bits), V(0))));
    const unsigned first = true_lanes & 1U;
    const unsigned first_in_every_bit = 0U - first;
    divergent_lane_bits |= (true_lanes ^ first_in_every_bit) & ((1U << Width) - 1U);
    return first != 0;
  }
};

/// `Width` numbers with the arithmetic of one. The storage is a single number, a SIMD register or several registers.
template <class Number, int Width>
class Lanes {
  static constexpr bool is_simd = Width > 1;

 public:
  using Scalar = Number;
  using Values = typename Register<Scalar, Width>::Values;
  using Condition = Mask<Scalar, Width>;
  static constexpr int width = Width;

  Lanes() = default;
  /// The same number in every lane.
  template <Arithmetic A>
  Lanes(A number) : values(static_cast<Scalar>(number)) {}

  /// Wraps the storage type.
  static Lanes of(Values lanes) {
    Lanes result;
    result.values = lanes;
    return result;
  }

  /// Reads `Width` numbers, which need no alignment.
  static Lanes load(const Scalar* from) {
    if constexpr (is_simd) return of(Values::load_unaligned(from));
    else return *from;
  }

  /// Reads no more than `available` numbers, and repeats the last in the lanes beyond.
  static Lanes load(const Scalar* from, Index available) {
    if (available >= Width) [[likely]]
      return load(from);
    return of(gather_lanes<Values>([=](Index k) { return from[std::min(k, available - 1)]; }));
  }

  /// True in the first `count` lanes.
  static Condition first(Index count) {
    static constexpr Scalar positions[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(positions) < count;
  }

  void store(Scalar* to) const {
    if constexpr (is_simd) values.store_unaligned(to);
    else *to = values;
  }

  Scalar operator[](Index lane) const {
    Scalar lanes[Width];
    store(lanes);
    return lanes[lane];
  }

  friend Lanes operator+(Lanes a, Lanes b) { return of(a.values + b.values); }
  friend Lanes operator-(Lanes a, Lanes b) { return of(a.values - b.values); }
  friend Lanes operator*(Lanes a, Lanes b) { return of(a.values * b.values); }
  friend Lanes operator/(Lanes a, Lanes b) { return of(a.values / b.values); }
  /// Negation is a product, which the optimiser can merge with its neighbours, unlike xsimd's flip of the sign bit.
  friend Lanes operator-(Lanes a) { return a * -1; }
  Lanes& operator+=(Lanes b) { return *this = *this + b; }
  Lanes& operator-=(Lanes b) { return *this = *this - b; }
  Lanes& operator*=(Lanes b) { return *this = *this * b; }

  friend Condition operator<(Lanes a, Lanes b) { return Condition(a.values < b.values); }
  friend Condition operator<=(Lanes a, Lanes b) { return Condition(a.values <= b.values); }
  friend Condition operator>(Lanes a, Lanes b) { return b < a; }
  friend Condition operator>=(Lanes a, Lanes b) { return b <= a; }
  friend Condition operator==(Lanes a, Lanes b) { return Condition(a.values == b.values); }
  friend Condition operator!=(Lanes a, Lanes b) { return !(a == b); }
  friend Condition isnan(Lanes a) { return a != a; }  // NOLINT(misc-redundant-expression)
  friend Condition isinf(Lanes a) { return abs(a) == infinity<Scalar>; }
  friend Condition isfinite(Lanes a) { return abs(a) < infinity<Scalar>; }

  /// `condition ? a : b` in each lane.
  friend Lanes select(Condition condition, Lanes a, Lanes b) {
    if constexpr (is_simd) return of(select(condition.flags, a.values, b.values));
    else return condition.flags ? a : b;
  }
  /// Like std::min and std::max, these give `a` when either is NaN.
  friend Lanes min(Lanes a, Lanes b) { return select(b < a, b, a); }
  friend Lanes max(Lanes a, Lanes b) { return select(a < b, b, a); }

  /// a b + c, in one instruction where there is one.
  friend Lanes multiply_add(Lanes a, Lanes b, Lanes c) { return of(fused(a.values, b.values, c.values)); }

  /// a / b, given 1 / b. One correction of a (1 / b) by its residual is as exact as a second division, and several
  /// times faster. It gives NaN where an operand is infinite or b is zero, and the division is then done after all.
  friend Lanes quotient(Lanes a, Lanes b, Lanes inverse) {
    if constexpr (is_simd && has_fused_multiply_add) {
      const Lanes guess = a * inverse;
      const Lanes result = multiply_add(multiply_add(-guess, b, a), inverse, guess);
      if (all(result == result)) [[likely]]
        return result;
    }
    return a / b;
  }

  friend Lanes abs(Lanes a) {
    using std::abs;
    return of(abs(a.values));
  }
  friend Lanes sqrt(Lanes a) {
    using std::sqrt;
    return of(sqrt(a.values));
  }

  /// The sum over the lanes.
  friend Scalar sum(Lanes a) { return add_lanes(a.values); }

  /// The largest of the lanes, none of which may be NaN.
  friend Scalar largest_lane(Lanes a) {
    Scalar lanes[Width];
    a.store(lanes);
    for (int k = 1; k < Width; ++k) lanes[0] = std::max(lanes[0], lanes[k]);
    return lanes[0];
  }

  /// Mutable only because GCC 12 keeps a const local that has no such member in memory rather than in registers.
  mutable Values values;
};

/// Sums `V::width` registers at once: lane k of the result is the sum over the lanes of entry(k).
template <class V, class Entry>
V sum_each(Entry entry) {
  if constexpr (V::width > 1) {
    typename V::Values rows[V::width];
    RESIDUA_UNROLL
    for (int k = 0; k < V::width; ++k) rows[k] = entry(k).values;
    return V::of(haddp(rows));
  } else {
    return entry(0);
  }
}

/// `select` and `all` for plain numbers, so that branch-free code that is written for lanes serves them too.
template <Arithmetic Scalar>
Scalar select(bool condition, Scalar a, Scalar b) {
  return condition ? a : b;
}
constexpr bool all(std::same_as<bool> auto condition) { return condition; }

/// One SIMD register of this build.
template <class Scalar>
using NativeLanes = Lanes<Scalar, lane_count<Scalar>>;

/// A single number with the interface of lanes.
template <class Scalar>
using OneLane = Lanes<Scalar, 1>;

/// Up to `Registers` registers at once, which unrolls a loop. They share its bookkeeping, and the processor works on
/// one while another waits for a result.
template <class Scalar, int Registers>
using UnrolledLanes = Lanes<Scalar, lane_count<Scalar> == 1 ? 1 : std::min(Registers* lane_count<Scalar>, max_lanes)>;

}  // namespace residua::detail
