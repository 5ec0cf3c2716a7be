#pragma once

#include <Eigen/Core>

/// Other libraries' linear solvers. A timed call includes the copy of A that a peer needs to leave the data untouched.
namespace bench {

using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd eigen_householder(const MatrixXd& a, const VectorXd& b);
MatrixXd eigen_householder_sides(const MatrixXd& a, const MatrixXd& b);
VectorXd eigen_normal_equations(const MatrixXd& a, const VectorXd& b, double mu = 0);
VectorXd eigen_minimum_norm(const MatrixXd& a, const VectorXd& b);

/// The textbook method of Lawson and Hanson on the normal equations, with a new Cholesky factor for each active set.
VectorXd eigen_non_negative(const MatrixXd& a, const VectorXd& b);

#ifdef RESIDUA_BENCHMARK_OPENBLAS
void use_one_blas_thread();
VectorXd lapack_dgels(const MatrixXd& a, const VectorXd& b);
VectorXd lapack_total(const MatrixXd& a, const VectorXd& b);
#endif

#ifdef RESIDUA_BENCHMARK_GSL
VectorXd gsl_cross_validated(const MatrixXd& a, const VectorXd& b);
/// A column for each mu.
MatrixXd gsl_damping_path(const MatrixXd& a, const VectorXd& b, const VectorXd& mu);
#endif

}  // namespace bench
