#pragma once

#include <math.h>

#include <array>
#include <numbers>
#include <tuple>

/// The benchmark's models. `operator()` is the model as a user writes it for Residua. `by_hand` is what an expert
/// writes for a peer: it returns the value and puts the derivatives in `d`, with every subexpression shared and
/// every division by a parameter in a form that the compiler lifts out of the loop over points.
namespace bench {

struct Saturation {
  static constexpr const char* name = "saturation";
  static constexpr std::array truth{90.0, 2.0};
  static constexpr std::array range{0.1, 20.0};

  auto operator()(auto x, const auto& p) const { return p[0] * x / (p[1] + x); }

  static double by_hand(double x, const double* p, double* d) {
    const double inverse = 1 / (p[1] + x);
    d[0] = x * inverse;
    const double value = p[0] * d[0];
    d[1] = -value * inverse;
    return value;
  }
};

struct Decay {
  static constexpr const char* name = "decay";
  static constexpr std::array truth{100.0, 0.7, 10.0};
  static constexpr std::array range{0.0, 8.0};

  auto operator()(auto x, const auto& p) const { return p[0] * exp(-p[1] * x) + p[2]; }

  static double by_hand(double x, const double* p, double* d) {
    d[0] = exp(-p[1] * x);
    const double decay = p[0] * d[0];
    d[1] = -x * decay;
    d[2] = 1;
    return decay + p[2];
  }
};

struct ExpQuadratic {
  static constexpr const char* name = "exp_quadratic";
  static constexpr std::array truth{1.0, 2.0, 1.0};
  static constexpr std::array range{0.0, 1.0};

  auto operator()(auto x, const auto& p) const { return exp(p[0] * x * x + p[1] * x + p[2]); }

  static double by_hand(double x, const double* p, double* d) {
    d[2] = exp((p[0] * x + p[1]) * x + p[2]);
    d[1] = x * d[2];
    d[0] = x * d[1];
    return d[2];
  }
};

struct Logarithm {
  static constexpr const char* name = "logarithm";
  static constexpr std::array truth{2.0, 0.8, 1.5};
  static constexpr std::array range{0.0, 12.0};

  auto operator()(auto x, const auto& p) const { return p[0] * log(x + p[1]) + p[2]; }

  static double by_hand(double x, const double* p, double* d) {
    d[0] = log(x + p[1]);
    d[1] = p[0] / (x + p[1]);
    d[2] = 1;
    return p[0] * d[0] + p[2];
  }
};

struct PowerLaw {
  static constexpr const char* name = "power_law";
  static constexpr std::array truth{3.0, 0.6, 2.0};
  static constexpr std::array range{0.1, 20.0};

  auto operator()(auto x, const auto& p) const { return p[0] * pow(x, p[1]) + p[2]; }

  static double by_hand(double x, const double* p, double* d) {
    const double logarithm = log(x);
    d[0] = exp(p[1] * logarithm);
    const double power = p[0] * d[0];
    d[1] = power * logarithm;
    d[2] = 1;
    return power + p[2];
  }
};

struct Edge {
  static constexpr const char* name = "erf_edge";
  static constexpr std::array truth{4.0, 1.0, 1.2, 5.0};
  static constexpr std::array range{-4.0, 6.0};

  auto operator()(auto x, const auto& p) const { return p[0] * erf((x - p[1]) / p[2]) + p[3]; }

  static double by_hand(double x, const double* p, double* d) {
    const double inverse = 1 / p[2];
    const double z = (x - p[1]) * inverse;
    d[0] = erf(z);
    d[1] = -2 * std::numbers::inv_sqrtpi * p[0] * inverse * exp(-z * z);
    d[2] = d[1] * z;
    d[3] = 1;
    return p[0] * d[0] + p[3];
  }
};

/// A Gaussian with a different width on each side.
struct SplitPeak {
  static constexpr const char* name = "branch";
  static constexpr std::array truth{50.0, 1.0, 0.8, 1.6};
  static constexpr std::array range{-2.0, 6.0};

  auto operator()(auto x, const auto& p) const {
    auto z = x - p[1];
    if (x < p[1]) {
      z /= p[2];
    } else {
      z /= p[3];
    }
    return p[0] * exp(-0.5 * z * z);
  }

