#pragma once

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace bench {

/// Filters of the form `--name=first,second`. A mistake ends the program with the list of choices.
class Arguments {
 public:
  using Words = std::vector<std::string>;

  struct Filter {
    Words choices;     ///< empty for a list of sizes
    Words selected{};  ///< the default; empty for every choice
  };

  Arguments(int count, char** arguments, std::map<std::string, Filter> filters) : filters_(std::move(filters)) {
    for (const std::string argument : std::span(arguments + 1, arguments + count)) {
      const auto equals = argument.find('=');
      const auto filter = filters_.find(argument.substr(0, equals));
      if (equals == std::string::npos || filter == filters_.end()) refuse(argument);
      auto& [choices, selected] = filter->second;
      selected.clear();
      std::istringstream list(argument.substr(equals + 1));
      for (std::string word; std::getline(list, word, ',');) {
        if (choices.empty() ? size_of(word) == 0 : !std::ranges::contains(choices, word)) refuse(argument);
        selected.push_back(word);
      }
    }
  }

  [[nodiscard]] bool selects(const std::string& filter, const std::string& choice) const {
    const Words& selected = filters_.at(filter).selected;
    return selected.empty() || std::ranges::contains(selected, choice);
  }

  [[nodiscard]] std::vector<int> sizes(const std::string& filter) const {
    std::vector<int> sizes;
    for (const auto& word : filters_.at(filter).selected) sizes.push_back(size_of(word));
    return sizes;
  }

 private:
  /// Reads `100` or `1e4`; zero for anything that is not a size.
  static int size_of(const std::string& word) {
    char* end = nullptr;
    const double size = std::strtod(word.c_str(), &end);
    return *end == '\0' && size >= 1 && size <= 1e8 ? static_cast<int>(size) : 0;
  }

  [[noreturn]] void refuse(const std::string& argument) const {
    std::cerr << "Cannot use " << argument << ". Each filter takes a list separated by commas:\n";
    for (const auto& [name, filter] : filters_) {
      std::cerr << "  " << name << '=' << (filter.choices.empty() ? "100,1e4,..." : "");
      for (const auto& choice : filter.choices) std::cerr << choice << (choice == filter.choices.back() ? "" : ",");
      std::cerr << '\n';
    }
    std::exit(EXIT_FAILURE);
  }

  std::map<std::string, Filter> filters_;
};

}  // namespace bench
