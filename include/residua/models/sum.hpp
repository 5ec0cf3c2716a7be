#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

#include "residua/models/stock_model.hpp"

namespace residua::RESIDUA_TARGET {
namespace models {

/// A sum of stock shapes that is known at compile time, as `+` returns it. It has its terms' parameters, in order.
template <FixedStockModel... Shapes>
class Sum : public Stock {
 public:
  /// The number of parameters.
  static constexpr int size = (Shapes::size + ...);

  /// The sum of these shapes.
  explicit Sum(std::tuple<Shapes...> shapes) : terms_(std::move(shapes)) {}

  /// The value at x, for the parameters p.
  template <class X, class Parameters>
  auto operator()(const X& x, const Parameters& p) const {
    return sum_from<0>(x, p.data());
  }

  /// The shapes, as a tuple.
  [[nodiscard]] const std::tuple<Shapes...>& terms() const { return terms_; }

  /// The names of the parameters. One that several terms use is numbered, as in centre_1 and centre_2.
  [[nodiscard]] Names names() const { return detail::names_of(*this); }

  /// The same as `size`, for code that also serves a DynamicSum.
  static constexpr Index parameter_count() { return size; }

  /// Whether every term takes an x with this many predictors, where 0 stands for a plain number.
  static constexpr bool takes(int dimension) { return (Shapes::takes(dimension) && ...); }

  /// Calls `visit(shape, offset)` for each term, with the index of the term's first parameter.
  template <class Visit>
  void for_each_term(Visit visit) const {
    Index offset = 0;
    std::apply([&](const auto&... shape) { ((visit(shape, offset), offset += shape.size), ...); }, terms_);
  }

 private:
  /// The sum of the terms from number `First` on, whose parameters begin at p.
  template <std::size_t First, class X, class T>
  T sum_from(const X& x, const T* p) const {
    const auto& shape = std::get<First>(terms_);
    if constexpr (First + 1 == sizeof...(Shapes)) return shape.value(x, p);
    else return shape.value(x, p) + sum_from<First + 1>(x, p + shape.size);
  }

  std::tuple<Shapes...> terms_;
};

/// The Sum of the terms of a, followed by those of b.
template <FixedStockModel A, FixedStockModel B>
auto operator+(const A& a, const B& b) {
  return Sum(std::tuple_cat(a.terms(), b.terms()));
}

}  // namespace models
}  // namespace residua::RESIDUA_TARGET
