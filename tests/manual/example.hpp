#pragma once

#include <cmath>
#include <iostream>
#include <residua/residua.hpp>
#include <sstream>
#include <vector>

#include "support/catch.hpp"

namespace manual {

/// What the manual's code takes as given. It also catches what that code prints.
class Example {
 public:
  Example() : console_(std::cout.rdbuf(printed_.rdbuf())) {
    for (int i = 1; i <= 50; ++i) {
      x.push_back(0.1 * i);
      y.push_back(5 * std::exp(-0.07 * i) + 1 + 0.05 * std::sin(37.0 * i * i));
    }
  }
  Example(const Example&) = delete;
  Example& operator=(const Example&) = delete;
  ~Example() { std::cout.rdbuf(console_); }

  std::vector<double> x;
  std::vector<double> y;
  static constexpr auto model = [](auto at, const auto& p) { return p[0] * exp(-p[1] * at) + p[2]; };

  /// No call that a page shows is refused or fails.
  void check_output() {
    std::cout.rdbuf(console_);
    for (const char* failure : {"invalid input", "stalled", "out of budget", "flat:", "diverged"}) {
      CHECK_THAT(printed_.str(), !ContainsSubstring(failure));
    }
  }

 private:
  std::ostringstream printed_;
  std::streambuf* console_;
};

}  // namespace manual
