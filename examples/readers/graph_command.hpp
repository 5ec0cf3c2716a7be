#pragma once

// What the programs that solve a BAL or a g2o file share: their arguments and their report.

#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <optional>
#include <residua/core/options.hpp>
#include <span>
#include <string>

#include "fit_file/table/lines.hpp"

namespace readers {

struct GraphCommand {
  std::string input;
  std::string output;
  residua::Threads threads;
  std::chrono::steady_clock::time_point began;

  /// Parses the arguments. If they are wrong, it prints the usage and returns nothing. `output_kind` is what the
  /// usage calls the file that --output writes.
  static std::optional<GraphCommand> parse(int count, char** arguments, const char* output_kind) {
    GraphCommand command;
    bool is_valid = true;
    for (int k = 1; k < count && is_valid; ++k) {
      const std::string word = arguments[k];
      if (word == "--output" && k + 1 < count) {
        command.output = arguments[++k];
      } else if (word == "--threads" && k + 1 < count) {
        const auto number = parse_numbers<int>(arguments[++k], 1);
        is_valid = number.has_value();
        if (number) command.threads.count = number->front();
      } else {
        is_valid = command.input.empty() && !word.starts_with('-');
        command.input = word;
      }
    }
    if (is_valid && !command.input.empty()) return command;
    std::cerr << "usage: " << arguments[0] << " FILE [--threads COUNT] [--output " << output_kind << "]\n";
    return std::nullopt;
  }

  void start_clock() { began = std::chrono::steady_clock::now(); }

  /// Reports a fit, has `write(stream)` save it if that was asked for, and returns the program's exit status.
  template <class Fit, class Write>
  int finish(const Fit& fit, Write write) const {
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - began;
    if (fit.status == residua::Status::invalid_input) {
      std::cerr << input << ": " << fit.message() << '\n';
      return 1;
    }
    std::cout << fit.message() << "\nfinal cost: " << std::showpoint << std::setprecision(10) << fit.cost
              << "\nsolve seconds: " << std::fixed << std::setprecision(6) << seconds.count() << '\n';
    if (!output.empty()) {
      std::ofstream file(output);
      write(file << std::setprecision(17));
      if (!file.flush()) {
        std::cerr << output << ": cannot be written\n";
        return 1;
      }
    }
    return fit.converged() ? 0 : 2;
  }
};

}  // namespace readers
