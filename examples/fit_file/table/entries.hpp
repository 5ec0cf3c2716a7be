#pragma once

// The numbers of a column with their places in the file, as the checks for misread columns need them.

#include <string>
#include <string_view>
#include <vector>

#include "fit_file/table/cells.hpp"

namespace readers {

/// A line that is neither blank nor a comment.
struct Line {
  std::string_view text;
  std::size_t index;  ///< in the file, from 0
};

/// A cell that was read as a number.
struct Entry {
  const Line* line = nullptr;
  std::string_view text;
  Number number;
};

using Entries = std::vector<Entry>;

/// A reason to refuse a table.
struct Fault {
  const Line* line = nullptr;
  std::string message;  ///< the value and what is wrong with it
  std::string remedy;   ///< what the user can do about it
};

}  // namespace readers
