// Forecasts the yearly sunspot numbers, after a trial on years that the predictor has not seen.
//
// Try: sunspot_forecast DATA/signals/sunspots.csv

#include <cmath>
#include <iomanip>
#include <iostream>
#include <residua/residua.hpp>
#include <span>

#include "readers/yearly.hpp"

namespace {

constexpr int horizon = 11;  // about one solar cycle
constexpr int highest_order = 20;

auto fit_predictor(std::span<const double> values) {
  return residua::linear_prediction(values, highest_order, residua::Burg{}, residua::RemoveMean{},
                                    residua::ChooseOrder{});
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) {
    std::cerr << "Usage: sunspot_forecast FILE, where each row of the file is a year and a value\n";
    return 2;
  }
  const auto reading = readers::read_yearly(arguments[1]);
  if (!reading) {
    std::cerr << reading.error << '\n';
    return 1;
  }
  const std::span<const double> values = reading.contents.values;

  const auto known = values.first(values.size() - values.size() / 5), unseen = values.last(values.size() / 5);
  const auto trial = fit_predictor(known);
  if (!trial.converged()) {
    std::cerr << arguments[1] << ": " << trial.message() << '\n';
    return 1;
  }
  const Eigen::VectorXd misses = trial.prediction_error(unseen, known);
  std::cout << std::setprecision(4) << "Fitted to the first " << known.size() << " years, the predictor misses each of "
            << "the other " << unseen.size() << " by " << misses.stableNorm() / std::sqrt(unseen.size())
            << " (root mean square).\n\n";

  const auto predictor = fit_predictor(values);
  const Eigen::VectorXd forecast = predictor.forecast(values, horizon);
  const Eigen::VectorXd errors = predictor.forecast_errors(horizon);
  std::cout << "Fitted to all years: " << predictor << "\nyear  forecast\n" << std::fixed << std::setprecision(1);
  for (int step = 0; step < horizon; ++step) {
    std::cout << reading.contents.first_year + std::ssize(values) + step << std::setw(10) << forecast[step] << " +/- "
              << errors[step] << '\n';
  }
}
