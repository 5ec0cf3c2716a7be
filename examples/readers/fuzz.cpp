// A libFuzzer target for every reader. scripts/fuzz builds and runs it. FUZZ_READER names the reader to try.

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <string>

#include "readers/bal.hpp"
#include "readers/g2o.hpp"
#include "readers/nist.hpp"
#include "readers/spectrum.hpp"
#include "readers/yearly.hpp"

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

bool are_below(const std::vector<int>& indices, std::size_t count) {
  return std::all_of(indices.begin(), indices.end(),
                     [&](int k) { return k >= 0 && static_cast<std::size_t>(k) < count; });
}

/// The length of the text picks the options, so that a plain file is a seed for all of them.
void try_table(std::istream& text, std::size_t size) {
  readers::Table table(text, {"\0\0\0,; \t"[size % 7], "\0.,"[size % 3], 1 + size % 2, readers::nowhere, size % 5 == 0,
                              "\0\0\0\0\0\0\0\0\0.,' "[size % 13]});
  const readers::ColumnChoice choice(table, {{"x", "x", size % 11 == 0 ? "2" : ""}, {"y", "y"}, {"e", "e", "", true}});
  const readers::Rows rows = table.read(choice.found);
  require(table.error.size() < 2000);
  if (!table.error.empty()) return;
  require(rows.columns.size() >= 2 && !rows.lines.empty() && rows.lines[0].index >= table.first_row().index);
  for (const auto& column : rows.columns) {
    require(column.size() == rows.lines.size());
    for (const double value : column) require(std::isfinite(value));
  }
}

void try_nist(std::istream& text) {
  const auto file = readers::parse_nist(text);
  require(!file || file.contents.x.rows() == file.contents.y.size());
  if (file && file.contents.linear) require(file.contents.design().cols() == file.contents.parameters.size());
}

void try_bal(std::istream& text) {
  const readers::Scene scene = readers::parse_bal(text).contents;
  require(are_below(scene.camera_of, scene.cameras.size()) && are_below(scene.point_of, scene.points.size()));
}

void try_g2o(std::istream& text) {
  const auto check = [](const auto& graph) {
    for (const auto* places : {&graph.from, &graph.to, &graph.fixed}) require(are_below(*places, graph.poses.size()));
    require(graph.from.size() == graph.measurements.size() && graph.to.size() == graph.information.size());
  };
  std::visit(check, readers::parse_g2o(text).contents);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const std::string reader = std::getenv("FUZZ_READER") != nullptr ? std::getenv("FUZZ_READER") : "table";
  std::istringstream text(std::string(bytes, bytes + size));
  if (reader == "table") try_table(text, size);
  else if (reader == "spectrum") readers::parse_spectrum(text, {0, 100});
  else if (reader == "yearly") readers::parse_yearly(text);
  else if (reader == "nist") try_nist(text);
  else if (reader == "bal") try_bal(text);
  else if (reader == "g2o") try_g2o(text);
  else std::abort();
  return 0;
}
