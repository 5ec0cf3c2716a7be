#pragma once

// The terms of a stock model with their types erased, so that one compiled search for a start serves every sum.

#include <algorithm>
#include <vector>

#include "residua/model/curve_source.hpp"
#include "residua/models/sample.hpp"
#include "residua/models/shape.hpp"

namespace residua::detail {

/// A view of one shape in a sum, with the hooks of Shape as function pointers. During the search its parameters refer
/// to an origin within the sample.
template <int Dimension>
struct Term {
  using Data = Predictors<Dimension>;

  template <class Form>
  Term(const Form& its_shape, Index its_offset)
      : shape(&its_shape),
        offset(its_offset),
        size(Form::size),
        breadth(Form::breadth),
        sorted_by(Form::sorted_by),
        origin(origin_of(its_shape)),
        is_linear(&Form::is_linear),
        depends_on_origin(&Form::depends_on_origin),
        canonicalise(&Form::canonicalise),
        split(&Form::split),
        propose(&propose_as<Form>),
        fill(&fill_as<Form>),
        restore_origin(&restore_origin_as<Form>) {}

  const void* shape;
  Index offset;  ///< the index of its first parameter among the model's
  Index size;
  Breadth breadth;
  int sorted_by;
  double origin;  ///< the shape's own origin, or the unit of a power law
  bool (*is_linear)(int);
  bool (*depends_on_origin)(int);
  void (*canonicalise)(BoundedParameters);
  bool (*split)(double*, double*);
  void (*propose)(Clues<Dimension>&);
  /// Writes the term's derivatives and values, for the rows from `first` on.
  void (*fill)(const void* shape, const Sample<Dimension>&, const Data& x, const double* p, Index first, Block<double>);
  /// Converts p to the shape's own origin. It returns false if a parameter is then out of range.
  bool (*restore_origin)(const void* shape, const Sample<Dimension>&, double* p);

  /// Whether both terms have the same shape and origin, so that they can exchange their parameters.
  [[nodiscard]] bool has_shape_of(const Term& other) const { return fill == other.fill && origin == other.origin; }

 private:
  template <class Form>
  static double origin_of(const Form& form) {
    if constexpr (requires { form.origin; }) return form.origin;
    else if constexpr (requires { form.unit; }) return form.unit;
    else return 0;
  }

  template <class Form>
  static void fill_as(const void* form, const Sample<Dimension>& sample, const Data& x, const double* p, Index first,
                      Block<double> block) {
    using Values = Curve<const Form, Data, double, Form::size>;
    const Form copy = static_cast<const Form*>(form)->with_origin_in(sample, p);
    Values(copy, x, Form::size).template run<typename Values::Traits::Duals>(p, first, block);
  }

  template <class Form>
  static void propose_as(Clues<Dimension>& clues) {
    if constexpr (Form::breadth != Breadth::linear) Form::propose(clues);
  }

  template <class Form>
  static bool restore_origin_as(const void* form, const Sample<Dimension>& sample, double* p) {
    const Form& own = *static_cast<const Form*>(form);
    return own.convert_from(own.with_origin_in(sample, p), p);
  }
};

/// The rows of the sum of some of a model's terms over a sample. Its parameters are those of these terms, in order.
template <int Dimension>
class TermSource final : public Source<double> {
 public:
  explicit TermSource(const Sample<Dimension>& sample) : sample_(sample) {
    rows = sample.size();
    for (std::size_t k = 0; k < x_.count; ++k) x_.columns[k] = sample.column(sample[0].x[k]);
  }

  std::vector<const Term<Dimension>*> terms;

  Cause open(const double* /*p*/, Index /*size*/) override { return {}; }

  /// A term writes its values in the column after its derivatives, which is the next term's first column. So they are
  /// added to the total before the next term runs. Where only values are wanted, a stride of 0 makes all columns one.
  void fill(const double* p, Index first, const Block<double>& block) override {
    const Buffer<double, block_rows + max_lanes> total(block.rows, 1);
    total.fill(0);
    Block<double> part{block.data, block.rows, 0, block.columns == 1 ? 0 : block.stride};
    for (const Term<Dimension>* term : terms) {
      part.columns = term->size + 1;
      term->fill(term->shape, sample_, x_, p, first, part);
      part.data = part.last_column();
      add_multiple(1.0, part.data, total.data, block.rows);
      p += term->size;
    }
    std::copy_n(total.data, block.rows, block.last_column());
  }

 private:
  const Sample<Dimension>& sample_;
  Predictors<Dimension> x_;
};

}  // namespace residua::detail
