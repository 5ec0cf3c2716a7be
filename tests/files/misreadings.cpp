// Tables whose cells pass for numbers that they are not, and the ordinary tables that resemble them.

#include <sstream>

#include "fit_file/table/columns.hpp"
#include "support/catch.hpp"

namespace misreading_tests {

using Values = std::vector<double>;
using Words = std::vector<std::string>;

struct Result {
  Values x, y;
  std::string refusal;  ///< the message and its advice
};

Result read(const std::string& text, readers::TableFormat format = {}, const char* x = "", const char* y = "",
            readers::Range range = {}) {
  std::istringstream stream(text);
  readers::Table table(stream, format);
  const auto rows = table.read(readers::ColumnChoice(table, {{"x", "x", x}, {"y", "y", y}}).found, range);
  if (!table.error.empty()) return {{}, {}, table.error + '\n' + table.remedy};
  return {rows.columns[0], rows.columns[1], ""};
}

void check_refusal(const Result& result, const Words& parts) {
  for (const std::string& part : parts) CHECK_THAT(result.refusal, ContainsSubstring(part));
}

/// One of the ways to save a table.
struct Style {
  char separator;
  bool has_header;

  /// The text of a table with these columns. A cell that holds the separator is put in quotes.
  [[nodiscard]] std::string table(const std::vector<Words>& columns) const {
    std::string text;
    const auto end_of = [&](std::size_t k) { return k + 1 < columns.size() ? separator : '\n'; };
    for (std::size_t k = 0; k < columns.size() && has_header; ++k) text += "name" + std::to_string(k + 1) + end_of(k);
    for (std::size_t row = 0; row < columns[0].size(); ++row) {
      for (std::size_t k = 0; k < columns.size(); ++k) {
        const std::string& cell = columns[k][row];
        text += (cell.empty() || cell.contains(separator) ? '"' + cell + '"' : cell) + end_of(k);
      }
    }
    return text;
  }

