#pragma once

#include <algorithm>
#include <optional>

#include "residua/iteration/diagnosis/curvature_check.hpp"
#include "residua/iteration/diagnosis/diagnosis.hpp"
#include "residua/iteration/diagnosis/nearest_answer.hpp"

namespace residua::detail {

/// Sets the covariance from the Gauss-Newton model at the model's point. False if that needs a QR factor.
template <class Model, class Scalar, int N>
bool measure_uncertainty(Model& model, Uncertainty<Scalar, N>& uncertainty) {
  return uncertainty.set_from_model(model.gauss_newton.quadratic, model.parameters_on_bound(),
                                    model.problem.accuracy().rank_tolerance, model.gauss_newton.factor);
}

/// The check of a point where a descent has converged or stalled. A regular minimum passes at once, and any other point
/// of a least-squares solve gets a Diagnosis. Each function returns the final status, or nothing where the solve must
/// go on from the model's point.
template <class Model>
class MinimumCheck {
  using Scalar = typename Model::Scalar;
  using Errors = Uncertainty<Scalar, Model::Vec::SizeAtCompileTime>;

 public:
  MinimumCheck(Model& model, const ConvergenceTest<Model>& convergence, bool may_move)
      : model_(model), convergence_(convergence), probes_(model, may_move) {}

  Cause cause;  ///< of the last status, where it is not the usual one

  std::optional<Status> of_objective(Status status) {
    return CurvatureCheck(model_, probes_).of_objective(status, convergence_);
  }

  /// It leaves the covariance in `uncertainty`.
  std::optional<Status> of_least_squares(Status status, bool has_stepped, Errors& uncertainty) {
    cause = {};
    if (model_.order == Order::gradient && !model_.rebuild(Order::gauss_newton)) return Status::stalled;
    if (improves_problem()) return std::nullopt;
    if (!measure_uncertainty(model_, uncertainty)) {
      model_.uses_qr = model_.keeps_qr = true;
      return std::nullopt;
    }
    if (status == Status::stalled && convergence_.has_levelled_off())
      return diagnose(Descent::levelled_off, uncertainty);
    if (status == Status::stalled && !convergence_.is_gauss_newton_step_noise())
      return diagnose(Descent::stalled, uncertainty);
    if (moves_to_nearest_answer()) return std::nullopt;
    if (is_exact_fit()) return Status::converged;
    // Newton's method is drawn to saddles, and any method may have been started on one.
    if (model_.order == Order::newton || (!has_stepped && model_.find_hessian())) {
      const std::optional<Status> finding = CurvatureCheck(model_, probes_).of_stationary_point();
      if (finding != Status::converged) return finding;
    }
    const bool is_step_short =
        convergence_.needs_last_step() || model_.is_negligible(model_.gauss_newton.step, Scalar(longest_trusted_step));
    return model_.gauss_newton.has_full_rank() && is_step_short ? Status::converged
                                                                : diagnose(Descent::stationary, uncertainty);
  }

 private:
  RESIDUA_OUTLINE std::optional<Status> diagnose(Descent descent, Errors& uncertainty) {
    model_.uses_qr = true;
    if (!model_.gauss_newton.quadratic.has_qr_factor() && !model_.rebuild(Order::gauss_newton)) return Status::stalled;
    const ScopedValue by_qr(model_.uses_qr, true);  // Rebuilding may have found that the next steps can do without.
    measure_uncertainty(model_, uncertainty);
    Diagnosis<Model> diagnosis(model_, probes_, uncertainty);
    const std::optional<Status> status = diagnosis.run(descent);
    if (probes_.move_on()) {
      has_retuned_ = false;
      return std::nullopt;
    }
    cause = diagnosis.cause;
    return status;
  }

  /// Lets the problem make itself more accurate. True if it has, so that the solve must go on.
  bool improves_problem() {
    const auto& here = model_.gauss_newton;
    const CandidateMinimum<Scalar> candidate{here.factor.smallest_pivot(), here.is_ill_conditioned(), !has_retuned_,
                                             convergence_.has_levelled_off()};
    const Improvement improvement = model_.problem.improve(model_.x.data(), candidate);
    if (improvement == Improvement::tuning) has_retuned_ = true;
    if (improvement == Improvement::cost) model_.forget_costs();
    return improvement != Improvement::none;
  }

  bool moves_to_nearest_answer() {
    if (!model_.has_free_directions() || returns_left_ == 0) return false;
    if (!NearestAnswer<Model>(model_, convergence_.tolerance()).move_there()) return false;
    --returns_left_;
    model_.problem.forget_tuning();  // It was for the point that has been left.
    has_retuned_ = false;
    return true;
  }

  /// Whether the residuals are at rounding level, which makes this a global minimum.
  [[nodiscard]] bool is_exact_fit() const {
    const Scalar data = model_.problem.accuracy().data_norm;
    const Scalar size =
        data > 0 ? data
                 : std::min(scaled_norm(model_.gauss_newton.quadratic.scale, model_.start), model_.first_residual_norm);
    return model_.residual_norm() <=
           exact_fit_margin * (epsilon<Scalar> * size + model_.problem.accuracy().residual_noise);
  }

  Model& model_;
  const ConvergenceTest<Model>& convergence_;
  Probes<Model> probes_;
  bool has_retuned_ = false;  ///< the problem has dropped its tuning since the last move
  int returns_left_ = 3;      ///< moves along a valley; a second is needed only where the solve goes on after the first
};

}  // namespace residua::detail
