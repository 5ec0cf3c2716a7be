// A fit with no start is judged against one that starts at the truth.

#include "models/truths.hpp"
#include "support/catch.hpp"

namespace guesses {

using namespace residua::models;
using truths::success_rate;

constexpr unsigned trials = 200;
constexpr double far = 1e6;  // spans between the data and the origin
constexpr double near = 20;  // for amplitudes that refer to the origin

TEST_CASE("The guess of a single shape leads to the true minimum", "[models]") {
  CHECK(success_rate(Line(), far, trials) >= 0.99);
  CHECK(success_rate(Polynomial<3>(), 10, trials) >= 0.99);
  CHECK(success_rate(Exponential(), near, trials) >= 0.99);
  CHECK(success_rate(PowerLaw(), 3, trials) >= 0.99);
  CHECK(success_rate(Gaussian(), far, trials) >= 0.99);
  CHECK(success_rate(Lorentzian(), far, trials) >= 0.99);
  CHECK(success_rate(PseudoVoigt(), far, trials) >= 0.99);
  CHECK(success_rate(Logistic(), far, trials) >= 0.99);
  CHECK(success_rate(DampedSinusoid(), near, trials) >= 0.99);
  CHECK(success_rate(Gaussian2d(), far, trials) >= 0.99);
}

TEST_CASE("The guess of a shape on a background leads to the true minimum", "[models]") {
  CHECK(success_rate(Gaussian() + Constant(), far, trials) >= 0.99);
  CHECK(success_rate(Gaussian() + Line(), 1e4, trials) >= 0.99);
  CHECK(success_rate(Exponential() + Constant(), near, trials) >= 0.99);
  CHECK(success_rate(Logistic() + Constant(), far, trials) >= 0.99);
  CHECK(success_rate(Gaussian2d() + Constant(), far, trials) >= 0.99);
}

TEST_CASE("The guess of several peaks, which may overlap, mostly leads to the true minimum", "[models]") {
  CHECK(success_rate(Gaussian() + Gaussian() + Constant(), far, 60) >= 0.95);
  CHECK(success_rate(Gaussian() + Gaussian() + Gaussian() + Constant(), far, 30) >= 0.85);
}

}  // namespace guesses
