// The pictures, drawn as SVG so that their text can be read back.

#include <sstream>

#include "files/scratch.hpp"
#include "fit_file/plots/fit.hpp"
#include "support/catch.hpp"

namespace picture_tests {

plots::Outcome draw(const std::vector<double>& y, const std::string& text, const std::string& path) {
  const std::vector<double> x{1, 2, 3};
  std::ostringstream log;
  return plots::draw(plots::curve_figure({x, y, {}, text, text, text}, {x, x, x, x}, x), path, log);
}

TEST_CASE("Text stays text, in a picture and in its file's name", "[files]") {
  if (!files::has_gnuplot()) return;
  const files::Scratch scratch;
  const std::pair<std::string, const char*> cases[] = {
      {"`touch a` @b c_1^2 {/Bold d} \\n %s #1 \u00B5", "`touch a` @b c_1^2 {/Bold d} \\n %s #1 \u00B5"},
      {"\"1; system 'touch a'; '\"", "\"1; system 'touch a'; '\""},
      {"a\nEND\n!touch a\r\xB5", "a?END?!touch a??"},
      {"<b> & &#x; $(touch a)", "&lt;b> &amp; &amp; #x; $(touch a)"},
  };
  for (const auto& [text, shown] : cases) {
    CAPTURE(text);
    REQUIRE(draw({1, 3, 2}, text, "picture.svg") == plots::Outcome::drawn);
    CHECK_THAT(files::contents_of("picture.svg"), ContainsSubstring(shown));
  }
  for (const char* path : {"|touch a #.svg", "<touch a #.svg", "'`touch a`\"\n@b.svg"}) {
    CHECK(draw({1, 3, 2}, "title", path) == plots::Outcome::drawn);
    CHECK_THAT(files::contents_of(path), StartsWith("<?xml"));
  }
  CHECK(scratch.file_count() == 4);
}

TEST_CASE("A perfect fit is drawn, and a failure leaves the file as it was", "[files]") {
  if (!files::has_gnuplot()) return;
  const files::Scratch scratch;
  CHECK(draw({1, 2, 3}, "", "a.png") == plots::Outcome::drawn);
  CHECK(draw({1, 2, 3}, "", "no folder/a.svg") == plots::Outcome::not_written);
  std::ofstream("a.svg") << "mine";
  std::ostringstream log;
  CHECK(plots::draw({"exit status 1\n"}, "a.svg", log) == plots::Outcome::gnuplot_failed);
  CHECK(files::contents_of("a.svg") == "mine");
}

TEST_CASE("Long data are thinned, but not of an outlier", "[files]") {
  std::vector<double> x, y;
  for (int i = 0; i < 100000; ++i) {
    x.push_back(i);
    y.push_back(i == 54321 ? 10 : std::sin(i));
  }
  const auto kept = plots::visible(x, y);
  CHECK(kept.size() < 20000);
  CHECK(std::count(kept.begin(), kept.end(), 54321U) == 1);
}

}  // namespace picture_tests
