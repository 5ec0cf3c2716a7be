#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "residua/model/return_value.hpp"
#include "residua/models/peaks.hpp"
#include "residua/models/sinusoid.hpp"
#include "residua/models/trends.hpp"

namespace residua::RESIDUA_TARGET {
namespace detail {

template <class T, class Variant>
inline constexpr bool is_alternative_of = false;
template <class T, class... Alternatives>
inline constexpr bool is_alternative_of<T, std::variant<Alternatives...>> = (std::same_as<T, Alternatives> || ...);

/// The number of predictors in the x that a model is called with, or 0 if that x is a single number.
template <class X>
consteval int dimension_of_point() {
  if constexpr (ContiguousList<X> || EigenDense<X>) return static_size<X>();
  else return 0;
}

/// A name in lower case and without _, - or blanks, so that PowerLaw, power_law and "power law" compare equal.
inline std::string simplify_shape_name(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    if (letter == '_' || letter == '-' || letter == ' ') continue;
    result += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return result;
}

}  // namespace detail

namespace models {

/// A sum of stock shapes that is chosen at run time. It is fitted, named and guessed as the same Sum would be.
///
///     DynamicSum model;
///     for (int k = 0; k < peaks; ++k) model += Gaussian();
///     model += Line();
///
/// A term may be any of the library's shapes, with polynomials up to degree 6, or one of `MoreShapes`.
template <FixedStockModel... MoreShapes>
class DynamicSum : public Stock {
 public:
  /// The number of parameters is not known at compile time: see `parameter_count()`.
  static constexpr int size = dynamic;

  /// A sum with no terms. A fit refuses it until one is added.
  DynamicSum() = default;

  /// A sum with the terms of a shape or of a Sum.
  template <FixedStockModel Model>
  DynamicSum(const Model& model) {
    *this += model;
  }

  /// Appends the terms of any stock model. That is taken by value, so that a sum can be added to itself.
  template <StockModel Model>
  DynamicSum& operator+=(Model model) {
    model.for_each_term([&](const auto& shape, Index /*offset*/) { append(shape); });
    return *this;
  }

  /// Appends the library's shape of this name, with this origin if the shape has one. It returns false, and adds
  /// nothing, if there is no such shape.
  ///
  /// The names are those of the classes, "polynomial0" to "polynomial6", "linear", "quadratic" and "cubic". Letter
  /// case, underscores, hyphens and blanks are ignored.
  [[nodiscard]] bool add(std::string_view name, double origin = 0) {
    const std::string key = detail::simplify_shape_name(name);
    if (key == "constant" || key == "polynomial0") append(Constant());
    else if (key == "line" || key == "linear" || key == "polynomial1") append(Line(origin));
    else if (key == "polynomial2" || key == "quadratic") append(Polynomial<2>(origin));
    else if (key == "polynomial3" || key == "cubic") append(Polynomial<3>(origin));
    else if (key == "polynomial4") append(Polynomial<4>(origin));
    else if (key == "polynomial5") append(Polynomial<5>(origin));
    else if (key == "polynomial6") append(Polynomial<6>(origin));
    else if (key == "exponential") append(Exponential(origin));
    else if (key == "powerlaw") append(PowerLaw());
    else if (key == "gaussian") append(Gaussian());
    else if (key == "lorentzian") append(Lorentzian());
    else if (key == "pseudovoigt") append(PseudoVoigt());
    else if (key == "logistic") append(Logistic());
    else if (key == "dampedsinusoid") append(DampedSinusoid(origin));
    else if (key == "gaussian2d") append(Gaussian2d());
    else return false;
    return true;
  }

  /// The value at x, for the parameters p. It is NaN if p has the wrong length, or if a term does not take such an x.
  template <class X, class Parameters>
  auto operator()(const X& x, const Parameters& p) const {
    using T = std::remove_cvref_t<decltype(*p.data())>;
    if (static_cast<Index>(p.size()) != parameter_count_) return T(detail::not_a_number<float>);
    T sum = 0;
    for_each_term([&]<class Form>(const Form& shape, Index offset) {
      if constexpr (Form::takes(detail::dimension_of_point<X>())) sum += shape.value(x, p.data() + offset);
      else sum = T(detail::not_a_number<float>);
    });
    return sum;
  }

  /// The names of the parameters. One that several terms use is numbered, as in centre_1 and centre_2.
  [[nodiscard]] Names names() const { return detail::names_of(*this); }

  /// The number of parameters of all the terms together.
  [[nodiscard]] Index parameter_count() const { return parameter_count_; }

  /// Whether every term takes an x with this many predictors, where 0 stands for a plain number.
  [[nodiscard]] bool takes(int dimension) const {
    bool all_take_it = true;
    for_each_term([&](const auto& shape, Index /*offset*/) { all_take_it = all_take_it && shape.takes(dimension); });
    return all_take_it;
  }

  /// Calls `visit(shape, offset)` for each term, with the index of the term's first parameter.
  template <class Visit>
  void for_each_term(Visit visit) const {
    for (const Entry& term : terms_) std::visit([&](const auto& shape) { visit(shape, term.offset); }, term.shape);
  }

 private:
  /// A shape is evaluated on many types of dual number, which rules out a virtual function.
  using AnyShape = std::variant<Constant, Line, Polynomial<2>, Polynomial<3>, Polynomial<4>, Polynomial<5>,
                                Polynomial<6>, Exponential, PowerLaw, Gaussian, Lorentzian, PseudoVoigt, Logistic,
                                DampedSinusoid, Gaussian2d, MoreShapes...>;

  struct Entry {
    AnyShape shape;
    Index offset;  ///< the index of the term's first parameter
  };

  template <class Form>
  void append(const Form& shape) {
    constexpr bool is_known = detail::is_alternative_of<Form, AnyShape>;
    static_assert(is_known, "Name any further shape in the type of the sum, as in DynamicSum<Polynomial<7>>.");
    if constexpr (is_known) terms_.push_back({shape, parameter_count_});
    parameter_count_ += Form::size;
  }

  std::vector<Entry> terms_;
  Index parameter_count_ = 0;
};

/// The DynamicSum of the terms of a, followed by those of b.
template <class... MoreShapes, StockModel Model>
DynamicSum<MoreShapes...> operator+(DynamicSum<MoreShapes...> a, const Model& b) {
  a += b;
  return a;
}

/// The same where only b is chosen at run time.
template <FixedStockModel Model, class... MoreShapes>
DynamicSum<MoreShapes...> operator+(const Model& a, const DynamicSum<MoreShapes...>& b) {
  return DynamicSum<MoreShapes...>(a) + b;
}

}  // namespace models
}  // namespace residua::RESIDUA_TARGET
