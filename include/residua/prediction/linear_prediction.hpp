#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <type_traits>

#include "residua/linear/linear_fit.hpp"
#include "residua/prediction/covariance.hpp"
#include "residua/prediction/lattice.hpp"
#include "residua/prediction/predictor.hpp"
#include "residua/problem/own_options.hpp"

namespace residua::RESIDUA_TARGET {

/// The autocorrelation method, and the default. It takes the signal to be zero outside its samples. Always stable.
struct YuleWalker {};

/// Sharper than Yule-Walker on short or narrow-band signals, since it assumes nothing outside them. Always stable.
struct Burg {};

/// Ordinary least squares on the forward errors that lie inside the signal. It is exact for a sum of damped tones, and
/// may be unstable.
struct CovarianceMethod {};

/// Predicts the signal's departures from its mean.
struct RemoveMean {};

/// The price that ChooseOrder puts on a coefficient: log n for Schwarz's Bayesian criterion, 2 for Akaike's.
enum class Criterion { bic, aic };

/// Takes the order as an upper limit, and chooses the one that minimises the criterion.
struct ChooseOrder {
  Criterion criterion = Criterion::bic;
};

namespace detail {

template <class T>
concept PredictionMethod = std::same_as<T, YuleWalker> || std::same_as<T, Burg> || std::same_as<T, CovarianceMethod>;

template <class T>
concept PredictionOption = PredictionMethod<T> || std::same_as<T, RemoveMean> || std::same_as<T, ChooseOrder>;

/// Double, or long double for such samples. Rounded to float, the coefficients of a sharp resonance may be unstable.
template <Numbers Samples>
using PredictionScalar = std::common_type_t<ScalarFor<Samples>, double>;

/// The order m of least n log(errors[m]) + price (m + 1) n / (n - m - 2), for errors over n samples. The last factor is
/// the correction for few samples. Errors at the level of rounding count as equal.
template <class Scalar>
Index best_order(const Vector<Scalar>& errors, Index samples, Criterion criterion) {
  const auto n = static_cast<Scalar>(samples);
  const Scalar price = criterion == Criterion::aic ? 2 : std::log(n);
  const auto score = [&](Index order) {
    const auto m = static_cast<Scalar>(order);
    return std::log(std::max(errors[order], epsilon<Scalar> * errors[0])) + price * (m + 1) / (n - m - 2);
  };
  Index best = 0;
  for (Index order = 1; order < std::min(errors.size(), samples - 2); ++order) {
    if (score(order) < score(best)) best = order;
  }
  return best;
}

inline Cause order_fault(Index samples, Index order, bool is_covariance) {
  if (samples == 0) return {"the signal is empty"};
  if (order < 0) return {"the order is #; it must not be negative", order};
  const Index most = is_covariance ? (samples - 1) / 2 : samples - 1;
  if (order <= most) return {};
  return {is_covariance ? "order # is too high for # samples; the covariance method allows at most #"
                        : "order # is too high for # samples; it can be at most #",
          order, samples, most};
}

/// `choice` may be null.
template <class Scalar, class Method>
LinearPredictor<Scalar> predict(const Series& samples, Index order, bool removes_mean, const ChooseOrder* choice) {
  constexpr bool is_covariance = std::same_as<Method, CovarianceMethod>;
  LinearPredictor<Scalar> result;
  Signal<Scalar> signal(samples);
  result.cause = order_fault(samples.size(), order, is_covariance);
  if (!result.cause) result.cause = signal.open(removes_mean);
  if (result.cause) {
    const Index size = std::clamp<Index>(order, 0, std::max(samples.size(), piece_samples));
    result.reflection = result.coefficients.setConstant(size, result.mean = not_a_number<Scalar>);
    return result;
  }
  const auto finish = [&](auto& model) {
    const Scalar power = model.errors[0], error = model.errors[model.errors.size() - 1];
    result.coefficients = std::move(model.coefficients);
    result.reflection = std::move(model.reflection);
    result.mean = signal.mean();
    result.error_variance = error * signal.unit() * signal.unit();
    result.error_deviation = std::sqrt(error) * signal.unit();
    result.gain = power > 0 ? -10 * std::log10(std::max(error / power, epsilon<Scalar> * epsilon<Scalar>)) : 0;
  };
  result.status = Status::converged;
  result.lanes = lane_count<Scalar>;
  if constexpr (is_covariance) {
    ForwardFit<Scalar> fit(signal, order);
    if (choice != nullptr) fit = {signal, best_order(fit.errors, signal.size() - order, choice->criterion)};
    if (!fit.make_stable(signal)) {
      result.status = Status::diverged;
      result.cause = {
          "the least-squares predictor is unstable, so its forecasts may grow without limit; unless the signal does "
          "too, lower the order or use Burg"};
    }
    finish(fit);
  } else {
    Lattice<Scalar> lattice = [&] {
      if constexpr (std::same_as<Method, Burg>) return burg(signal, order);
      else return yule_walker(signal, order);
    }();
    if (choice != nullptr) {
      const Index best = best_order(lattice.errors, signal.size(), choice->criterion);
      lattice = lattice.cut(best, best);
    }
    lattice.make_stable();
    finish(lattice);
  }
  return result;
}

}  // namespace detail

/// The predictor x[t] ~ sum of a[k] x[t-1-k] of least mean squared error, for k < order.
///
/// The samples are of any arithmetic type, and are taken as given: with no window, and with their mean. The options are
/// one of YuleWalker, Burg and CovarianceMethod, RemoveMean, and ChooseOrder.
template <Numbers Samples, class... Options>
[[nodiscard]] auto linear_prediction(const Samples& signal, Index order, const Options&... options) {
  static_assert((detail::PredictionOption<Options> && ...),
                "linear_prediction takes YuleWalker, Burg or CovarianceMethod, RemoveMean and ChooseOrder.");
  static_assert((0 + ... + int{detail::PredictionMethod<Options>}) <= 1,
                "Pass only one of YuleWalker, Burg and CovarianceMethod.");
  using detail::has_option;
  using Other = std::conditional_t<has_option<Burg, Options...>, Burg, YuleWalker>;
  using Method = std::conditional_t<has_option<CovarianceMethod, Options...>, CovarianceMethod, Other>;
  const ChooseOrder choice = detail::own_option(ChooseOrder(), options...);
  return detail::predict<detail::PredictionScalar<Samples>, Method>(
      detail::Series(signal), order, has_option<RemoveMean, Options...>,
      has_option<ChooseOrder, Options...> ? &choice : nullptr);
}

}  // namespace residua::RESIDUA_TARGET
