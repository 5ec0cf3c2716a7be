#pragma once

// The vector p that a user's model is given, with its indices checked. Only the model knows how many parameters it
// reads, so a start that is too short shows as a read past the end of p. Such a read is made harmless, and the fit is
// refused with a message that gives the index.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "residua/core/block.hpp"
#include "residua/core/scoped_value.hpp"
#include "residua/core/status.hpp"

namespace residua::detail {

/// Encodes the index of a missing parameter in the payload of a NaN, which is called its mark. IEEE 754 recommends that
/// arithmetic and conversions keep a payload, so the mark reaches the residuals and their sums, where it is decoded. If
/// it is lost on the way, the NaN still causes a refusal, only with a less helpful message.
class MissingParameter {
 public:
  /// The NaN that stands for p[index].
  template <class Scalar>
  static Scalar mark(Index index) {
    Scalar result;
    write_marks<1>(index, &result);
    return result;
  }

  /// Writes the marks of `Count` indices from `first` on, or plain NaNs where the payload cannot hold them.
  template <int Count, class T>
  static void write_marks(Index first, T* to) {
    const bool fits = first >= -index_offset && first <= index_offset - Count;
    const std::uint32_t bits = fits ? pattern | static_cast<std::uint32_t>(first + index_offset) : plain_pattern;
    for (std::uint32_t k = 0; k < Count; ++k) to[k] = static_cast<T>(std::bit_cast<float>(bits + k));
  }

  /// If `value` is a mark, the cause that names its parameter. For any other value, `otherwise`.
  template <class Scalar>
  RESIDUA_OUTLINE static Cause cause_in(Scalar value, const Cause& otherwise = {}) {
    if (!std::isnan(value)) return otherwise;
    const auto bits = std::bit_cast<std::uint32_t>(std::abs(static_cast<float>(value)));
    return (bits & ~index_mask) == pattern ? cause(static_cast<Index>(bits & index_mask) - index_offset) : otherwise;
  }

  static Cause cause(Index index) { return Cause::at("the model reads p[#], but the start has no such entry", index); }

 private:
  /// A quiet float NaN whose payload begins with the bits 10. The NaNs of invalid operations have all zeros or all
  /// ones.
  static constexpr std::uint32_t pattern = 0x7FE00000;
  static constexpr std::uint32_t plain_pattern = 0x7FC00000;  ///< a quiet NaN that is no mark
  static constexpr std::uint32_t index_mask = 0xFFFFF;        ///< the payload of a mark after those two bits
  static constexpr Index index_offset = 0x80000;  ///< half its range, which leaves room for negative indices
};

/// The last index outside p that a model has read on this thread. 0 means none, since p is never empty.
inline thread_local Index missing_parameter = 0;

/// While it exists, it collects the reads outside p that models make on this thread. A model may run a fit of its own,
/// which then has its own watch.
class ParameterWatch {
 public:
  /// The cause that names the missing parameter, or none if all reads were inside p.
  [[nodiscard]] Cause cause() const {
    return missing_parameter != 0 ? MissingParameter::cause(missing_parameter) : Cause();
  }

  /// If there was a read outside p, the model's outputs mean nothing, and this replaces them by the mark of its index.
  template <class Scalar>
  void mark(const Block<Scalar>& outputs) const {
    if (missing_parameter != 0) [[unlikely]]
      fill<Scalar>(outputs, missing_parameter);
  }

 private:
  template <class Scalar>
  RESIDUA_OUTLINE static void fill(Block<Scalar> outputs, Index index) {
    outputs.fill(MissingParameter::mark<Scalar>(index));
  }

  ScopedValue<Index> scope_{missing_parameter, 0};
};

/// The Eigen vector `Plain`, with its indices checked in release builds too. Where the size is fixed, the optimiser
/// evaluates the checks and leaves no code for them.
///
/// A model that names Eigen's own type, or takes `data()`, bypasses the checks. So the entries of a vector of run-time
/// size are followed in memory by the marks of the next indices.
template <class Plain>
class CheckedParameters : public Plain {
 public:
  using Plain::Plain, Plain::operator=, Plain::operator();

  /// Sets the size. The entries are still to be written.
  void allocate(Index count) {
    if constexpr (Plain::MaxSizeAtCompileTime == dynamic) {
      // Eigen's storage takes the number of entries to allocate separately from the numbers of rows and columns.
      constexpr bool is_row = Plain::RowsAtCompileTime == 1;
      this->m_storage.resize(count + padding, is_row ? 1 : count, is_row ? count : 1);
      MissingParameter::write_marks<padding>(count, this->data() + count);
    } else {
      this->resize(count);
    }
  }

  // clang-format off
  const auto& operator[](Index j) const { return this->coeffRef(checked(j, 1)); }
  auto&       operator[](Index j)       { return this->coeffRef(checked(j, 1)); }
  const auto& operator()(Index j) const { return (*this)[j]; }
  auto&       operator()(Index j)       { return (*this)[j]; }

  // As in Eigen, the length of a segment is either a template argument or an ordinary one.
  template <int... N> auto segment(Index first, auto... count) const { return slice<N...>(*this, first, count...); }
  template <int... N> auto segment(Index first, auto... count)       { return slice<N...>(*this, first, count...); }
  template <int... N> auto head(auto... count) const { return slice<N...>(*this, 0, count...); }
  template <int... N> auto head(auto... count)       { return slice<N...>(*this, 0, count...); }
  template <int... N> auto tail(auto... count) const { return slice<N...>(*this, tail_at(N..., count...), count...); }
  template <int... N> auto tail(auto... count)       { return slice<N...>(*this, tail_at(N..., count...), count...); }
  // clang-format on

 private:
  /// How many marks follow the entries. A start is rarely short by more than a few terms of a model.
  static constexpr int padding = 16;

  /// Returns `first` if `count` entries from there on exist. Otherwise it records a missing index, and returns 0.
  [[nodiscard]] Index checked(Index first, Index count) const {
    if (first >= 0 && first + count <= this->size()) [[likely]]
      return first;
    missing_parameter = first < 0 ? first : first + count - 1;
    return 0;
  }

  /// Where the last `count` entries begin.
  [[nodiscard]] Index tail_at(auto... count) const { return std::max<Index>(this->size() - length(count...), 0); }

  /// The length of a segment, which may have been given both as a template argument and as an ordinary one.
  static Index length(Index count, auto... /*the same again*/) { return count; }

  /// The segment from `first` on or, if p is too short for that, a harmless one of the same type.
  template <int... Size>
  static auto slice(auto& self, Index first, auto... count) {
    if constexpr (Plain::SizeAtCompileTime != dynamic && ((Size > Plain::SizeAtCompileTime) || ...)) {
      missing_parameter = first + length(Size...) - 1;  // It would fit nowhere in p, so zeros stand in for it.
      return Vector<typename Plain::Scalar, (Size + ...)>::Zero().eval();
    } else {
      const auto shortened = [&]<class Count>(Count asked) {
        if constexpr (std::integral<Count> && sizeof...(Size) == 0)
          return std::min(static_cast<Index>(asked), self.size());
        else return asked;
      };
      return self.Plain::template segment<Size...>(self.checked(first, length(count..., Size...)), shortened(count)...);
    }
  }
};

/// The p of a model that computes with numbers of type T.
template <class T, int N>
using CheckedVector = CheckedParameters<Vector<T, N>>;

}  // namespace residua::detail
