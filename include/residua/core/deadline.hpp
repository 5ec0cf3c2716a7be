#pragma once

#include <chrono>
#include <optional>

#include "residua/core/status.hpp"

namespace residua::detail {

/// Why a solve whose Deadline has passed is Status::out_of_budget.
inline Cause time_limit_cause() { return {"the time limit was reached; raise Stopping::max_seconds, or start nearer"}; }

/// A time limit, counted from the moment of construction. Without a limit, the clock is never read.
class Deadline {
  using Clock = std::chrono::steady_clock;

 public:
  Deadline() = default;
  explicit Deadline(std::optional<double> seconds)
      : is_set_(seconds.has_value()),
        seconds_(seconds.value_or(0)),
        began_(is_set_ ? Clock::now() : Clock::time_point()) {}

  /// Whether there is a limit.
  explicit operator bool() const { return is_set_; }

  [[nodiscard]] bool has_passed() const { return is_set_ && seconds_left() <= 0; }

  /// Negative once the limit has passed.
  [[nodiscard]] double seconds_left() const {
    return seconds_ - std::chrono::duration<double>(Clock::now() - began_).count();
  }

 private:
  bool is_set_ = false;
  double seconds_ = 0;  ///< not a duration of the clock's own, which a very long limit would overflow
  Clock::time_point began_;
};

}  // namespace residua::detail
