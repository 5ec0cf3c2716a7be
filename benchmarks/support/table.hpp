#pragma once

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace bench {

using Row = std::vector<std::string>;

/// Prints a row of a Markdown table at once, so that a long run shows its progress.
inline void print_row(const Row& cells) {
  for (const auto& cell : cells) std::cout << "| " << cell << ' ';
  std::cout << "|\n" << std::flush;
}

inline void print_header(const Row& titles) {
  std::cout << '\n';
  print_row(titles);
  print_row(Row(titles.size(), "---"));
}

inline std::string rounded(double value, int digits = 3) {
  std::ostringstream text;
  text << std::setprecision(digits) << value;
  return text.str();
}

inline std::string duration(double seconds) {
  for (const char* unit : {" s", " ms", " us"}) {
    if (seconds >= 0.9995) return rounded(seconds) + unit;
    seconds *= 1e3;
  }
  return rounded(seconds) + " ns";
}

/// Speed ratios, summed up as the goals are stated: by their geometric mean and their worst case.
class Ratios {
 public:
  void add(double ratio, const std::string& name) {
    log_sum_ += std::log(ratio);
    if (++count_ == 1 || ratio < worst_) {
      worst_ = ratio;
      worst_name_ = name;
    }
  }

  void print() const {
    if (count_ == 0) return;
    std::cout << "\nGeometric mean of " << count_ << " ratios: " << rounded(std::exp(log_sum_ / count_))
              << ". Worst: " << rounded(worst_) << " (" << worst_name_ << ").\n";
  }

 private:
  int count_ = 0;
  double log_sum_ = 0;
  double worst_ = 0;
  std::string worst_name_;
};

inline std::string processor() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("model name")) return line.substr(std::min(line.find(':') + 2, line.size()));
  }
  return "unknown processor";
}

/// Prints the processor, and the instruction set, compiler and flags of this build.
inline void print_machine() {
#if defined(__AVX512F__)
  const char* instructions = "AVX-512";
#elif defined(__AVX2__)
  const char* instructions = "AVX2";
#elif defined(__AVX__)
  const char* instructions = "AVX";
#elif defined(__SSE2__)
  const char* instructions = "SSE2";
#elif defined(__ARM_NEON)
  const char* instructions = "NEON";
#else
  const char* instructions = "unknown instruction set";
#endif
  std::cout << processor() << ", " << instructions << ", " << RESIDUA_BENCHMARK_BUILD << '\n';
}

}  // namespace bench
