// Numbers from text. The expected values are the compiler's own readings of the same digits.

#include <cmath>
#include <limits>

#include "fit_file/table/decimal.hpp"
#include "support/catch.hpp"

namespace number_tests {

TEST_CASE("A decimal number is read as the nearest double", "[files]") {
  const std::pair<const char*, double> cases[] = {
      {"0.1", 0.1},
      {"-12.5e3", -12500},
      {"+.5E+1", 5},
      {"7.", 7},
      {"0e999", 0},
      {"1e23", 1e23},
      {"9007199254740993", 0x1p53},  // halfway between two doubles, so it rounds to the even one
      {"9007199254740993.0000000000000000000001", 0x1p53 + 2},
      {"1.7976931348623157e308", std::numeric_limits<double>::max()},
      {"2.2250738585072014e-308", std::numeric_limits<double>::min()},
      {"4.9e-324", std::numeric_limits<double>::denorm_min()},
  };
  for (const auto& [text, value] : cases) {
    CAPTURE(text);
    CHECK(readers::parse_decimal(text).value_or(NAN) == value);
  }
  CHECK(std::signbit(readers::parse_decimal("-0.0").value_or(1)));
}

TEST_CASE("Nothing but a finite decimal number is read", "[files]") {
  for (const char* text :
       {"",    ".",  "-",  "+-1",  "e5",  "1e",  "1e+",   "1e+-1",  "1e2.5",         "1.2.3",
        "1,5", " 1", "1 ", "0x10", "inf", "nan", "1e309", "1e-400", "1e99999999999", "0.1e-2147483648"}) {
    CAPTURE(text);
    CHECK_FALSE(readers::parse_decimal(text).has_value());
  }
}

}  // namespace number_tests
