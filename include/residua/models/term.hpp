#pragma once

#include <algorithm>
#include <vector>

#include "residua/model/curve_source.hpp"
#include "residua/models/sample.hpp"
#include "residua/models/shape.hpp"

namespace residua::detail {

/// A shape with its type hidden, so that one search serves every sum. Its parameters refer to an origin in the sample.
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
        is_easy(&Form::is_easy),
        moves(&Form::moves),
        tidy(&Form::tidy),
        split(&Form::split),
        fill(&fill_as<Form>),
        propose(&propose_as<Form>),
        restore(&restore_as<Form>) {}

  const void* shape;
  Index offset;  ///< of its first parameter in the model's
  Index size;
  Breadth breadth;
  int sorted_by;
  double origin;  ///< or a power law's unit
  bool (*is_easy)(int);
  bool (*moves)(int);
  void (*tidy)(Bounded);
  bool (*split)(double*, double*);
  void (*fill)(const void*, const Sample<Dimension>&, const Data&, const double*, Index, Block<double>);
  void (*propose)(Clues<Dimension>&);
  bool (*restore)(const void*, const Sample<Dimension>&, double*);  ///< to the shape's own origin

  /// Whether the same parameters give both the same curve.
  [[nodiscard]] bool is_like(const Term& other) const { return fill == other.fill && origin == other.origin; }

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
    const Form copy = static_cast<const Form*>(form)->placed(sample, p);
    Values(copy, x, Form::size).template run<typename Values::Traits::Duals>(p, first, block);
  }

  template <class Form>
  static void propose_as(Clues<Dimension>& clues) {
    if constexpr (Form::breadth != Breadth::linear) Form::propose(clues);
  }

  template <class Form>
  static bool restore_as(const void* form, const Sample<Dimension>& sample, double* p) {
    const Form& own = *static_cast<const Form*>(form);
    return own.adopt(own.placed(sample, p), p);
  }
};

/// The sum of some of a model's terms over a sample. Its parameters are those of these terms, end to end.
template <int Dimension>
class TermSource final : public Source<double> {
 public:
  explicit TermSource(const Sample<Dimension>& sample) : sample_(sample) {
    rows = sample.size();
    for (std::size_t k = 0; k < x_.count; ++k) x_.columns[k] = sample.column(sample[0].x[k]);
  }

  std::vector<const Term<Dimension>*> terms;

  Cause open(const double* /*p*/, Index /*size*/) override { return {}; }

  /// Each term leaves its values in the column after its own, from where they are added up before the next is run.
  void fill(const double* p, Index first, const Block<double>& block) override {
    const Buffer<double, block_rows + 16> total(block.rows, 1);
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
