#include "peers/linear.hpp"

#include <Eigen/Cholesky>
#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <vector>

#ifdef RESIDUA_BENCHMARK_GSL
#include <gsl/gsl_multifit.h>
#endif

#ifdef RESIDUA_BENCHMARK_OPENBLAS
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void openblas_set_num_threads(int);
void dgels_(const char*, const int*, const int*, const int*, double*, const int*, double*, const int*, double*,
            const int*, int*, std::size_t);
void dgesvd_(const char*, const char*, const int*, const int*, double*, const int*, double*, double*, const int*,
             double*, const int*, double*, const int*, int*, std::size_t, std::size_t);
}
// NOLINTEND(readability-identifier-naming)
#endif

namespace bench {
namespace {

/// The lower triangle of A'A.
MatrixXd products(const MatrixXd& a) {
  MatrixXd result = MatrixXd::Zero(a.cols(), a.cols());
  result.selfadjointView<Eigen::Lower>().rankUpdate(a.transpose());
  return result;
}

}  // namespace

VectorXd eigen_householder(const MatrixXd& a, const VectorXd& b) { return a.householderQr().solve(b); }
MatrixXd eigen_householder_sides(const MatrixXd& a, const MatrixXd& b) { return a.householderQr().solve(b); }

VectorXd eigen_normal_equations(const MatrixXd& a, const VectorXd& b, double mu) {
  MatrixXd matrix = products(a);
  matrix.diagonal().array() += mu;
  return matrix.llt().solve(a.transpose() * b);
}

VectorXd eigen_minimum_norm(const MatrixXd& a, const VectorXd& b) {
  Eigen::CompleteOrthogonalDecomposition<MatrixXd> factor(a.rows(), a.cols());
  factor.setThreshold(1e-12);  // the default takes the rounding of a long column for rank
  return factor.compute(a).solve(b);
}

VectorXd eigen_non_negative(const MatrixXd& a, const VectorXd& b) {
  const MatrixXd matrix = products(a).selfadjointView<Eigen::Lower>();
  const VectorXd right_side = a.transpose() * b;
  VectorXd x = VectorXd::Zero(a.cols());
  std::vector<Eigen::Index> freed;
  const auto free = [&] { return Eigen::ArrayX<Eigen::Index>::Map(freed.data(), std::ssize(freed)); };
  for (Eigen::Index round = 0, best = 0; round < 3 * a.cols(); ++round) {
    VectorXd descent = right_side - matrix * x;
    descent(free()).setZero();
    if (descent.maxCoeff(&best) <= 1e-12 * right_side.norm()) break;
    freed.push_back(best);
    for (double fraction = 0; fraction < 1;) {
      const VectorXd now = x(free());
      const VectorXd target = MatrixXd(matrix(free(), free())).llt().solve(VectorXd(right_side(free())));
      const VectorXd reach = (target.array() < 0).select(now.array() / (now - target).array(), 2);
      fraction = std::min(reach.minCoeff(), 1.0);
      x(free()) = (reach.array() <= fraction).select(0, now + fraction * (target - now));
      std::erase_if(freed, [&](Eigen::Index j) { return x[j] <= 0; });
    }
  }
  return x;
}

#ifdef RESIDUA_BENCHMARK_OPENBLAS
namespace {

/// Calls a routine twice, as LAPACK has it: for the best size of its workspace, and then to do the work.
template <class Routine>
void with_workspace(Routine routine) {
  double best = 0;
  routine(&best, -1);
  VectorXd work(static_cast<int>(best));
  routine(work.data(), static_cast<int>(best));
}

}  // namespace

void use_one_blas_thread() { openblas_set_num_threads(1); }

VectorXd lapack_dgels(const MatrixXd& a, const VectorXd& b) {
  MatrixXd factor = a;
  VectorXd x = b;
  const auto rows = static_cast<int>(a.rows());
  const auto columns = static_cast<int>(a.cols());
  const int one = 1;
  int info = 0;
  with_workspace([&](double* work, int size) {
    dgels_("N", &rows, &columns, &one, factor.data(), &rows, x.data(), &rows, work, &size, &info, 1);
  });
  return x.head(columns);
}

VectorXd lapack_total(const MatrixXd& a, const VectorXd& b) {
  const auto rows = static_cast<int>(a.rows());
  const auto columns = static_cast<int>(a.cols() + 1);
  MatrixXd both(rows, columns);
  both << a, b;
  MatrixXd vectors(columns, columns);
  VectorXd values(columns);
  int info = 0;
  with_workspace([&](double* work, int size) {
    dgesvd_("N", "A", &rows, &columns, both.data(), &rows, values.data(), nullptr, &rows, vectors.data(), &columns,
            work, &size, &info, 1, 1);
  });
  return -vectors.row(a.cols()).head(a.cols()) / vectors(a.cols(), a.cols());
}
#endif

#ifdef RESIDUA_BENCHMARK_GSL
namespace {

/// GSL's singular value decomposition of A, and the damped solutions that it gives.
class GslRidge {
 public:
  GslRidge(const MatrixXd& a, const VectorXd& b)
      : rows_(a),
        a_(gsl_matrix_view_array(rows_.data(), size(a.rows()), size(a.cols()))),
        b_(b),
        b_view_(view(b_)),
        workspace_(gsl_multifit_linear_alloc(size(a.rows()), size(a.cols()))) {
    gsl_multifit_linear_svd(&a_.matrix, workspace_);
  }
  GslRidge(const GslRidge&) = delete;
  GslRidge& operator=(const GslRidge&) = delete;
  ~GslRidge() { gsl_multifit_linear_free(workspace_); }

  VectorXd solve(double root_of_mu) {
    VectorXd x(rows_.cols());
    gsl_vector_view result = view(x);
    double residual = 0;
    double length = 0;
    gsl_multifit_linear_solve(root_of_mu, &a_.matrix, &b_view_.vector, &result.vector, &residual, &length, workspace_);
    return x;
  }

  double cross_validated_root() {
    VectorXd grid(50);
    VectorXd scores(50);
    gsl_vector_view grid_view = view(grid);
    gsl_vector_view scores_view = view(scores);
    double root = 0;
    double score = 0;
    gsl_multifit_linear_gcv(&b_view_.vector, &grid_view.vector, &scores_view.vector, &root, &score, workspace_);
    return root;
  }

 private:
  static std::size_t size(Eigen::Index count) { return static_cast<std::size_t>(count); }
  static gsl_vector_view view(VectorXd& v) { return gsl_vector_view_array(v.data(), size(v.size())); }

  Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> rows_;
  gsl_matrix_view a_;
  VectorXd b_;
  gsl_vector_view b_view_;
  gsl_multifit_linear_workspace* workspace_;
};

}  // namespace

VectorXd gsl_cross_validated(const MatrixXd& a, const VectorXd& b) {
  GslRidge ridge(a, b);
  return ridge.solve(ridge.cross_validated_root());
}

MatrixXd gsl_damping_path(const MatrixXd& a, const VectorXd& b, const VectorXd& mu) {
  GslRidge ridge(a, b);
  MatrixXd solutions(a.cols(), mu.size());
  for (Eigen::Index k = 0; k < mu.size(); ++k) solutions.col(k) = ridge.solve(std::sqrt(mu[k]));
  return solutions;
}
#endif

}  // namespace bench
