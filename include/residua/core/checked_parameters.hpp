#pragma once

// The vector p that a user's model is given. Only the model knows how many parameters it reads, so a start that is too
// short shows as a read past the end of p. Such a read is made harmless, and is reported with its index.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "residua/core/block.hpp"
#include "residua/core/scoped_value.hpp"
#include "residua/core/status.hpp"

namespace residua::detail {

/// A NaN that carries the index of a missing parameter in its payload. IEEE 754 recommends that arithmetic and
/// conversions keep a payload, so the mark reaches the residuals. Where it is lost, the NaN alone refuses the start.
class MissingParameter {
 public:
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

  /// The cause that a marked value stands for, or for any other value `otherwise`.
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

/// The last index outside its p that a model has read on this thread, or 0 if there was none.
inline thread_local Index missing_parameter = 0;

/// Watches the calls of a model for reads outside p. A model may run a fit of its own, which then has its own watch.
class ParameterWatch {
 public:
  [[nodiscard]] Cause cause() const {
    return missing_parameter != 0 ? MissingParameter::cause(missing_parameter) : Cause();
  }

  /// After such a read the model's outputs mean nothing, so they are replaced by its mark.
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

/// The Eigen vector `Plain`, with its indices checked in release builds too. Where the size is fixed, the compiler
/// settles the checks and no code is left.
///
/// A model that names Eigen's own type, or takes `data()`, gets round the checks. So a vector of run-time size is also
/// followed in memory by marked NaNs.
template <class Plain>
class CheckedParameters : public Plain {
 public:
  using Plain::Plain, Plain::operator=, Plain::operator();

  /// Sets the size. The entries are still to be written.
  void allocate(Index count) {
    if constexpr (Plain::MaxSizeAtCompileTime == dynamic) {
      // Eigen's storage takes the number of entries to allocate apart from the rows and columns.
      constexpr bool is_row = Plain::RowsAtCompileTime == 1;
      this->m_storage.resize(count + padding, is_row ? 1 : count, is_row ? count : 1);
      MissingParameter::write_marks<padding>(count, this->data() + count);
    } else {
      this->resize(count);
    }
  }

  // clang-format off
  const auto& operator[](Index j) const { return this->coeffRef(inside(j, 1)); }
  auto&       operator[](Index j)       { return this->coeffRef(inside(j, 1)); }
  const auto& operator()(Index j) const { return (*this)[j]; }
  auto&       operator()(Index j)       { return (*this)[j]; }

  // The length of a part is a template argument or else an ordinary one, as in Eigen.
  template <int... Size> auto segment(Index first, auto... count) const { return part<Size...>(*this, first, count...); }
  template <int... Size> auto segment(Index first, auto... count)       { return part<Size...>(*this, first, count...); }
  template <int... Size> auto head(auto... count) const { return part<Size...>(*this, 0, count...); }
  template <int... Size> auto head(auto... count)       { return part<Size...>(*this, 0, count...); }
  template <int... Size> auto tail(auto... count) const { return part<Size...>(*this, last(Size..., count...), count...); }
  template <int... Size> auto tail(auto... count)       { return part<Size...>(*this, last(Size..., count...), count...); }
  // clang-format on

 private:
  /// A start is rarely short by more than a few terms of a model.
  static constexpr int padding = 16;

  /// `first`, if `count` entries from there on exist. Otherwise it notes the index that does not, and gives 0.
  [[nodiscard]] Index inside(Index first, Index count) const {
    if (first >= 0 && first + count <= this->size()) [[likely]]
      return first;
    missing_parameter = first < 0 ? first : first + count - 1;
    return 0;
  }

  /// Where the last `count` entries begin.
  [[nodiscard]] Index last(auto... count) const { return std::max<Index>(this->size() - length(count...), 0); }
  static Index length(Index count, auto... /*the same again*/) { return count; }

  template <int... Size>
  static auto part(auto& self, Index first, auto... count) {
    if constexpr (Plain::SizeAtCompileTime != dynamic && ((Size > Plain::SizeAtCompileTime) || ...)) {
      missing_parameter = first + length(Size...) - 1;  // It would fit nowhere in p, so zeros stand in for it.
      return Vector<typename Plain::Scalar, (Size + ...)>::Zero().eval();
    } else {
      const auto shortened = [&]<class Count>(Count asked) {
        if constexpr (std::integral<Count> && sizeof...(Size) == 0)
          return std::min(static_cast<Index>(asked), self.size());
        else return asked;
      };
      return self.Plain::template segment<Size...>(self.inside(first, length(count..., Size...)), shortened(count)...);
    }
  }
};

/// The p of a model that computes with numbers of type T.
template <class T, int N>
using CheckedVector = CheckedParameters<Vector<T, N>>;

}  // namespace residua::detail
