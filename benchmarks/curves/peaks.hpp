#pragma once

#include <math.h>

#include <array>
#include <string>
#include <tuple>

/// Spectra whose number of peaks is known only at run time. A shape's `at` is what a user writes for Residua. Its
/// `by_hand` is for the peers: it also gives `fall`, which is -(d shape / dz) / z.
namespace bench {

struct GaussianShape {
  static constexpr const char* name = "gaussians";

  static auto at(auto height, auto z) { return height * exp(-0.5 * z * z); }

  /// Spares the peers the call where its result would underflow.
  static double by_hand(double z, double& fall) {
    fall = z * z < 1400 ? exp(-0.5 * z * z) : 0;
    return fall;
  }
};

struct LorentzianShape {
  static constexpr const char* name = "lorentzians";

  static auto at(auto height, auto z) { return height / (1 + z * z); }

  static double by_hand(double z, double& fall) {
    const double shape = 1 / (1 + z * z);
    fall = 2 * shape * shape;
    return shape;
  }
};

using Shapes = std::tuple<GaussianShape, LorentzianShape>;

/// A straight baseline, then the height, centre and width of each peak.
template <class Shape>
struct Spectrum {
  auto operator()(auto x, const auto& p) const {
    auto sum = p[0] + p[1] * x;
    for (int k = 2; k < std::ssize(p); k += 3) sum += Shape::at(p[k], (x - p[k + 1]) / p[k + 2]);
    return sum;
  }
};

/// The numbers of parameters for 6, 16 and 32 peaks.
inline constexpr std::array spectrum_sizes{20, 50, 98};

template <class Shape>
std::string spectrum_name(int size) {
  return std::string(Shape::name) + "_" + std::to_string(size);
}

}  // namespace bench
