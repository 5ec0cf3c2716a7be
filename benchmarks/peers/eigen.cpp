#include <unsupported/Eigen/LevenbergMarquardt>

#include "peers/peers.hpp"

namespace bench {
namespace {

class Functor : public Eigen::DenseFunctor<double> {
 public:
  explicit Functor(const Task& task)
      : DenseFunctor(task.size(), task.points()), task_(&task), scratch_(task.points()) {}

  int operator()(const InputType& p, ValueType& residuals) const {
    task_->residuals(p.data(), residuals.data());
    return 0;
  }

  int df(const InputType& p, JacobianType& jacobian) {
    task_->linearise(p.data(), scratch_.data(), jacobian.data(), Eigen::ColMajor);
    return 0;
  }

 private:
  const Task* task_;
  Eigen::VectorXd scratch_;
};

}  // namespace

Eigen::VectorXd solve_with_eigen(const Task& task, const Settings& settings) {
  Functor functor(task);
  Eigen::LevenbergMarquardt<Functor> solver(functor);
  solver.setFtol(settings.tolerance);
  solver.setXtol(1e-12);
  solver.setMaxfev(peer_iteration_limit);
  Eigen::VectorXd parameters = task.start;
  solver.minimize(parameters);
  return parameters;
}

}  // namespace bench
