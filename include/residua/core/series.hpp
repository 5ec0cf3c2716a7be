#pragma once

// The lists of numbers that a caller may pass as data, and one type through which the library reads them all.

#include <cstddef>
#include <memory>
#include <ranges>
#include <string_view>
#include <type_traits>
#include <utility>

#include "residua/core/types.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// A dense Eigen matrix, array or expression of built-in numbers.
template <class T>
concept EigenNumbers = EigenDense<T> && Arithmetic<typename std::remove_cvref_t<T>::Scalar>;

namespace detail {

/// A string, which is a range of integers but is never meant as a list of numbers.
template <class T>
concept Text = std::convertible_to<T, std::string_view>;

}  // namespace detail

/// A list of numbers of any arithmetic type: an Eigen vector or vector expression, or any sized range but a string.
template <class T>
concept Numbers = (EigenNumbers<T> && bool{std::remove_cvref_t<T>::IsVectorAtCompileTime}) ||
                  (!EigenDense<T> && !detail::Text<T> && std::ranges::sized_range<const std::remove_cvref_t<T>> &&
                   Arithmetic<std::ranges::range_value_t<const std::remove_cvref_t<T>>>);

namespace detail {

/// An Eigen object whose entries can be read through `data()` and strides. The flag alone does not tell, since Eigen
/// 3.4 sets it for `v(seq(...))` too, which has no `data()`.
template <class T>
concept InMemory = EigenDense<T> && (std::remove_cvref_t<T>::Flags & Eigen::DirectAccessBit) != 0 &&
                   requires(T& dense) { dense.data(); };

template <class T>
inline constexpr bool is_eigen_map = false;
template <class Plain, int Options, class Stride>
inline constexpr bool is_eigen_map<Eigen::Map<Plain, Options, Stride>> = true;

/// Whether the numbers outlive an argument that was passed as `T&&`, so that it is safe to keep a view of them.
template <class T>
concept OutlivesCall = std::is_lvalue_reference_v<T> || is_eigen_map<std::remove_cvref_t<T>> ||
                       std::ranges::enable_borrowed_range<std::remove_cvref_t<T>>;

/// A list of the caller's numbers, with their type and stride hidden, so that no solver is compiled again for another
/// kind of list. It views an lvalue, and owns a temporary or an evaluated expression.
class Series {
 public:
  Series() = default;

  /// Views `size` numbers that lie `stride` bytes apart, and keeps their `owner` alive.
  template <Arithmetic T>
  Series(const T* first, Index size, Index stride, std::shared_ptr<const void> owner = {})
      : first_(reinterpret_cast<const std::byte*>(first)),
        size_(size),
        stride_(stride),
        readers_(&readers_of<T>),
        owner_(std::move(owner)) {}

  template <Numbers T>
  explicit Series(T&& numbers) : Series(view_or_copy(std::forward<T>(numbers))) {}  // NOLINT(bugprone-forwarding-*)

  [[nodiscard]] Index size() const { return size_; }

  /// The precision of the caller's type, in bits.
  [[nodiscard]] int digits() const { return readers_->digits; }

  /// The first number and every `step`-th after it.
  [[nodiscard]] Series every(Index step) const {
    Series result = *this;
    result.size_ = (size_ + step - 1) / step;
    result.stride_ = stride_ * step;
    return result;
  }

  /// A view of as many numbers that lie `bytes` further on, as the next column of a matrix does.
  [[nodiscard]] Series shifted(Index bytes) const {
    Series result;
    result.first_ = first_ + bytes;
    result.size_ = size_;
    result.stride_ = stride_;
    result.readers_ = readers_;
    return result;
  }

  /// A pointer to the numbers from `first` on, if they are contiguous and of type Scalar, and else null.
  template <class Scalar>
  [[nodiscard]] const Scalar* in_place(Index first) const {
    const bool fits = readers_ == &readers_of<Scalar> && stride_ == Index{sizeof(Scalar)};
    return fits ? reinterpret_cast<const Scalar*>(first_) + first : nullptr;
  }

  /// Returns `count` contiguous Scalars from `first` on: the caller's own if possible, and else copies in `scratch`.
  template <class Scalar>
  const Scalar* read(Index first, Index count, Scalar* scratch) const {
    if (const Scalar* numbers = in_place<Scalar>(first)) return numbers;
    static_cast<const Reader<Scalar>&>(*readers_).convert(first_ + first * stride_, stride_, count, scratch);
    return scratch;
  }

  template <class Scalar>
  [[nodiscard]] Scalar at(Index i) const {
    Scalar value = 0;
    return *read(i, 1, &value);
  }

 private:
  template <class Scalar>
  struct Reader {
    void (*convert)(const std::byte*, Index, Index, Scalar*);
  };

  /// What depends on the type of the numbers: a conversion to each floating-point type, and their precision.
  struct Readers : Reader<float>, Reader<double>, Reader<long double> {
    int digits;
  };

  template <class From, class To>
  static void convert(const std::byte* from, Index stride, Index count, To* to) {
    const auto at = [&](Index i) { return static_cast<To>(*reinterpret_cast<const From*>(from + i * stride)); };
    Index i = 0;
    for (; i + 4 <= count; i += 4) {  // All four are read first, so that one SIMD store can write them.
      const To a = at(i), b = at(i + 1), c = at(i + 2), d = at(i + 3);
      to[i] = a, to[i + 1] = b, to[i + 2] = c, to[i + 3] = d;
    }
    for (; i < count; ++i) to[i] = at(i);
  }

  template <class T>
  static constexpr Readers readers_of{
      {&convert<T, float>}, {&convert<T, double>}, {&convert<T, long double>}, std::numeric_limits<T>::digits};

  /// A view of the numbers if they outlive the call and have a constant stride, and else a Series that owns a copy.
  template <class T>
  static Series view_or_copy(T&& numbers) {
    if constexpr (InMemory<T> && OutlivesCall<T>) {
      return {numbers.data(), numbers.size(), numbers.innerStride() * Index{sizeof(*numbers.data())}};
    } else if constexpr (EigenDense<T>) {
      auto copy = std::make_shared<typename std::remove_cvref_t<T>::PlainObject>(std::forward<T>(numbers));
      return {copy->data(), copy->size(), sizeof(*copy->data()), copy};
    } else if constexpr (std::ranges::contiguous_range<T> && OutlivesCall<T>) {
      return {std::ranges::data(numbers), std::ranges::ssize(numbers), sizeof(std::ranges::range_value_t<T>)};
    } else {
      Vector<std::ranges::range_value_t<T>> copy(std::ranges::ssize(numbers));
      Index i = 0;
      for (auto number : std::as_const(numbers)) copy[i++] = number;
      return view_or_copy(std::move(copy));
    }
  }

  const std::byte* first_ = nullptr;
  Index size_ = 0;
  Index stride_ = 0;
  const Readers* readers_ = &readers_of<double>;
  std::shared_ptr<const void> owner_;
};

}  // namespace detail
}  // namespace residua
