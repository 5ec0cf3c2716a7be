#pragma once

// Units and currencies: in a cell with its number, as in $801, or in a column of their own, as in 801 mV.

#include <algorithm>
#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include "fit_file/table/cells.hpp"

namespace readers {

namespace internal {

inline constexpr std::string_view currency_names =
    "usd eur gbp jpy chf cny rmb inr cad aud nzd sek nok dkk pln czk huf brl mxn zar krw rub sgd hkd kr rs rp fr sfr "
    "z\xC5\x82 dollar dollars euro euros cent cents ct";

/// Units of one quantity that differ by more than a prefix, in lower case.
inline constexpr std::string_view units_by_quantity[] = {
    "s sec second seconds min mins minute minutes h hr hrs hour hours d day days week weeks month months yr year years",
    "m in inch ft yd mi mile miles \xC3\x85 \xE2\x84\xAB",  // the last two are the angstrom
    "g t lb lbs oz",
    "l gal cc",
    "k c f \xC2\xB0\x63 \xC2\xB0\x66 degc degf celsius fahrenheit kelvin",  // with and without a degree sign
    "pa bar atm torr psi mmhg",
    "j ev cal wh",
    "rad deg \xC2\xB0",
    "hz rpm",
    "m/s km/h mph kn",
};

/// Words that scale a number, so that they also differ from an empty cell.
inline constexpr std::string_view multipliers =
    "k m thousand thousands million millions billion billions mio mrd bn % percent \xE2\x80\xB0 ppm ppb";

/// A unit with its SI prefix, from femto to tera, taken off. It is unchanged if it has none.
inline std::string_view without_prefix(std::string_view unit) {
  for (const std::string_view prefix :
       {"f", "p", "n", "u", "\xC2\xB5", "\xCE\xBC", "m", "c", "d", "h", "k", "K", "M", "G", "T"}) {
    if (unit.size() > prefix.size() && unit.starts_with(prefix) && !is_digit(unit[prefix.size()])) {
      return unit.substr(prefix.size());
    }
  }
  return unit;
}

}  // namespace internal

/// Whether a text is the sign, code or name of a currency, with no amount.
inline bool is_currency(std::string_view text) {
  if (text.find_first_of(digits) != nowhere) return false;
  // These are the dollar, cent, pound, yen, wide yen and baht.
  for (const std::string_view sign : {"$", "\xC2\xA2", "\xC2\xA3", "\xC2\xA5", "\xEF\xBF\xA5", "\xE0\xB8\xBF"}) {
    if (text.find(sign) != nowhere) return true;
  }
  // The euro and most other signs lie from U+20A0 to U+20BF.
  const std::size_t block = text.find("\xE2\x82");
  if (block != nowhere && text.substr(block + 2) >= "\xA0") return true;
  return is_one_of(text.substr(0, text.find('.')), internal::currency_names);
}

/// Whether a cell is a number with a sign or a currency in front, such as $801, USD 801, %5 or (801). A label such as
/// S1, run 1 or #1 is not.
inline bool is_amount(std::string_view cell) {
  const std::size_t first_digit = cell.find_first_of(digits);
  if (first_digit == nowhere || first_digit == 0) return false;
  const std::string_view front = without_punctuation(cell.substr(0, first_digit), " \t+-.,%()[]<>=~'\"*");
  // The typeset signs are plus-minus, almost equal, at most, at least, the en dash and per mille.
  constexpr std::string_view qualifiers =
      "ca approx about \xC2\xB1 \xE2\x89\x88 \xE2\x89\xA4 \xE2\x89\xA5 \xE2\x80\x93 \xE2\x80\xB0";
  return front.empty() || is_currency(front) || is_one_of(front, qualifiers);
}

/// Whether two different words are units of the same quantity, as mV and V or min and h are.
inline bool are_units_of_one_quantity(std::string_view a, std::string_view b) {
  using namespace internal;
  if (a.empty() || b.empty()) return is_one_of(a, multipliers) || is_one_of(b, multipliers);
  const std::string_view base_a = without_prefix(a), base_b = without_prefix(b);
  if (base_a == b || a == base_b || base_a == base_b) return true;
  if ((is_currency(a) && is_currency(b)) || (is_one_of(a, multipliers) && is_one_of(b, multipliers))) return true;
  return std::any_of(std::begin(units_by_quantity), std::end(units_by_quantity), [&](std::string_view units) {
    return (is_one_of(a, units) || is_one_of(base_a, units)) && (is_one_of(b, units) || is_one_of(base_b, units));
  });
}

/// Two rows whose units differ.
struct UnitChange {
  std::size_t from = 0;
  std::size_t to = 0;
};

/// Where a column of words changes from one unit to another. It counts as units, and not as labels, if most of its
/// different words share a quantity with another. Single letters such as C and F are as often labels, so a pair of them
/// counts only if `letters_are_units`.
inline std::optional<UnitChange> find_unit_change(const Cells& column, bool letters_are_units) {
  // No quantity is given in more units than this. The limit keeps the time linear for a column of labels.
  constexpr std::size_t most_units = 16;
  Cells words;                          // each different word once
  std::vector<std::size_t> first_rows;  // and the row in which it first appears
  for (std::size_t row = 0; row < column.size(); ++row) {
    const std::string_view word = is_missing(column[row]) ? "" : without_punctuation(column[row]);
    if (std::ranges::contains(words, word)) continue;
    if (words.size() == most_units) return std::nullopt;
    words.push_back(word);
    first_rows.push_back(row);
  }
  std::optional<UnitChange> change;
  std::size_t with_partner = 0;
  for (std::size_t k = 0; k < words.size(); ++k) {
    const auto partner = std::find_if(words.begin(), words.end(), [&](std::string_view other) {
      const bool are_letters = words[k].size() <= 1 && other.size() <= 1;
      return other != words[k] && (letters_are_units || !are_letters) && are_units_of_one_quantity(words[k], other);
    });
    if (partner == words.end()) continue;
    ++with_partner;
    if (!change) change = UnitChange{first_rows[k], first_rows[static_cast<std::size_t>(partner - words.begin())]};
  }
  return 2 * with_partner > words.size() ? change : std::nullopt;
}

}  // namespace readers
