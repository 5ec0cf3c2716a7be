#pragma once

// Curve fits whose data are spread over MPI ranks. It needs MPI: link residua::mpi.

// <windows.h> defines min and max as macros, so they are undefined here and restored at the end.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

#include <cstddef>
#include <type_traits>

#include "residua/fit/curve_fit.hpp"
#include "residua/models/conventions.hpp"
#include "residua/mpi/ranks.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

/// Refuses the options that need all residuals in one place.
template <class Scalar>
Cause fault_under_mpi(const Settings<Scalar>& settings) {
  if (settings.noise.kind == NoiseKind::correlated) return {"correlated noise cannot be spread over ranks"};
  return settings.loss && !settings.loss.scale ? Cause("a loss needs a given scale under MPI") : Cause();
}

/// Fits this rank's source together with those of the others. There is no warm start from a subsample, since ranks with
/// different numbers of rows would disagree on whether to take one.
template <class Scalar, int N, class... Options>
Fit<Scalar, N> fit_on_ranks(MPI_Comm communicator, Source<Scalar>& source, const Series& y,
                            const Vector<Scalar, N>& start, Settings<Scalar> settings, const Options&... options) {
  Fit<Scalar, N> fit;
  if (const Cause cause = Exchange::fault(communicator)) {
    fit.refuse(cause, start.size());
    return fit;
  }
  // An invalid number of threads is left as it is, to be refused as in any other fit.
  if (!Exchange::allows_threads() && !settings.fault(start.size())) settings.threads = 1;
  Ranks<Scalar> ranks(communicator, source, settings, start.size());
  const auto merge_polls = [&ranks](PollResult own) { return ranks.merge_polls(own); };
  settings.partition = &ranks;
  settings.merge_polls = merge_polls;
  if (const Cause cause = fault_under_mpi(settings)) fit.refuse(cause, start.size());
  else fit = fit_source(source, &y, start, settings, options...);
  ranks.conclude(fit);
  return fit;
}

}  // namespace detail

namespace mpi {

/// residua::curve_fit to the observations of all ranks together. Every rank of the communicator calls it with its own
/// x and y, which may be empty, and the same model, start and options, and every rank gets the same result.
template <class Model, class X, Numbers Y, Numbers Start, class... Options>
[[nodiscard]] auto curve_fit(MPI_Comm communicator, Model&& model, const X& x, const Y& y, const Start& start,
                             const Options&... options) {
  using Scalar = detail::ScalarOf<Start>;
  constexpr int size = detail::static_size<Start>();
  if constexpr (detail::is_curve<X, std::remove_reference_t<Model>, Scalar, size>()) {
    auto data = detail::predictors_of(x);
    const detail::Series observed(y);
    const auto solve = [&](const Vector<Scalar, size>& from, const detail::Settings<Scalar>& settings) {
      detail::CurveSource<std::remove_reference_t<Model>, decltype(data), Scalar, size, false, true> source(
          model, data, settings.omit_missing);
      return detail::fit_on_ranks(communicator, source, observed, from, settings, options...);
    };
    return detail::with_conventions(model, detail::to_vector<Scalar>(start), detail::Settings<Scalar>(options...),
                                    solve);
  } else {
    return Fit<Scalar, size>();
  }
}

/// The same from a braced start such as {1, 0.5}.
template <class Model, class X, Numbers Y, std::size_t Size, class... Options>
[[nodiscard]] auto curve_fit(MPI_Comm communicator, Model&& model, const X& x, const Y& y, const double (&start)[Size],
                             const Options&... options) {
  return mpi::curve_fit(communicator, model, x, y, detail::to_vector<double>(start), options...);
}

}  // namespace mpi
}  // namespace residua::RESIDUA_TARGET

#pragma pop_macro("min")
#pragma pop_macro("max")
