#include <gsl/gsl_errno.h>
#include <gsl/gsl_multifit_nlinear.h>

#include <memory>

#include "peers/peers.hpp"

#ifdef RESIDUA_BENCHMARK_OPENBLAS
extern "C" void openblas_set_num_threads(int);
#endif

namespace bench {
namespace {

struct GslContext {
  const Task* task;
  Eigen::VectorXd buffer;
};

int residuals(const gsl_vector* p, void* context, gsl_vector* out) {
  auto& [task, buffer] = *static_cast<GslContext*>(context);
  task->residuals(p->data, out->stride == 1 ? out->data : buffer.data());
  // While it takes differences, GSL asks for the residuals in a column of its row-major Jacobian.
  if (out->stride != 1) {
    Eigen::VectorXd::Map(out->data, buffer.size(), Eigen::InnerStride<>(static_cast<Eigen::Index>(out->stride))) =
        buffer;
  }
  return GSL_SUCCESS;
}

int jacobian(const gsl_vector* p, void* context, gsl_matrix* out) {
  auto& [task, buffer] = *static_cast<GslContext*>(context);
  task->linearise(p->data, buffer.data(), out->data, Eigen::RowMajor);
  return GSL_SUCCESS;
}

}  // namespace

Eigen::VectorXd solve_with_gsl(const Task& task, const Settings& settings) {
#ifdef RESIDUA_BENCHMARK_OPENBLAS
  openblas_set_num_threads(1);
#endif
  gsl_set_error_handler_off();
  GslContext context{&task, Eigen::VectorXd(task.points())};
  gsl_multifit_nlinear_fdf function{};
  function.f = residuals;
  function.df = task.differences ? nullptr : jacobian;
  function.n = static_cast<std::size_t>(task.points());
  function.p = static_cast<std::size_t>(task.size());
  function.params = &context;

  auto options = gsl_multifit_nlinear_default_parameters();
  options.solver = gsl_multifit_nlinear_solver_cholesky;
  options.trs = settings.variant == 0 ? gsl_multifit_nlinear_trs_lm : gsl_multifit_nlinear_trs_dogleg;
  const std::unique_ptr<gsl_multifit_nlinear_workspace, decltype(&gsl_multifit_nlinear_free)> solver(
      gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &options, function.n, function.p),
      gsl_multifit_nlinear_free);
  const auto start = gsl_vector_const_view_array(task.start.data(), function.p);
  gsl_multifit_nlinear_init(&start.vector, &function, solver.get());

  // GSL's driver ignores its tolerance on the cost, so the test is made here.
  const auto chi_square = [&] { return Eigen::VectorXd::Map(solver->f->data, task.points()).squaredNorm(); };
  double before = chi_square();
  for (int iteration = 0; iteration < peer_iteration_limit; ++iteration) {
    if (gsl_multifit_nlinear_iterate(solver.get()) != GSL_SUCCESS) break;
    const double after = chi_square();
    if (before - after <= settings.tolerance * before) break;
    before = after;
  }
  return Eigen::VectorXd::Map(solver->x->data, task.size());
}

}  // namespace bench
