#pragma once

#include <iostream>
#include <optional>
#include <string>

namespace support {

/// The path of a file or folder of the reference data, which the repository does not hold. In a build without the
/// data this says what is skipped. With the data, a missing file is left to fail the test that reads it.
inline std::optional<std::string> data_path(const std::string& relative_path) {
  const char* const folder = RESIDUA_DATA_DIR;
  if (*folder != '\0') return std::string(folder) + '/' + relative_path;
  std::cout << "skipped: " << relative_path << " (set the CMake option RESIDUA_DATA_DIR to the reference data)\n";
  return std::nullopt;
}

}  // namespace support
