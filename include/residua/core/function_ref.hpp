#pragma once

#include <concepts>
#include <utility>

#include "residua/core/target.hpp"

namespace residua::detail {

template <class Signature>
class FunctionRef;

/// A reference to a callable, which must outlive it. Its type is hidden, so that code that takes one is compiled only
/// once, whatever callables it is given.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  FunctionRef() = default;

  template <class F>
    requires(!std::same_as<F, FunctionRef>)
  FunctionRef(const F& callable)
      : callable_(&callable), call_([](const void* f, Arguments... arguments) -> Result {
          return (*static_cast<const F*>(f))(std::forward<Arguments>(arguments)...);
        }) {}

  /// Refers to the function that gives `call(object, arguments...)`.
  FunctionRef(const void* object, Result (*call)(const void*, Arguments...)) : callable_(object), call_(call) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, std::forward<Arguments>(arguments)...); }
  explicit operator bool() const { return call_ != nullptr; }

 private:
  const void* callable_ = nullptr;
  Result (*call_)(const void*, Arguments...) = nullptr;
};

}  // namespace residua::detail
