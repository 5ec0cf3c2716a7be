#pragma once

#include <iostream>
#include <string_view>

namespace toolchains {

/// Counts checks. Catch2 would double the time to compile, and needs exceptions.
class Checks {
 public:
  void operator()(std::string_view what, bool held) {
    ++count_;
    if (held) return;
    ++failures_;
    std::cout << "wrong: " << what << '\n';
  }

  [[nodiscard]] int exit_status() const {
    std::cout << count_ - failures_ << " of " << count_ << " checks passed\n";
    return failures_ == 0 ? 0 : 1;
  }

 private:
  int count_ = 0;
  int failures_ = 0;
};

}  // namespace toolchains