  static double by_hand(double x, const double* p, double* d) {
    const bool left = x < p[1];
    const double left_inverse = 1 / p[2];
    const double right_inverse = 1 / p[3];
    const double inverse = left ? left_inverse : right_inverse;
    const double z = (x - p[1]) * inverse;
    d[0] = exp(-0.5 * z * z);
    const double value = p[0] * d[0];
    d[1] = value * z * inverse;
    d[2] = left ? d[1] * z : 0;
    d[3] = left ? 0 : d[1] * z;
    return value;
  }
};

struct DampedSine {
  static constexpr const char* name = "damped_sine";
  static constexpr std::array truth{20.0, 0.5, 2.0, 0.7, 30.0};
  static constexpr std::array range{0.0, 6.0};

  auto operator()(auto x, const auto& p) const { return p[0] * exp(-p[1] * x) * sin(p[2] * x + p[3]) + p[4]; }

  static double by_hand(double x, const double* p, double* d) {
    const double envelope = exp(-p[1] * x);
    const double phase = p[2] * x + p[3];
    d[0] = envelope * sin(phase);
    d[3] = p[0] * envelope * cos(phase);
    const double wave = p[0] * d[0];
    d[1] = -x * wave;
    d[2] = x * d[3];
    d[4] = 1;
    return wave + p[4];
  }
};

struct Rational {
  static constexpr const char* name = "rational";
  static constexpr std::array truth{20.0, 8.0, 12.0, -0.8, 0.6};
  static constexpr std::array range{-4.0, 6.0};

  auto operator()(auto x, const auto& p) const {
    return (p[0] + p[1] * x + p[2] * x * x) / (1 + p[3] * x + p[4] * x * x);
  }

  static double by_hand(double x, const double* p, double* d) {
    d[0] = 1 / (1 + x * (p[3] + x * p[4]));
    d[1] = x * d[0];
    d[2] = x * d[1];
    const double value = (p[0] + x * (p[1] + x * p[2])) * d[0];
    d[3] = -value * d[1];
    d[4] = -value * d[2];
    return value;
  }
};

template <class T>
T gaussian(T x, T height, T centre, T width) {
  const T z = (x - centre) / width;
  return height * exp(-0.5 * z * z);
}

inline double gaussian_by_hand(double x, const double* p, double* d) {
  const double inverse = 1 / p[2];
  const double z = (x - p[1]) * inverse;
  d[0] = exp(-0.5 * z * z);
  const double value = p[0] * d[0];
  d[1] = value * z * inverse;
  d[2] = d[1] * z;
  return value;
}

/// Two Gaussians on a decaying background.
struct TwoPeaks {
  static constexpr const char* name = "helpers";
  static constexpr std::array truth{30.0, 0.2, 80.0, -1.5, 0.7, 60.0, 1.2, 0.6};
  static constexpr std::array range{-5.0, 5.0};

  auto operator()(auto x, const auto& p) const {
    return p[0] * exp(-p[1] * x) + gaussian(x, p[2], p[3], p[4]) + gaussian(x, p[5], p[6], p[7]);
  }

  static double by_hand(double x, const double* p, double* d) {
    d[0] = exp(-p[1] * x);
    const double decay = p[0] * d[0];
    d[1] = -x * decay;
    return decay + gaussian_by_hand(x, p + 2, d + 2) + gaussian_by_hand(x, p + 5, d + 5);
  }
};

/// Four Lorentzians.
struct Lorentzians {
  static constexpr const char* name = "loop";
  static constexpr std::array truth{5.0, -3.0, 0.7, 8.0, -0.9, 0.5, 6.0, 0.8, 0.5, 7.0, 3.0, 0.8};
  static constexpr std::array range{-6.0, 6.0};

  auto operator()(auto x, const auto& p) const {
    decltype(x) sum(0);
    for (int k = 0; k < 12; k += 3) {
      const auto z = (x - p[k + 1]) / p[k + 2];
      sum += p[k] / (1 + z * z);
    }
    return sum;
  }

  static double by_hand(double x, const double* p, double* d) {
    double sum = 0;
    for (int k = 0; k < 12; k += 3) {
      const double inverse = 1 / p[k + 2];
      const double z = (x - p[k + 1]) * inverse;
      d[k] = 1 / (1 + z * z);
      const double value = p[k] * d[k];
      d[k + 1] = 2 * inverse * value * d[k] * z;
      d[k + 2] = d[k + 1] * z;
      sum += value;
    }
    return sum;
  }
};

/// A dose and its response.
struct Hill {
  static constexpr const char* name = "hill";
  static constexpr std::array truth{10.0, 90.0, 4.0, 2.5};
  static constexpr std::array range{0.2, 15.0};

