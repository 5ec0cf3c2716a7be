#pragma once

#include <algorithm>
#include <concepts>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "residua/core/options.hpp"
#include "residua/model/callable.hpp"

namespace residua::RESIDUA_TARGET {

/// The base of all that is in residua::models. It is here so that unqualified calls find the fits that take them.
struct Stock {};

/// One of the shapes in residua::models, or a sum of them.
template <class T>
concept StockModel = std::derived_from<std::remove_cvref_t<T>, Stock>;

namespace detail {

/// A stock model knows its number of parameters, so that any call refuses a list of another length.
template <StockModel Model, class Otherwise>
struct PlainParameters<Model, Otherwise> {
  using Type = Vector<typename Otherwise::Scalar, Model::size>;
};

/// Calls `visit(shape, offset)` for each term of a stock model, with the index of the term's first parameter.
template <StockModel Model, class Visit>
void each_term(const Model& model, Visit visit) {
  Index offset = 0;
  std::apply([&](const auto&... shape) { ((visit(shape, offset), offset += shape.size), ...); }, model.terms());
}

/// Names for a sum's parameters. Those that several terms use are numbered from 1, in order.
inline Names numbered(const std::vector<std::string>& plain) {
  std::vector<std::string> names;
  for (auto name = plain.begin(); name != plain.end(); ++name) {
    const bool repeats = std::count(plain.begin(), plain.end(), *name) > 1;
    names.push_back(repeats ? *name + '_' + std::to_string(std::count(plain.begin(), name + 1, *name)) : *name);
  }
  return Names(std::move(names));
}

template <StockModel Model>
Names names_of(const Model& model) {
  std::vector<std::string> plain;
  each_term(model, [&](const auto& shape, Index) {
    for (int j = 0; j < shape.size; ++j) plain.emplace_back(shape.name(j));
  });
  return numbered(plain);
}

}  // namespace detail

namespace models {

/// What `+` makes of stock models. Its parameters are those of its terms, end to end.
template <class... Shapes>
class Sum : public Stock {
 public:
  static constexpr int size = (Shapes::size + ...);

  explicit Sum(std::tuple<Shapes...> shapes) : terms_(std::move(shapes)) {}

  template <class X, class Parameters>
  auto operator()(const X& x, const Parameters& p) const {
    return from<0>(x, p.data());
  }

  [[nodiscard]] const std::tuple<Shapes...>& terms() const { return terms_; }
  [[nodiscard]] Names names() const { return detail::names_of(*this); }

  /// Whether every term takes an x with this many predictors.
  static constexpr bool takes(int dimension) { return (Shapes::takes(dimension) && ...); }

 private:
  template <std::size_t First, class X, class T>
  T from(const X& x, const T* p) const {
    const auto& shape = std::get<First>(terms_);
    if constexpr (First + 1 == sizeof...(Shapes)) return shape.value(x, p);
    else return shape.value(x, p) + from<First + 1>(x, p + shape.size);
  }

  std::tuple<Shapes...> terms_;
};

template <StockModel A, StockModel B>
auto operator+(const A& a, const B& b) {
  return Sum(std::tuple_cat(a.terms(), b.terms()));
}

}  // namespace models
}  // namespace residua::RESIDUA_TARGET
