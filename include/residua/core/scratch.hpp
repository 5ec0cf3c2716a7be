#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <type_traits>

#include "residua/core/types.hpp"

namespace residua::detail {

/// Up to this many parameters, working storage stays on the stack. Beyond, an allocation is cheap beside the
/// arithmetic, and a higher limit would take more stack from every fit.
inline constexpr Index stack_parameters = 32;

/// Uninitialised working storage on a cache-line boundary: inside the object up to `Inline` elements, else on the heap.
template <class T, Index Inline>
class Scratch {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit Scratch(Index size = Inline) { reserve(size, 0); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { release(); }

  /// Makes room for `size` elements, of which the first `kept` keep their values.
  void reserve(Index size, Index kept) {
    if (size > capacity_) grow(size, kept);
  }

  [[nodiscard]] Index capacity() const { return capacity_; }
  [[nodiscard]] T* data() const { return data_; }
  T& operator[](Index i) const { return data_[i]; }

 private:
  static constexpr std::size_t alignment = 64;  ///< a cache line, and the widest register
  static constexpr std::size_t bytes(Index count) { return sizeof(T) * static_cast<std::size_t>(count); }

  RESIDUA_OUTLINE void grow(Index size, Index kept) {
    void* larger = ::operator new(bytes(size), std::align_val_t{alignment});
    std::memcpy(larger, data_, bytes(kept));
    release();
    data_ = static_cast<T*>(larger);
    capacity_ = size;
  }

  void release() {
    if (capacity_ > Inline) ::operator delete(data_, std::align_val_t{alignment});
  }

  alignas(alignment) std::byte inline_[bytes(Inline)];
  T* data_ = reinterpret_cast<T*>(inline_);
  Index capacity_ = Inline;
};

}  // namespace residua::detail
