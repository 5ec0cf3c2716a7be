#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>

#include "fit_file/plots/gnuplot.hpp"

namespace files {

/// An empty folder, which is the working folder for as long as this lives.
class Scratch {
 public:
  Scratch() {
    std::filesystem::create_directory(folder_);
    std::filesystem::current_path(folder_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::filesystem::current_path(before_);
    std::filesystem::remove_all(folder_);
  }

  [[nodiscard]] auto file_count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("residua_" + std::to_string(std::random_device()()));
};

inline std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return readers::read_text(file);
}

inline bool has_gnuplot() {
  std::string picture;
  if (plots::run_gnuplot("", picture) != plots::Outcome::no_gnuplot) return true;
  std::cout << "skipped: the tests that draw: gnuplot was not found\n";
  return false;
}

}  // namespace files
