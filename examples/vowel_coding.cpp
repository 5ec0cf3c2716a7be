// Codes a synthetic vowel as a speech coder does: each frame becomes a predictor and a coarsely rounded error, from
// which the decoder makes the sound again.

#include <cmath>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <numbers>
#include <random>
#include <residua/residua.hpp>

namespace {

constexpr double rate = 8000;  // samples a second
constexpr int frame = 160;     // 20 ms
constexpr int order = 10;
constexpr double step = 64;  // the quantisation step of the coder

using Pcm = Eigen::VectorX<std::int16_t>;

/// Half a second of "ah": a pulse every 8 ms and a little breath, through three resonances of the mouth.
Pcm vowel() {
  std::mt19937 generator(1);
  std::normal_distribution<double> breath(0, 0.005);
  Eigen::VectorXd sound(25 * frame);
  for (int t = 0; t < sound.size(); ++t) sound[t] = (t % 64 == 0 ? 1 : 0) + breath(generator);
  for (const auto& [frequency, bandwidth] : {std::pair{730, 80}, {1090, 90}, {2440, 120}}) {
    const double radius = std::exp(-std::numbers::pi * bandwidth / rate);
    residua::LinearPredictor<double> resonance;
    resonance.coefficients =
        Eigen::Vector2d(2 * radius * std::cos(2 * std::numbers::pi * frequency / rate), -radius * radius);
    sound = resonance.synthesise(sound);
  }
  return (sound * 20000 / sound.cwiseAbs().maxCoeff()).array().round().cast<std::int16_t>();
}

double decibels(const Eigen::VectorXd& signal, const Eigen::VectorXd& noise) {
  return 20 * std::log10(signal.norm() / noise.norm());
}

}  // namespace

int main() {
  const Pcm pcm = vowel();
  const Eigen::ArrayXd hamming = 0.54 - 0.46 * Eigen::ArrayXd::LinSpaced(frame, 0, 2 * std::numbers::pi).cos();
  Eigen::VectorXd error(pcm.size()), exact(pcm.size()), decoded(pcm.size());

  for (int first = 0; first < pcm.size(); first += frame) {
    const auto samples = pcm.segment(first, frame);
    const auto predictor = residua::linear_prediction(samples.cast<double>().array() * hamming, order);
    if (!predictor.converged()) {
      std::cerr << predictor.message() << '\n';
      return 1;
    }
    error.segment(first, frame) = predictor.prediction_error(samples, pcm.head(first));
    exact.segment(first, frame) = predictor.synthesise(error.segment(first, frame), exact.head(first));

    // The coder predicts from what the decoder will have, so that the rounding does not build up.
    for (int t = first; t < first + frame; ++t) {
      const double expected = predictor.forecast(decoded.head(t), 1)[0];
      decoded[t] = expected + step * std::round((pcm[t] - expected) / step);
    }
  }

  const Eigen::VectorXd sound = pcm.cast<double>();
  const double gain = decibels(sound, error);
  const bool is_lossless = exact.array().round().matrix() == sound;
  std::cout << std::fixed << std::setprecision(1) << pcm.size() / frame << " frames of " << frame << " samples, order "
            << order << "\nprediction gain: " << gain << " dB, or " << gain / 6.02 << " bits a sample\n"
            << "from the exact error, every sample comes back: " << (is_lossless ? "yes" : "no") << '\n'
            << "from the error rounded to steps of " << step << ", the signal-to-noise ratio is "
            << decibels(sound, sound - decoded) << " dB\n";
  return is_lossless ? 0 : 1;
}