  auto operator()(auto x, const auto& p) const { return p[0] + (p[1] - p[0]) / (1 + pow(p[2] / x, p[3])); }

  static double by_hand(double x, const double* p, double* d) {
    const double inverse = 1 / p[2];
    const double logarithm = log(x * inverse);
    d[1] = 1 / (1 + exp(-p[3] * logarithm));
    d[0] = 1 - d[1];
    const double rise = (p[1] - p[0]) * d[1];
    const double slope = rise * d[0];
    d[2] = -p[3] * inverse * slope;
    d[3] = logarithm * slope;
    return p[0] + rise;
  }
};

/// A mixture of a Lorentzian and a Gaussian with the same half width.
struct PseudoVoigt {
  static constexpr const char* name = "pseudo_voigt";
  static constexpr std::array truth{60.0, 1.0, 1.2, 0.4, 8.0};
  static constexpr std::array range{-4.0, 6.0};

  auto operator()(auto x, const auto& p) const {
    const auto z = (x - p[1]) / p[2];
    return p[0] * (p[3] / (1 + z * z) + (1 - p[3]) * exp(-std::numbers::ln2 * z * z)) + p[4];
  }

  static double by_hand(double x, const double* p, double* d) {
    const double inverse = 1 / p[2];
    const double z = (x - p[1]) * inverse;
    const double lorentz = 1 / (1 + z * z);
    const double gauss = exp(-std::numbers::ln2 * z * z);
    d[0] = gauss + p[3] * (lorentz - gauss);
    d[1] = 2 * p[0] * inverse * z * (p[3] * lorentz * lorentz + (1 - p[3]) * std::numbers::ln2 * gauss);
    d[2] = d[1] * z;
    d[3] = p[0] * (lorentz - gauss);
    d[4] = 1;
    return p[0] * d[0] + p[4];
  }
};

/// Two lifetimes.
struct TwoDecays {
  static constexpr const char* name = "two_decays";
  static constexpr std::array truth{70.0, 0.8, 40.0, 5.0};
  static constexpr std::array range{0.0, 8.0};

  auto operator()(auto x, const auto& p) const { return p[0] * exp(-x / p[1]) + p[2] * exp(-x / p[3]); }

  static double by_hand(double x, const double* p, double* d) {
    const double fast = 1 / p[1];
    const double slow = 1 / p[3];
    d[0] = exp(-fast * x);
    d[2] = exp(-slow * x);
    d[1] = p[0] * fast * fast * x * d[0];
    d[3] = p[2] * slow * slow * x * d[2];
    return p[0] * d[0] + p[2] * d[2];
  }
};

/// A polynomial by Horner's rule. It is linear in p, so one undamped step solves it.
struct Horner {
  static constexpr const char* name = "horner";
  static constexpr std::array truth{4.0, -3.0, -5.0, 1.0, 1.5};
  static constexpr std::array range{-2.0, 2.0};

  auto operator()(auto x, const auto& p) const {
    auto sum = p[p.size() - 1];
    for (auto k = p.size() - 2; k >= 0; --k) sum = sum * x + p[k];
    return sum;
  }

  static double by_hand(double x, const double* p, double* d) {
    d[0] = 1;
    d[1] = x;
    d[2] = x * x;
    d[3] = x * d[2];
    d[4] = d[2] * d[2];
    return p[0] + x * (p[1] + x * (p[2] + x * (p[3] + x * p[4])));
  }
};

using Models = std::tuple<Saturation, Decay, ExpQuadratic, Logarithm, PowerLaw, Edge, SplitPeak, DampedSine, Rational,
                          TwoPeaks, Lorentzians, Hill, PseudoVoigt, TwoDecays, Horner>;

/// For what is slow to compile: they have only three sizes, each of which is a solver to instantiate.
using FewModels = std::tuple<Decay, PowerLaw, Rational, PseudoVoigt, TwoPeaks>;

template <class Model>
inline constexpr int parameter_count = static_cast<int>(Model::truth.size());

/// Calls `visit` with each model of a tuple type.
template <class Tuple, class Visitor>
void for_each_model(Visitor&& visit) {
  std::apply([&](auto... model) { (visit(model), ...); }, Tuple{});
}

}  // namespace bench