  /// How a message about the row with this number, from 1, starts.
  [[nodiscard]] std::string line(int row) const { return "line " + std::to_string(row + (has_header ? 1 : 0)) + ':'; }
};

constexpr Style styles[] = {{',', false},  {',', true},  {';', false}, {';', true},
                            {'\t', false}, {'\t', true}, {' ', false}, {' ', true}};

Words counter(std::size_t size) {
  Words result;
  for (std::size_t k = 1; k <= size; ++k) result.push_back(std::to_string(k));
  return result;
}

Values values_of(const Words& words) {
  Values result;
  for (const std::string& word : words) result.push_back(std::stod(word));
  return result;
}

TEST_CASE("Marks for thousands are refused until the user names them", "[files]") {
  const std::tuple<std::string, char, std::string> marks[] = {
      {".", '.', "point"}, {",", ',', "comma"},      {"'", '\'', "apostrophe"},
      {" ", ' ', "space"}, {"\u202F", ' ', "space"}, {"\u2019", '\'', "apostrophe"},
  };
  for (const Style& style : styles) {
    for (const auto& [mark, option, name] : marks) {
      const Words grouped{"801", "899", "1" + mark + "002", "1" + mark + "099", "1" + mark + "201"};
      const Values meant{801, 899, 1002, 1099, 1201};
      const std::string in_y = style.table({counter(5), grouped}), in_x = style.table({grouped, counter(5)});
      CAPTURE(in_y);
      for (const std::string& text : {in_x, in_y}) {
        CHECK_THAT(read(text).refusal, StartsWith(style.line(3)) && ContainsSubstring("'1" + mark + "002'") &&
                                           ContainsSubstring("--thousands " + name));
      }
      CHECK(read(in_y, {.thousands_mark = option}).y == meant);
      CHECK(read(in_x, {.thousands_mark = option}).x == meant);
    }
  }
  CHECK(read("1;-1.234.567,5\n2;0,5\n", {.thousands_mark = '.'}).y == Values{-1234567.5, 0.5});
  CHECK_THAT(read("1;1.002\n2;1.02\n", {.thousands_mark = '.'}).refusal, StartsWith("line 2: '1.02' does not have"));
  CHECK(read("t (s),v\n3,1 102\n4,1 199\n", {.thousands_mark = ' '}).y == Values{1102, 1199});
  CHECK(read("3,1 002\n4,1 199\n", {.thousands_mark = ' '}).y == Values{1002, 1199});
  CHECK(read("3,1 102\n4,1 199\n").y == Values{102, 199});
  CHECK(read("1 899\n2 1.002\n", {.decimal_mark = '.'}).y == Values{899, 1.002});
}

TEST_CASE("A point is in doubt only where its column speaks for thousands", "[files]") {
  for (const Words& column : std::vector<Words>{{"1.201", "1.099", "899"},
                                                {"-899", "-1.002", "-1.099"},
                                                {"9950", "10.100", "10.250"},
                                                {"12", "25", "1.200", "20"},
                                                {"5", "1.005", "2.005", "3.005"}}) {
    CHECK_THAT(read(Style{'\t', true}.table({counter(column.size()), column})).refusal, ContainsSubstring("thousands"));
  }
  for (const Words& column : std::vector<Words>{{"0.998", "1", "1.002"},
                                                {"999.5", "1002", "1.002"},
                                                {"1.002", "1.099", "1.201"},
                                                {"0", "1.002", "2.013"},
                                                {"1", "1.414", "1.732", "2", "2.236"},
                                                {"100", "36.788", "13.534", "4.979", "1.832"},
                                                {"5.123", "4.876", "5", "5.234"}}) {
    CHECK(read(Style{'\t', true}.table({counter(column.size()), column})).y == values_of(column));
  }
}

TEST_CASE("A number that its mark for thousands cuts in two is named", "[files]") {
  for (const char* text : {"x,y\n1,801\n2,899\n3,1,102\n", "x,y\n1,801\n3,1,102\n4,1,199\n",
                           "1,801\n3,1,102\n4,1,199\n", "x,y\n3,1,102\n4,1,199\n"}) {
    CHECK_THAT(read(text).refusal, ContainsSubstring("If '1,102' in line"));
  }
  CHECK_THAT(read("x y\n3 1 002\n4 1 099\n").refusal, ContainsSubstring("If '1 002' in line 2 is one number"));
}

TEST_CASE("A unit that changes down a column is refused", "[files]") {
  const Words numbers{"801", "899", "1.5", "1.6"};
  const std::pair<std::string, std::string> changes[] = {
      {"mV", "V"},  {"\u00B5A", "mA"},      {"ms", "min"},     {"g", "lb"},     {"mTorr", "Torr"},
      {"%", "ppm"}, {"\u00B0C", "\u00B0F"}, {"USD", "\u20AC"}, {"", "million"}, {"(kHz)", "(MHz)"},
  };
  for (const Style& style : styles) {
    for (const auto& [from, to] : changes) {
      const Words units{from, from, to, to};
      const std::string text = style.table({counter(4), numbers, units});
      CAPTURE(text);
      const Words parts{style.line(3), "'1.5', and its unit changes", "to '" + to + "'", "--no-units"};
      check_refusal(read(text), parts);
      check_refusal(read(text, {}, "1", "2"), parts);
      check_refusal(read(style.table({numbers, units, counter(4)})), parts);
      CHECK(read(text, {.checks_units = false}).y == values_of(numbers));
      CHECK(read(text, {}, "", "", {1, 2}).y == Values{801, 899});
    }
  }
  for (const char* text :
       {"1 s 899 mV\n2 s 1.002 V\n", "t,v,unit\n1,20,C\n2,70,F\n", "t,v,dv,Unit\n1,801,1,mV\n2,1.5,1,V\n",
        "1 s, 801 mV,\n2 s, 1.5 V,\n", "$ 801 1\n\u00A3 700 2\n"}) {
    CHECK_THAT(read(text).refusal, ContainsSubstring("its unit changes"));
  }
}

TEST_CASE("Labels, and a unit that stays the same, are passed over", "[files]") {
  const Words x{"1", "2", "3", "4"}, y{"801", "899", "1002", "1099"};
  for (const Style& style : styles) {
    for (const Words& labels : std::vector<Words>{{"mV", "mV", "mV", "mV"},
                                                  {"A", "B", "C", "F"},
                                                  {"M", "F", "F", "M"},
                                                  {"S1", "M1", "G1", "T1"},
                                                  {"run-1", "run-2", "A1-2", "A1-3"},
                                                  {"MA", "GA", "TX", "NY"},
                                                  {"\u6837\u54C11", "\u6837\u54C12", "b", "c"},
                                                  {"control", "treated", "control", "treated"}}) {
      for (const auto& columns : std::vector<std::vector<Words>>{{labels, x, y}, {x, labels, y}, {x, y, labels}}) {
        const std::string text = style.table(columns);
        CAPTURE(text);
        const Result result = read(text);
        CHECK(result.x == values_of(x));
        CHECK(result.y == values_of(y));
      }
    }
  }
  for (const char* text : {
           ",t,v\n0,1,801\n1,2,899\n",
           "Unnamed: 0,t,v\n0,1,801\n1,2,899\n",
           "\"\",\"t\",\"v\"\n\"1\",1,801\n\"2\",2,899\n",
           "\"t\" \"v\"\n\"1\" 1 801\n\"2\" 2 899\n",
           "t,,v\n1,,801\n2,,899\n",
           "month,t,v\nJan,1,801\nFeb,2,899\n",
           "t,v,grade\n1,801,C\n2,899,F\n",
           "1 Jan 801\n2 Jan 899\n",
           "1,801,$5\n2,899,$6\n",
       }) {
    CAPTURE(text);
    CHECK(read(text).x == Values{1, 2});
    CHECK(read(text).y == Values{801, 899});
  }
  CHECK(read("id,t,v\nA,1,5\nB,2,6\n2C,3,7\nD,4,8\n").x == Values{1, 2, 3, 4});
  CHECK(read("t,m,u,v\n1,900,g,5\n2,1.1,kg,6\n", {}, "t", "v").y == Values{5, 6});
}

TEST_CASE("The next column is not taken for one that was meant for numbers", "[files]") {
  const Words a{"1", "2", "3"}, b{"47", "12", "80"};
  for (const Style& style : styles) {
    for (const std::string cell : {"$801", "-$801", "\u20AC801", "US$801", "CHF 801", "801\u20AC", "80%", "(801)",
                                   "\u2248801", "Jan-07", "Mon 7 Jan", "31/01", "12:30", "", "n/a", "error"}) {
      const Words odd(3, cell);
      if (cell == "n/a" || cell == "error" || cell.empty()) {
        CHECK_THAT(read(style.table({a, odd, b})).refusal,
                   StartsWith(style.line(1) + " column 2") && ContainsSubstring("which would be y, has no value"));
        CHECK_THAT(read(style.table({odd, a, b})).refusal, ContainsSubstring("which would be x, has no value"));
      } else {
        const Words parts{style.line(1), "holds '" + cell + "', which is", "--x and --y"};
        check_refusal(read(style.table({a, odd, b})), parts);
        check_refusal(read(style.table({a, odd, b}), {}, "1"), parts);
        check_refusal(read(style.table({odd, a, b})), parts);
      }
      CHECK(read(style.table({a, odd, b}), {}, "1", "3").y == values_of(b));
    }
  }
  CHECK_THAT(read("t,v,w\n1,<5,47\n2,high,12\n3,high,80\n").refusal, StartsWith("line 2: column 2 (v) holds '<5'"));
  CHECK_THAT(read("t,v\n1,high\n2,low\n").refusal, ContainsSubstring("column 2 (v) holds words such as 'high'"));
  CHECK_THAT(read("1 s,801 mV\n2 s,1.5 V\n").refusal, StartsWith("line 1: column 1 holds '1 s', which is not"));
  CHECK(read("t,,v\n1,801,47\n2,899,12\n").y == Values{801, 899});
}

TEST_CASE("A row of totals is not fitted", "[files]") {
  const std::string text = "name,t,v\nab,1,801\ncd,2,899\nTotal,3,1700\n";
  check_refusal(read(text), {"line 4: the row 'Total' seems to sum up the others", "--lines"});
  CHECK(read(text, {.last_line = 3}).y == Values{801, 899});
  check_refusal(read("name,t,v\nab,1,801\ncd,2,899\nGrand Total,3,1700\n"), {"line 4: the row 'Grand Total'"});
  check_refusal(read("name,t,v\nab,1,801\ncd,2,899\nMean,1.5,850\nSD,0.7,69\n"), {"line 5: the row 'SD'"});
  CHECK(read("kind,t,v\ntotal,1,801\ntotal,2,899\n").y == Values{801, 899});
}

TEST_CASE("Dates and times that pass for numbers are refused", "[files]") {
  for (const Words& dates : std::vector<Words>{
           {"29.01", "30.01", "31.01", "01.02", "02.02"},
           {"29.1", "30.1", "31.1", "1.2", "2.2"},
           {"28.2", "29.2", "1.3", "2.3"},
           {"15.11", "28.11", "10.12", "20.01"},
           {"01.01", "01.02", "01.03"},
           {"1.30", "1.31", "2.01", "2.02"},
           {"2024.01", "2024.02", "2024.03"},
           {"2023.11", "2023.12", "2024.1", "2024.2"},
           {"11.2023", "12.2023", "1.2024"},
           {"23.11", "23.12", "24.01", "24.02"},
           {"202311", "202312", "202401"},
           {"20240105", "20240131", "20240217"},
           {"31012024", "1022024"},
           {"240105", "240131", "240217"},
           {"202401311230", "202401311300"},
           {"12.15", "12.30", "12.45", "13.00"},
           {"9.30", "9.45", "10.00", "10.15"},
           {"0915", "1040", "1305"},
           {"2330", "2345", "0000", "0015"},
           {"125940", "125950", "130000", "130010"},
       }) {
    for (const Style& style : styles) {
      const std::string text = style.table({dates, counter(dates.size())});
      CAPTURE(text);
      const Words parts{style.line(1), "holds '" + dates[0] + "'", "a date or a time of day", "--no-dates"};
      check_refusal(read(text), parts);
      check_refusal(read(style.table({counter(dates.size()), dates}), {}, "2", "1"), parts);
      CHECK(read(text, {.checks_dates = false}).x == values_of(dates));
    }
  }
  for (const char* text : {"Datum;Wert\n29.01;1,5\n30.01;2,5\n", "n,Start date\n1,20240131\n2,20240201\n",
                           "Jan 31 801\nFeb 01 899\n", "date\tv\n31 Jan\t801\n1 Feb\t899\n", "12 AM 801\n1 PM 899\n",
                           "month,day,v\nJan,31,801\nFeb,1,899\n", "Jan 07,801,47\nJan 08,899,12\n"}) {
    CHECK_THAT(read(text).refusal, ContainsSubstring("a date or a time of day"));
  }
}

TEST_CASE("Numbers that only resemble dates are read", "[files]") {
  for (const Words& numbers : std::vector<Words>{
           {"1.01", "1.02", "1.03", "1.04", "1.05"},
           {"1.01", "1.02", "1.04", "1.08"},
           {"1.01", "1.05", "1.09", "1.01", "1.05", "1.09"},
           {"29.01", "30.01", "31.01"},
           {"29.01", "30.01", "31.01", "32.01"},
           {"1.02", "2.01", "3.05", "4.03"},
           {"1.1", "2.1", "3.1", "1.2", "2.2", "3.2"},
           {"0.10", "0.20", "0.30", "0.40", "0.50", "1.00"},
           {"00.00", "00.50", "01.00", "01.50"},
           {"1.2000", "1.2010", "1.2020"},
           {"300", "310", "320", "330", "340", "350", "400"},
           {"1000", "1050", "1100", "1150"},
           {"1990", "2000", "2010", "2020"},
           {"2020.04", "2020.12", "2020.21"},
           {"2020.1", "2020.2", "2020.3"},
           {"0001", "0002", "0005"},
           {"100000", "110000", "120000"},
           {"20000000", "20100000", "20200000"},
           {"1706659200", "1706745600", "1706832000"},
       }) {
    for (const Style& style : styles) {
      const std::string text = style.table({numbers, counter(numbers.size())});
      CAPTURE(text);
      CHECK(read(text).x == values_of(numbers));
    }
  }
  CHECK(read("1,2000.05\n2,2000.11\n").y == Values{2000.05, 2000.11});
}

}  // namespace misreading_tests
