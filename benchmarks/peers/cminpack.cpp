#include "peers/minpack.hpp"
#include "peers/peers.hpp"

namespace bench {
namespace {

struct Context {
  const Task* task;
  Eigen::VectorXd scratch;  ///< MINPACK's residuals must not change while it asks for the Jacobian
};

int values(void* context, int, int, const double* p, double* residuals, int) {
  static_cast<Context*>(context)->task->residuals(p, residuals);
  return 0;
}

int values_or_jacobian(void* context, int m, int n, const double* p, double* residuals, double* jacobian, int,
                       int request) {
  if (request != 2) return values(context, m, n, p, residuals, request);
  auto& [task, scratch] = *static_cast<Context*>(context);
  task->linearise(p, scratch.data(), jacobian, Eigen::ColMajor);
  return 0;
}

}  // namespace

Eigen::VectorXd solve_with_cminpack(const Task& task, const Settings& settings) {
  Context context{&task, Eigen::VectorXd(task.points())};
  Minpack minpack(task.points(), task.size());
  minpack.cost_tolerance = settings.tolerance;
  Eigen::VectorXd parameters = task.start;
  if (task.differences) {
    minpack.solve_by_differences(values, &context, parameters);
  } else {
    minpack.solve(values_or_jacobian, &context, parameters);
  }
  return parameters;
}

}  // namespace bench
