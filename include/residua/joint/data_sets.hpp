#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "residua/joint/joint_fit.hpp"
#include "residua/joint/joint_source.hpp"
#include "residua/joint/shared.hpp"
#include "residua/models/stock_model.hpp"
#include "residua/problem/own_options.hpp"

namespace residua::RESIDUA_TARGET {

/// Curves to fit together, with some parameters in common (a global fit). Call `add` for each, and then pass this to
/// `curve_fit`. It keeps a copy of each model and of its data.
template <std::floating_point Scalar = double>
class DataSets {
 public:
  /// Begins with no sets. `shared` says which parameters they will have in common.
  explicit DataSets(Shared shared = {}) : parameters_(std::move(shared)) {}

  /// Adds a set, with the arguments of `curve_fit`, and returns this object. The options are any of Sigma or
  /// ResidualWeights, Names, Bounds and Fixed, and refer to this set's own points and parameters. A mistake in them is
  /// reported by the fit.
  template <class Model, class X, Ordinates Y, Numbers Start, class... Options>
  DataSets& add(Model model, const X& x, const Y& y, const Start& start, const Options&... options) {
    static_assert(((detail::PointNoise<Options> || detail::ParameterOption<Options>) && ...),
                  "A data set takes Sigma, ResidualWeights, Names, Bounds and Fixed: pass the rest to curve_fit.");
    detail::Settings<Scalar> settings(options...);
    Names own_names{};
    if constexpr (StockModel<Model>) {
      own_names = model.names();
      if (settings.names == nullptr && std::ssize(start) == model.parameter_count()) settings.names = &own_names;
    }
    constexpr int size = detail::ParametersFor<Model, Scalar, detail::static_size<Start>()>::SizeAtCompileTime;
    sets_.push_back(
        detail::DataSet<Scalar>::template of<size>(std::make_shared<Model>(std::move(model)), x, y, settings.noise));
    add_parameters(detail::to_vector<Scalar>(start), settings);
    return *this;
  }

  /// The same from a braced start.
  template <class Model, class X, Ordinates Y, std::size_t Size, class... Options>
  DataSets& add(Model model, const X& x, const Y& y, const double (&start)[Size], const Options&... options) {
    return add(std::move(model), x, y, detail::to_vector<Scalar>(start), options...);
  }

  /// The number of sets.
  [[nodiscard]] std::size_t size() const { return sets_.size(); }

  template <std::floating_point Number, class... Options>
  friend JointFit<Number> curve_fit(const DataSets<Number>& sets, const Options&... options);

 private:
  using Entry = typename detail::JointParameters<Scalar>::Entry;

  /// Adds the parameters of the newest set to the joint list, and checks its options.
  void add_parameters(const Vector<Scalar>& start, const detail::Settings<Scalar>& settings) {
    const Index set = std::ssize(sets_) - 1;
    const auto record = [&](const Cause& cause) {
      if (!cause || fault_) return;
      fault_ = cause;
      bad_set_ = set;
    };
    record(settings.fault(start.size()));
    detail::Box<Scalar, dynamic> box(start.size());
    record(box.set_up(start, settings.bounds, settings.fixed));
    const std::span<const std::string> names =
        settings.names != nullptr ? settings.names->names : std::span<const std::string>();
    record(parameters_.add(set, start, box, names, sets_.back().columns));
    const bool first_has_sigma = sets_.front().noise_kind == NoiseKind::sigma;
    if (first_has_sigma != (settings.noise.kind == NoiseKind::sigma))
      record({"give Sigma for every data set or for none"});
  }

  /// Why a fit with these settings must be refused, or an empty Cause.
  [[nodiscard]] Cause fault(const detail::Settings<Scalar>& settings) const {
    if (fault_) return fault_;
    if (sets_.empty()) return {"there are no data sets"};
    const auto has_noise = [](const auto& set) { return set.noise_kind != NoiseKind::unknown; };
    if (settings.noise.kind != NoiseKind::unknown && std::ranges::any_of(sets_, has_noise)) {
      return {"the noise is given both with a data set and with the fit"};
    }
    return parameters_.fault();
  }

  std::vector<detail::DataSet<Scalar>> sets_;
  detail::JointParameters<Scalar> parameters_;
  Cause fault_;         ///< the first mistake that `add` found
  Index bad_set_ = -1;  ///< the set that it was in
};

/// Fits all the sets at once, and returns a JointFit. The options are any of a loss, OmitMissing, Threads, Stopping, a
/// callback and a solver. If no set has noise of its own, they may also give the noise of all observations in order,
/// such as Poisson.
template <std::floating_point Scalar, class... Options>
[[nodiscard]] JointFit<Scalar> curve_fit(const DataSets<Scalar>& sets, const Options&... options) {
  static_assert((!detail::ParameterOption<Options> && ...),
                "Names, Bounds and Fixed count the parameters of one data set: pass them to add.");
  using Entry = typename DataSets<Scalar>::Entry;
  const auto& parameters = sets.parameters_;
  const Bounds bounds(parameters.all(&Entry::lower), parameters.all(&Entry::upper));
  const Names names(parameters.all(&Entry::name));
  const auto start = detail::to_vector<Scalar>(parameters.all(&Entry::start));
  detail::Settings<Scalar> settings(options...);
  settings.names = &names;
  const auto is_bounded = [](const Entry& entry) { return std::isfinite(entry.lower) || std::isfinite(entry.upper); };
  if (std::ranges::any_of(parameters.entries, is_bounded)) settings.bounds = &bounds;

  JointFit<Scalar> fit;
  if (const Cause cause = sets.fault(settings)) {
    fit.refuse(cause, start.size());
    fit.bad_set = sets.bad_set_;
  } else {
    detail::JointSource<Scalar> source(sets.sets_, settings);
    static_cast<Fit<Scalar>&>(fit) = source.fit(start, options...);
    fit.bad_set = source.bad_set;
  }
  for (const auto& set : sets.sets_) fit.indices.push_back(set.columns);
  return fit;
}

}  // namespace residua::RESIDUA_TARGET
