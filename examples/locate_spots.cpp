// Locates 100,000 simulated spots of 7 x 7 pixels by maximum likelihood, as in localisation microscopy, and compares
// the scatter of the positions with the Cramér-Rao bound, the least that any unbiased method can have.

#include <cstdint>
#include <iostream>
#include <random>
#include <residua/residua.hpp>

int main() {
  // The mean count of the pixel at (x[0], x[1]). p is the height, the centre, the width and the background.
  const auto spot = [](const auto& x, const auto& p) {
    const auto across = (x[0] - p[1]) / p[3];
    const auto down = (x[1] - p[2]) / p[3];
    return p[0] * exp(-0.5 * (across * across + down * down)) + p[4];
  };
  using Parameters = Eigen::Vector<double, 5>;
  const Parameters truth{100, 3.2, 2.9, 1.2, 5};

  Eigen::MatrixX2d pixels(49, 2);
  for (int row = 0; row < 7; ++row) {
    for (int column = 0; column < 7; ++column) pixels.row(7 * row + column) << column, row;
  }
  const Eigen::VectorXd means = residua::evaluate(spot, pixels, truth);

  std::mt19937_64 random(1);
  Eigen::Matrix<std::uint16_t, Eigen::Dynamic, Eigen::Dynamic> images(49, 100000);
  for (Eigen::Index i = 0; i < images.rows(); ++i) {
    std::poisson_distribution<std::uint16_t> photons(means[i]);
    for (auto& count : images.row(i)) count = photons(random);
  }

  const Parameters start{80, 3, 3, 1, 3};
  const auto fits = residua::curve_fit_batch(spot, pixels, images, start, residua::Poisson{});

  // On an image without noise, the covariance is the inverse of the Fisher information at the truth: the bound.
  const double bound = residua::curve_fit(spot, pixels, means, start, residua::Poisson{}).standard_error(1);
  const double scatter = std::sqrt((fits.parameters.row(1).array() - truth[1]).square().mean());
  std::cout << fits << "position along x, in pixels\n"
            << "  scatter about the truth  " << scatter << '\n'
            << "  mean standard error      " << fits.standard_errors().row(1).mean() << '\n'
            << "  Cramér-Rao bound         " << bound << '\n';
  return fits.converged() && std::abs(scatter / bound - 1) < 0.02 ? EXIT_SUCCESS : EXIT_FAILURE;
}
