#pragma once

#include <utility>

#include "residua/core/target.hpp"

namespace residua::detail {

/// Gives a variable a value for the length of a scope, and then puts the old one back, also after an exception.
template <class T>
class ScopedValue {
 public:
  ScopedValue(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, value)) {}
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;
  ~ScopedValue() { variable_ = outer_; }

 private:
  T& variable_;
  T outer_;
};

}  // namespace residua::detail
