#pragma once

#include <sstream>
#include <string>

/// What `<<` writes.
std::string printed(const auto& result) {
  std::ostringstream out;
  out << result;
  return out.str();
}
