#pragma once

#include <array>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include "residua/core/types.hpp"

namespace residua {  // outside RESIDUA_TARGET: see core/target.hpp

/// How a solve ended. docs/statuses.md says what to do about each.
enum class Status {
  converged,      ///< at a local minimum, to the tolerance or to rounding
  stalled,        ///< no step lowers the cost, although the derivatives say that one should
  out_of_budget,  ///< the iterations, the evaluations or the time ran out
  flat,           ///< the cost is level in some parameter, which does nothing here or runs to infinity
  saddle,         ///< at a stationary point that is not a minimum
  diverged,       ///< full steps have led uphill, or the cost has no lower limit
  stopped,        ///< the callback asked to stop
  invalid_input,  ///< the call was refused, and the parameters are NaN
};

/// Where the derivatives came from.
enum class Derivatives {
  supplied,            ///< the caller's own `jacobian` or `gradient`
  dual_numbers,        ///< automatic differentiation of a generic model
  finite_differences,  ///< for a model that takes only plain numbers
};

/// The status in words, such as "out of budget".
constexpr std::string_view to_string(Status status) {
  constexpr std::array names{"converged", "stalled",  "out of budget", "flat",
                             "saddle",    "diverged", "stopped",       "invalid input"};
  return names[static_cast<std::size_t>(status)];
}

/// The kind of derivative in words, such as "dual numbers".
constexpr std::string_view to_string(Derivatives derivatives) {
  constexpr std::array names{"supplied derivatives", "dual numbers", "finite differences"};
  return names[static_cast<std::size_t>(derivatives)];
}

/// Each of these writes the words of `to_string`.
inline std::ostream& operator<<(std::ostream& out, Status status) { return out << to_string(status); }
inline std::ostream& operator<<(std::ostream& out, Derivatives derivatives) { return out << to_string(derivatives); }

namespace detail {

/// What parameter j is called in messages and reports. `names` may be empty.
inline std::string name_of(Index j, std::span<const std::string> names) {
  return j < std::ssize(names) ? names.data()[j] : "p[" + std::to_string(j) + ']';
}

}  // namespace detail

/// The reason behind a status, or nothing. It holds no heap memory until its message is asked for, so a check can
/// return one cheaply.
class Cause {
 public:
  Cause() = default;

  /// Each # in the text, a string literal, stands for the next number.
  Cause(const char* text, Index first = 0, Index second = 0, Index third = 0)
      : text_(text), numbers_{first, second, third} {}

  /// A cause whose first number is the index of the bad entry.
  static Cause at(const char* text, Index index, Index second = 0, Index third = 0) {
    Cause cause(text, index, second, third);
    cause.index_ = index;
    return cause;
  }

  /// A cause that concerns parameter j. Each @ in the text stands for its name.
  static Cause about(const char* text, Index j) {
    Cause cause(text);
    cause.parameter_ = j;
    return cause;
  }

  /// Whether there is a reason.
  explicit operator bool() const { return text_ != nullptr; }
  /// The index of the bad entry, or -1 where the cause names none.
  [[nodiscard]] Index index() const { return index_; }
  /// The index of the parameter that kept a solve from converging, or -1 where the cause names none.
  [[nodiscard]] Index parameter() const { return parameter_; }

  /// The text, with the numbers and any parameter's name filled in.
  [[nodiscard]] std::string message(std::span<const std::string> names = {}) const {
    std::string result;
    std::size_t next = 0;
    for (const char letter : std::string_view(text_ != nullptr ? text_ : "")) {
      if (letter == '#' && next < numbers_.size()) result += std::to_string(numbers_[next++]);
      else if (letter == '@' && parameter_ >= 0) result += detail::name_of(parameter_, names);
      else result += letter;
    }
    return result;
  }

 private:
  const char* text_ = nullptr;
  std::array<Index, 3> numbers_{};
  Index index_ = -1;
  Index parameter_ = -1;
};

namespace detail {

/// What a result says of its status where it has no cause of its own.
constexpr const char* usual_cause(Status status) {
  constexpr std::array causes{
      "a minimum was reached",
      "no step lowers the cost, although the gradient is not small; check that the model is smooth and defined "
      "around these parameters, or start elsewhere",
      "the limit on iterations or evaluations was reached; raise it in Stopping, or start nearer",
      "the model does not respond to the parameters here; start nearer",
      "the gradient vanishes, but the point is not a minimum; start elsewhere, or use a damped method",
      "the steps led away from any minimum; use a damped method, or check that the cost has a lower limit",
      "the callback ended the solve",
      "nothing was solved"};
  return causes[static_cast<std::size_t>(status)];
}

}  // namespace detail
}  // namespace residua
