#pragma once

// What all stock models have in common, whether they are one shape or a sum: their terms and their parameters' names.

#include <algorithm>
#include <concepts>
#include <string>
#include <type_traits>
#include <vector>

#include "residua/core/options.hpp"
#include "residua/model/callable.hpp"

namespace residua::RESIDUA_TARGET {

/// The base class of every stock model. It is in this namespace, rather than in `models`, so that argument-dependent
/// lookup finds `curve_fit` and `guess`.
struct Stock {};

/// One of the shapes in residua::models, or a sum of them. Each has these members:
///
///     model(x, p)           its value
///     size                  its number of parameters at compile time, or `dynamic`
///     parameter_count()     the same at run time
///     names()               the names of its parameters
///     takes(dimension)      whether its x may be a number (0), or a vector of this many predictors
///     for_each_term(visit)  calls visit(shape, offset) for each term, with the index of the term's first parameter
template <class T>
concept StockModel = std::derived_from<std::remove_cvref_t<T>, Stock>;

/// A stock model whose terms are known at compile time, which is any but a `models::DynamicSum`.
template <class T>
concept FixedStockModel = StockModel<T> && (std::remove_cvref_t<T>::size != dynamic);

namespace detail {

/// Declares a stock model's number of parameters, so that every call refuses a list of another length.
template <FixedStockModel Model, class Otherwise>
struct PlainParameters<Model, Otherwise> {
  using Type = Vector<typename Otherwise::Scalar, Model::size>;
};

/// Appends _1, _2 and so on to each name that occurs more than once.
inline Names number_repeated_names(const std::vector<std::string>& plain) {
  std::vector<std::string> names;
  for (auto name = plain.begin(); name != plain.end(); ++name) {
    const bool repeats = std::count(plain.begin(), plain.end(), *name) > 1;
    const auto occurrence = std::count(plain.begin(), name + 1, *name);
    names.push_back(repeats ? *name + '_' + std::to_string(occurrence) : *name);
  }
  return Names(std::move(names));
}

template <StockModel Model>
Names names_of(const Model& model) {
  std::vector<std::string> plain;
  model.for_each_term([&](const auto& shape, Index /*offset*/) {
    for (int j = 0; j < shape.size; ++j) plain.emplace_back(shape.name(j));
  });
  return number_repeated_names(plain);
}

/// Why the model cannot be fitted from a start with this many entries. The cause is empty if it can.
template <StockModel Model>
Cause check_stock_start(const Model& model, Index size) {
  if (model.parameter_count() == 0) return {"the sum of stock models has no terms"};
  if (model.parameter_count() == size) return {};
  return {"the start has # entries, but the model takes #", size, model.parameter_count()};
}

}  // namespace detail
}  // namespace residua::RESIDUA_TARGET
