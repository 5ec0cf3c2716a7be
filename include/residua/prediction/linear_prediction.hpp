#pragma once

// linear_prediction and its options. Each of the three methods has a header of its own beside this one.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <type_traits>
#include <utility>

#include "residua/linear/solve_linear.hpp"
#include "residua/prediction/burg.hpp"
#include "residua/prediction/covariance_method.hpp"
#include "residua/prediction/predictor.hpp"
#include "residua/prediction/yule_walker.hpp"
#include "residua/problem/own_options.hpp"

namespace residua::RESIDUA_TARGET {

/// Selects the autocorrelation method, which is the default. It takes the signal to be zero outside its samples, and
/// its predictor is always stable.
struct YuleWalker {};

/// Selects Burg's method. It assumes nothing outside the samples, so it resolves short or narrow-band signals better
/// than Yule-Walker does. Its predictor is always stable.
struct Burg {};

/// Selects ordinary least squares on the forward errors that lie inside the signal. It is exact for a sum of damped
/// tones. Its predictor may be unstable, and then has the status `diverged`.
struct CovarianceMethod {};

/// Makes linear_prediction subtract the signal's mean first, and predict the departures from it.
struct RemoveMean {};

/// The information criterion of ChooseOrder, which sets the penalty for each coefficient.
enum class Criterion {
  bic,  ///< Schwarz's Bayesian criterion, with the penalty log n for n samples
  aic   ///< Akaike's criterion, with the penalty 2
};

/// Makes linear_prediction take its order as an upper limit, and choose the order that minimises a criterion.
struct ChooseOrder {
  Criterion criterion = Criterion::bic;  ///< the criterion to minimise
};

namespace detail {

template <class T>
concept PredictionMethod = std::same_as<T, YuleWalker> || std::same_as<T, Burg> || std::same_as<T, CovarianceMethod>;

template <class T>
concept PredictionOption = PredictionMethod<T> || std::same_as<T, RemoveMean> || std::same_as<T, ChooseOrder>;

/// Prediction works in double, or in long double for such samples. Rounding the coefficients of a sharp resonance to
/// float could make them unstable.
template <Numbers Samples>
using PredictionScalar = std::common_type_t<ScalarFor<Samples>, double>;

/// The order m that minimises n log(errors[m]) + penalty (m + 1) n / (n - m - 2), for mean squared errors over n
/// samples. The last factor is the correction for small samples. Errors at the level of rounding count as equal.
template <class Scalar>
Index best_order(const Vector<Scalar>& errors, Index samples, Criterion criterion) {
  const auto n = static_cast<Scalar>(samples);
  const Scalar penalty = criterion == Criterion::aic ? 2 : std::log(n);
  const auto score = [&](Index order) {
    const auto m = static_cast<Scalar>(order);
    return std::log(std::max(errors[order], epsilon<Scalar> * errors[0])) + penalty * (m + 1) / (n - m - 2);
  };
  Index best = 0;
  for (Index order = 1; order < std::min(errors.size(), samples - 2); ++order) {
    if (score(order) < score(best)) best = order;
  }
  return best;
}

/// Says what is wrong with this order for this number of samples, if anything.
inline Cause order_fault(Index samples, Index order, bool is_covariance) {
  if (samples == 0) return {"the signal is empty"};
  if (order < 0) return {"the order is #; it must not be negative", order};
  const Index most = is_covariance ? (samples - 1) / 2 : samples - 1;
  if (order <= most) return {};
  return {is_covariance ? "order # is too high for # samples; the covariance method allows at most #"
                        : "order # is too high for # samples; it can be at most #",
          order, samples, most};
}

/// Moves a fitted Lattice or CovarianceFit into the result, in the units of the caller's samples.
template <class Scalar, class Model>
void store_predictor(Model& model, const Signal<Scalar>& signal, LinearPredictor<Scalar>& result) {
  // An error below this share of the signal's power is rounding. The floor keeps the gain of an exact fit finite.
  constexpr Scalar least_error_share = epsilon<Scalar> * epsilon<Scalar>;
  const Scalar power = model.errors[0], error = model.errors[model.errors.size() - 1];
  result.coefficients = std::move(model.coefficients);
  result.reflection = std::move(model.reflection);
  result.mean = signal.mean();
  result.error_variance = error * signal.unit() * signal.unit();
  result.error_deviation = std::sqrt(error) * signal.unit();
  result.gain = power > 0 ? -10 * std::log10(std::max(error / power, least_error_share)) : 0;
}

/// linear_prediction with its options read. `choice` is null unless the order is to be chosen.
template <class Scalar, class Method>
LinearPredictor<Scalar> fit_predictor(const Series& samples, Index order, bool removes_mean,
                                      const ChooseOrder* choice) {
  constexpr bool is_covariance = std::same_as<Method, CovarianceMethod>;
  LinearPredictor<Scalar> result;
  Signal<Scalar> signal(samples);
  result.cause = order_fault(samples.size(), order, is_covariance);
  if (!result.cause) result.cause = signal.open(removes_mean);
  if (result.cause) {
    // There is a NaN for each coefficient that was asked for, but an absurd order must not exhaust the memory.
    const Index size = std::clamp<Index>(order, 0, std::max(samples.size(), piece_samples));
    result.mean = not_a_number<Scalar>;
    result.coefficients.setConstant(size, not_a_number<Scalar>);
    result.reflection = result.coefficients;
    return result;
  }
  result.status = Status::converged;
  result.lanes = lane_count<Scalar>;
  if constexpr (is_covariance) {
    CovarianceFit<Scalar> fit(signal, order);
    if (choice != nullptr) fit = {signal, best_order(fit.errors, signal.size() - order, choice->criterion)};
    if (!fit.make_stable(signal)) {
      result.status = Status::diverged;
      result.cause = {
          "the least-squares predictor is unstable, so its forecasts may grow without limit; unless the signal does "
          "too, lower the order or use Burg"};
    }
    store_predictor(fit, signal, result);
  } else {
    Lattice<Scalar> lattice = [&] {
      if constexpr (std::same_as<Method, Burg>) return burg(signal, order);
      else return yule_walker(signal, order);
    }();
    if (choice != nullptr) {
      const Index best = best_order(lattice.errors, signal.size(), choice->criterion);
      lattice = lattice.truncated(best, best);
    }
    lattice.make_stable();
    store_predictor(lattice, signal, result);
  }
  return result;
}

}  // namespace detail

/// Linear prediction: returns the LinearPredictor whose `order` coefficients a minimise the mean square of the error
///
///   e[t] = x[t] - the sum over k of a[k] x[t-1-k].
///
/// By default they solve the Toeplitz equations R a = r of the signal's autocorrelation r.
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
  return detail::fit_predictor<detail::PredictionScalar<Samples>, Method>(
      detail::Series(signal), order, has_option<RemoveMean, Options...>,
      has_option<ChooseOrder, Options...> ? &choice : nullptr);
}

}  // namespace residua::RESIDUA_TARGET
