#pragma once

// Eigen asserts on each allocation of its own while they are forbidden, and the operators below count all others.
// Include this before Eigen, in a program of one file.
#define EIGEN_RUNTIME_NO_MALLOC

#include <cstdlib>
#include <new>

// NOLINTBEGIN(misc-definitions-in-headers)
namespace support {
inline long allocations = 0;
}

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++support::allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return operator new(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
// NOLINTEND(misc-definitions-in-headers)
