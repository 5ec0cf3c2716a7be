// The table reader, on files as people save them.

#include <random>
#include <sstream>

#include "fit_file/table/columns.hpp"
#include "support/catch.hpp"

namespace table_tests {

using Columns = std::vector<std::vector<double>>;

readers::Reading<Columns> read(const std::string& text, readers::TableFormat format = {}, const char* x = "",
                               const char* y = "") {
  std::istringstream stream(text);
  readers::Table table(stream, format);
  const auto rows = table.read(readers::ColumnChoice(table, {{"x", "x", x}, {"y", "y", y}}).found);
  return {rows.columns, table.error};
}

void check_read(const readers::Reading<Columns>& reading, const Columns& expected) {
  CHECK(reading.error.empty());
  CHECK(reading.contents == expected);
}

TEST_CASE("A table reads the same however it was saved", "[files]") {
  for (const char* text : {
           "1,2.5\n2,-3\n30,0.4\n",
           "\uFEFFx,y\r\n1,2.5\r\n\r\n2,-3\r\n,\r\n30,0.4",
           "x;y\r1;2,5\r2;-3\r30;0,4\r",
           "sep=;\nx;y;\n1;2.5;\n2;-3;\n30;.4;\n;;\n",
           "1\t2,5\n2\t-3\n30\t0,4\n",
           "  1   2,5\n  2  -3\n 30   0,4\n",
           "1\t2.5\n2    -3\n30 \t 0.4\n",
           "1, 2.5\n2 ,-3\n30,\t0.4\n",
           "\"x\",\"y\"\n\"1\",\"2,5\"\n\"2\",\"-3\"\n\"30\",\"0,4\"\n",
           "+1. 25e-1\n2.0D+00 \u22123\n3E1 4d-1\n",
           "# 7 8\n% 9 9\n1 2.5 # first\n// 1 1\n2 -3\n#4 4\n30 0.4\n",
           "1,2.5 # first, and best\n2,-3\n30,0.4\n",
           "Cooling curve, run 3\ntime,heat\n1,2.5\n2,-3\n30,0.4\n",
           "Run 5 of 7\n2024 results\ntime (s)  heat (J)\n-------  -------\n1 2.5\n2 -3\n30 0.4\n",
           "Cooling curve\n1,2.5\n2,-3\n30,0.4\n",
           "Gain,5\nBias,6\nRate,7\nSpan,8\nDate,2024-01-01\ntime,heat\n1,2.5\n2,-3\n30,0.4\n",
           "time,heat\n(s),[J]\n1,2.5\n2,-3\n30,0.4\n",
           "1/T,ln k\n1,2.5\n2,-3\n30,0.4\n",
           "2theta,counts\n1,2.5\n2,-3\n30,0.4\n",
           "\"time\n(s)\",heat,note\n1,2.5,\"a, \"\"b\"\"\nc\"\n2,-3\n30,0.4,d; e\n",
           "x,y,note\n1,2.5,\"\n2,-3,\"\n30,0.4,5\" disk\n",
           ",time,heat\n0,1,2.5\n1,2,-3\n2,30,0.4\n",
           "A,1,2.5\nB,2,-3\nC,30,0.4\n",
           "Y (V),n,X (s)\n2.5,7,1\n-3,7,2\n0.4,7,30\n",
           "# y values\n1 2.5\n2 -3\n30 0.4\n",
           "# y x\n2.5 1\n-3 2\n0.4 30\n",
       }) {
    CAPTURE(text);
    check_read(read(text), {{1, 2, 30}, {2.5, -3, 0.4}});
  }
}

TEST_CASE("A bad cell in any row is refused with its line and text", "[files]") {
  for (const char* separator : {",", ";", "\t", " "}) {
    for (const std::string bad :
         {"abc", "", "NaN", "-inf", "#N/A", "#DIV/0!", "1.2.3", "4x", "1e999", "1.#INF", "(3)"}) {
      // Its row and column, and whether the table has a header.
      for (int place = 0; place < 16; ++place) {
        const int row = place / 4, has_header = place % 2;
        const std::string line = place / 2 % 2 == 0 ? bad + separator + "7" : "7" + (separator + bad);
        std::string text = has_header == 1 ? std::string("time") + separator + "heat\n" : "";
        for (int k = 0; k < 4; ++k) text += (k == row ? line : std::string("1") + separator + "2.5") + '\n';
        CAPTURE(text);
        const std::string error = read(text).error;
        CHECK(error.starts_with("line " + std::to_string(row + has_header + 1) + ':'));
        CHECK(error.ends_with(readers::in_quotes(line)));
      }
    }
  }
}

TEST_CASE("An ambiguous or damaged table is refused", "[files]") {
  using namespace std::string_literals;
  const std::pair<std::string, const char*> cases[] = {
      {"x;y\n1;987\n2;1,234\n", "line 3: the mark in '1,234' may be for decimals or for thousands"},
      {"1;987\n2;1.234\n", "line 2: the mark in '1.234'"},
      {"1,\"1,234\"\n2,5.5\n", "line 1: '1,234' does not have the table's decimal mark"},
      {"1;2,5\n2;3.5\n", "line 2: '3.5' does not have"},
      {"1;2,5\n2;1.234,5\n", "line 2: column 2 holds '1.234,5'"},
      {"x,y\n1,5,2,5\n2,5,3,5\n", "line 2: expected 2 cells, but found 4"},
      {"x,y,note\n1,2,\n2,1,234.5,\n3,4,\n", "line 3: expected 3 cells"},
      {"x y z\n1 2 3\n2 3\n3 4 5\n", "line 3: expected 3 cells"},
      {"1 2 3\n2 3 4\n", "line 1: there are more columns than are needed"},
      {"time,heat\nabc,def\n1,2\n2,3\n", "line 2: column 1 (time) holds 'abc'"},
      {"time,heat\nn/a,n/a\n1,2\n2,3\n", "line 2: column 1 (time) has no value"},
      {"time heat\noops\n1 2\n2 3\n", "line 2: expected 2 cells"},
      {"x,y\n1,2\n2,3\nTotal,5\n", "line 4: column 1 (x) holds 'Total'"},
      {"<0.5,<0.5\n1,2\n2,3\n", "line 1: column 1 holds '<0.5'"},
      {"x,y\n1,2\nx,y\n2,3\n", "line 3:"},
      {"x,y\n1,2\n#####,3\n3,4\n", "line 3:"},
      {"x,y\n1,\"2\n2,3\"\n3,4\n4,5\n", "line 2:"},
      {"day,a,b\n2024-01-01,1,2\n2024-01-02,2,3\n", "line 2: column 1 (day) holds '2024-01-01'"},
      {"x,X,y\n1,2,3\n", "several columns might be x"},
      {"1\n2\n", "line 1: there is no column of numbers for y"},
      {"x,y\n", "line 1: there is no row of numbers"},
      {"", "there is no row of numbers"},
      {"\xFF\xFEx\0,\0y\0"s, "line 1: this is not plain text"},
  };
  for (const auto& [text, error] : cases) {
    CAPTURE(text);
    CHECK_THAT(read(text).error, StartsWith(error));
  }
}

TEST_CASE("Another number, or the user, settles what is ambiguous", "[files]") {
  check_read(read("1;1,234\n2;0,617\n"), {{1, 2}, {1.234, 0.617}});
  check_read(read("1;1,234\n", {.decimal_mark = ','}), {{1}, {1.234}});
  check_read(read("1\t\t2\n3\t4\n", {.separator = ' '}), {{1, 3}, {2, 4}});
  check_read(read("9 9\n1 2\nTotal 2\n", {.first_line = 2, .last_line = 2}), {{1}, {2}});
  check_read(read("1,\n2,3\nNaN,4\n", {.skips_missing = true}), {{2}, {3}});
  CHECK_FALSE(read("1,2\n2,abc\n", {.skips_missing = true}));
  check_read(read("1 2 3\n", {}, "3", "1"), {{3}, {1}});
  check_read(read("n,Time (s),t,T\n1,2,3,4\n", {}, "TIME", "T"), {{2}, {4}});
  check_read(read("n,time,heat\n1,2,3\n", {}, "time"), {{2}, {3}});
  CHECK(read("a,b\n1,2\n", {}, "3").error == "no column is '3'. There is column 1 (a), column 2 (b)");
  CHECK_THAT(read("a,b\n1,2\n", {}, "a", "1").error, ContainsSubstring("chosen twice"));
}

TEST_CASE("Any numbers come back exactly from a long table", "[files]") {
  std::mt19937_64 random(1);
  for (const char separator : {',', ';', '\t', ' '}) {
    Columns values(2);
    std::ostringstream text;
    text.precision(17);
    for (std::size_t k = 0; k < 6000; ++k) {
      const double value = std::ldexp(static_cast<double>(random()) - 9e18, static_cast<int>(random() % 200) - 160);
      text << values[k % 2].emplace_back(value) << (k % 2 == 0 ? separator : '\n');
    }
    std::string saved = text.str();
    if (separator == ';') std::replace(saved.begin(), saved.end(), '.', ',');
    CHECK(read(saved).contents == values);
  }
}

TEST_CASE("A message shows a short, harmless part of its line", "[files]") {
  CHECK(read("1,2\n3,4\n5," + std::string(100000, 'z')).error.size() < 300);
  CHECK(readers::printable("\u00B5s \x1B[2J \xB5 \xC0\x80 \xED\xA0\x80 \xE2\x88") == "\u00B5s ?[2J ? ?? ??? ??");
}

}  // namespace table_tests
