#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "residua/algebra/conjugate_gradients.hpp"
#include "residua/core/random.hpp"
#include "residua/iteration/local_model.hpp"

namespace residua::detail {

/// The Hessian H of an objective in its free parameters, known only by its products with vectors. Each costs a
/// gradient, and the memory is that of a few vectors.
template <class Model>
class ImplicitHessian {
  using Scalar = typename Model::Scalar;
  using Vec = typename Model::Vec;

 public:
  explicit ImplicitHessian(Model& model)
      : model_(model), nearby_(model.x.size()), scale_(free_part(Vec::Ones(model.x.size()))) {
    const Scalar length = std::max(norm(model.x), norm(model.start));
    magnitude_ = length > 0 ? length / std::sqrt(static_cast<Scalar>(model.x.size())) : 1;
    model.problem.forget_tuning();  // a parameter that does nothing here may do something nearby
    equilibrate();
  }

  struct Answer {
    Vec solution;      ///< or else a direction in which the curvature is not positive
    bool is_positive;  ///< whether all the curvature that was met is
  };

  /// Solves H v = b by conjugate gradients, for no longer than the solve itself has taken, or 100 products.
  ///
  /// While the curvature that they meet is positive, the residual loses nothing along an eigenvector whose own is not.
  /// So they cannot finish at a saddle, unless b has almost no share in the way down from it.
  Answer solve(const Vec& b) {
    const Vec scaled_b = scale_.cwiseProduct(b);
    const Scalar length = norm(scaled_b);
    if (!(length > 0)) return {Vec::Zero(b.size()), true};
    ConjugateGradients<Vec> cg(Vec::Zero(b.size()), scaled_b / length);
    const Scalar enough = Scalar(1e-4) / static_cast<Scalar>(b.size());
    Vec product;
    Scalar squares = 1;
    for (int k = 0; k < std::max(model_.monitor.budget.evaluations, 100) && squares > enough; ++k) {
      cg.update_direction(cg.residual, squares);
      if (!multiply(cg.direction, product)) break;
      const Scalar curvature = cg.direction.dot(product);
      if (!(curvature > 0)) return {scale_.cwiseProduct(cg.direction), false};
      cg.step(squares / curvature, product);
      squares = cg.residual.squaredNorm();
    }
    return {length * scale_.cwiseProduct(cg.solution), true};
  }

  /// A right side with a share in every direction, whatever the symmetries of the problem.
  Vec arbitrary() { return free_part(draw().cwiseQuotient(scale_)); }

  /// The step in this direction whose largest entry is as large as the parameters are.
  [[nodiscard]] Vec stretch(const Vec& direction) const {
    return direction / direction.cwiseAbs().maxCoeff() * magnitude_;
  }

  /// About twice what the objective gains over such a step in its strongest parameter.
  [[nodiscard]] Scalar rise() const { return steepest_ * magnitude_ * magnitude_; }

 private:
  /// Finds the scale S that gives the rows of S H S one length, by Ruiz's iteration on lengths that products with
  /// random vectors show. Its range is limited, so that one step can move all the parameters by more than rounding.
  void equilibrate() {
    Vec first;
    Vec second;
    for (int k = 0; k < 4 && multiply(draw(), first) && multiply(draw(), second); ++k) {
      const Vec lengths = first.cwiseAbs().cwiseMax(second.cwiseAbs());
      const Scalar longest = lengths.maxCoeff();
      if (!(longest > 0)) return;
      if (k == 0) steepest_ = longest;
      for (Index j = 0; j < lengths.size(); ++j) scale_[j] /= lengths[j] > 0 ? std::sqrt(lengths[j] / longest) : 1;
      scale_ = free_part((scale_ / scale_.maxCoeff()).cwiseMax(epsilon_to<Scalar>(7, 16)));
    }
  }

  /// S H S v. False where the gradient is not defined.
  bool multiply(const Vec& v, Vec& product) {
    const Vec& x = model_.x;
    const Scalar share = cbrt_epsilon<Scalar> * magnitude_ / scale_.cwiseProduct(v).cwiseAbs().maxCoeff();
    if (!std::isfinite(share)) return false;
    const Vec step = share * scale_.cwiseProduct(v);
    const Vec ahead = model_.box.move(x, step);
    // What a bound cuts off the step is made up by one in the other direction.
    const Vec behind = model_.box.move(x, (ahead.array() == (x + step).array()).select(Scalar(0), ahead - x - step));
    if (!model_.probe_derivatives(ahead, Order::gradient, nearby_)) return false;
    product = nearby_.gradient;
    if (behind != x && !model_.probe_derivatives(behind, Order::gradient, nearby_)) return false;
    product = scale_.cwiseProduct(product - (behind != x ? nearby_ : model_.gauss_newton.quadratic).gradient) / share;
    return true;
  }

  /// Scattered signs, with sizes from 1 to 2.
  Vec draw() {
    Vec result = scale_;
    for (Scalar& entry : result) {
      entry = pseudo_random<Scalar>(drawn_++);
      entry += std::copysign(Scalar(1), entry);
    }
    return result;
  }

  [[nodiscard]] Vec free_part(const Vec& v) const { return model_.gauss_newton.held.select(Scalar(0), v); }

  Model& model_;
  Quadratic<Scalar, Vec::SizeAtCompileTime> nearby_;
  Vec scale_;             ///< S; 0 for a held parameter
  Scalar magnitude_ = 1;  ///< the root mean square of the parameters
  Scalar steepest_ = 0;   ///< about the length of the longest row of H
  Index drawn_ = 0;
};

}  // namespace residua::detail
