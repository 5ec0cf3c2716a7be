// Linear fits against Eigen, LAPACK and GSL. Residua's times include its input checks and the covariance.
//
//   benchmark_linear [--tables=tall,tiny,features]

#include "peers/linear.hpp"

#include <random>
#include <residua/residua.hpp>

#include "support/arguments.hpp"
#include "support/table.hpp"
#include "support/timing.hpp"

namespace {

using namespace bench;
using Eigen::Index;

MatrixXd uniform(Index rows, Index columns) {
  static std::mt19937_64 generator(1);
  return MatrixXd::NullaryExpr(rows, columns, [] { return std::uniform_real_distribution(-1.0, 1.0)(generator); });
}

/// b = A x + noise, with all entries uniform.
struct System {
  System(Index rows, Index columns, double noise = 0.01)
      : a(uniform(rows, columns)), b(a * uniform(columns, 1) + noise * uniform(rows, 1)) {}

  [[nodiscard]] std::string shape() const { return std::to_string(a.rows()) + " x " + std::to_string(a.cols()); }

  MatrixXd a;
  VectorXd b;
};

std::string difference(const MatrixXd& ours, const MatrixXd& theirs) {
  return rounded((ours - theirs).norm() / theirs.norm(), 1);
}

void time_tall_systems() {
  print_header({"A", "Residua", "Eigen QR", "ratio", "Eigen A'A", "LAPACK dgels", "difference from QR"});
  Ratios ratios;
  for (const auto& [rows, columns] : std::initializer_list<std::pair<Index, Index>>{{1000, 4},
                                                                                    {1000, 16},
                                                                                    {10000, 4},
                                                                                    {10000, 8},
                                                                                    {10000, 32},
                                                                                    {100000, 8},
                                                                                    {100000, 16},
                                                                                    {1000000, 4},
                                                                                    {1000000, 8},
                                                                                    {1000000, 16},
                                                                                    {20000, 64},
                                                                                    {20000, 200}}) {
    const System s(rows, columns);
    const auto fit = [&] { return residua::linear_fit(s.a, s.b); };
    const auto peer = [&] { return eigen_householder(s.a, s.b); };
    const double ours = careful_seconds(fit);
    const double theirs = careful_seconds(peer);
    std::string lapack = "not installed";
#ifdef RESIDUA_BENCHMARK_OPENBLAS
    lapack = duration(careful_seconds([&] { return lapack_dgels(s.a, s.b); }));
#endif
    ratios.add(theirs / ours, s.shape());
    print_row({s.shape(), duration(ours), duration(theirs), rounded(theirs / ours),
               duration(careful_seconds([&] { return eigen_normal_equations(s.a, s.b); })), lapack,
               difference(fit().parameters, peer())});
  }
  ratios.print();
}

MatrixXd powers(const VectorXd& x, Index degree) {
  MatrixXd a = MatrixXd::Ones(x.size(), degree + 1);
  for (Index k = 1; k <= degree; ++k) a.col(k) = a.col(k - 1).cwiseProduct(x);
  return a;
}

/// `design()` gives the peers their A.
template <class Ours, class Design>
void compare_tiny(const std::string& name, Ours ours, Design design, const VectorXd& b) {
  const double own_time = careful_seconds(ours);
  const double householder = careful_seconds([&] { return eigen_householder(design(), b); });
  const double normal = careful_seconds([&] { return eigen_normal_equations(design(), b); });
  print_row({name, duration(own_time), duration(householder), rounded(householder / own_time), duration(normal),
             rounded(normal / own_time)});
}

void time_tiny_systems() {
  print_header({"Fit", "Residua", "Eigen QR", "ratio", "Eigen A'A", "ratio"});
  const auto time = [](const std::string& name, const MatrixXd& a, double noise) {
    const VectorXd b = a * uniform(a.cols(), 1) + noise * uniform(a.rows(), 1);
    compare_tiny(name, [&] { return residua::linear_fit(a, b); }, [&]() -> const MatrixXd& { return a; }, b);
  };
  time("line, 10 points", powers(uniform(10, 1), 1), 0.01);
  time("line, 20 points", powers(uniform(20, 1), 1), 0.01);
  time("line, 20 points, noise 1e-6", powers(uniform(20, 1), 1), 1e-6);
  time("50 x 3", uniform(50, 3), 0.01);
  time("100 x 6", uniform(100, 6), 0.01);
  const VectorXd x = uniform(30, 1);
  const VectorXd y = x.array().exp() + 0.01 * uniform(x.size(), 1).array();
  compare_tiny("cubic, 30 points", [&] { return residua::polynomial_fit(x, y, 3); }, [&] { return powers(x, 3); }, y);
}

/// Both sides return their solution.
template <class Ours, class Theirs>
void compare(const std::string& feature, Ours ours, const std::string& peer, Theirs theirs) {
  const double own_time = careful_seconds(ours);
  const double peer_time = careful_seconds(theirs);
  print_row({feature, duration(own_time), peer, duration(peer_time), rounded(peer_time / own_time),
             difference(ours(), theirs())});
}

void time_inputs() {
  const System s(100000, 8);
  const auto householder = [&] { return eigen_householder(s.a, s.b); };
  const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> by_rows = s.a;
  compare(
      "row-major, " + s.shape(), [&] { return residua::linear_fit(by_rows, s.b).parameters; }, "Eigen QR", householder);
  const VectorXd w = uniform(s.a.rows(), 1).array() + 2;
  compare(
      "weights, " + s.shape(), [&] { return residua::linear_fit(s.a, s.b, residua::ResidualWeights{w}).parameters; },
      "Eigen QR", [&] { return eigen_householder(w.asDiagonal() * s.a, w.cwiseProduct(s.b)); });
  const MatrixXd sides = s.a * uniform(8, 20) + 0.01 * uniform(s.a.rows(), 20);
  compare(
      "20 right-hand sides, " + s.shape(), [&] { return residua::linear_fit(s.a, sides).parameters; }, "Eigen QR",
      [&] { return eigen_householder_sides(s.a, sides); });
}

void time_hard_systems() {
  System s(100000, 8);
  const auto fit = [&] { return residua::linear_fit(s.a, s.b).parameters; };
  s.a.col(7) = s.a.col(0) + 1e-7 * s.a.col(7);
  compare("condition 1e7, " + s.shape(), fit, "Eigen QR", [&] { return eigen_householder(s.a, s.b); });
  s.a.col(7) = s.a.col(0);
  compare("rank 7, " + s.shape(), fit, "Eigen COD", [&] { return eigen_minimum_norm(s.a, s.b); });
  s = System(10, 5000);
  compare("minimum norm, " + s.shape(), fit, "Eigen COD", [&] { return eigen_minimum_norm(s.a, s.b); });
}

void time_curves() {
  const VectorXd x = uniform(100000, 1);
  const VectorXd y = (3 * x.array()).sin() + x.array().exp() + 0.01 * uniform(x.size(), 1).array();
  const auto basis = [](auto t) { return std::array{decltype(t)(1), t, sin(3 * t), cos(3 * t), exp(t)}; };
  compare(
      "5 basis functions, 100000 points", [&] { return residua::basis_fit(basis, x, y).parameters; },
      "stored A, Eigen QR",
      [&] {
        MatrixXd a(x.size(), 5);
        a << VectorXd::Ones(x.size()), x, (3 * x.array()).sin(), (3 * x.array()).cos(), x.array().exp();
        return eigen_householder(a, y);
      });
  compare(
      "polynomial of degree 10, 100000 points", [&] { return residua::polynomial_fit(x, y, 10).coefficients(); },
      "stored A, Eigen QR", [&] { return eigen_householder(powers(x, 10), y); });
}

void time_damping() {
  // GSL looks for mu only among the squared singular values, so the columns are graded to put it there.
  System s(10000, 50);
  s.a *= VectorXd(VectorXd::LinSpaced(50, 0, -10).array().exp()).asDiagonal();
  s.b = s.a * uniform(50, 1) + uniform(10000, 1);
  compare(
      "damped, " + s.shape(), [&] { return residua::DampedLeastSquares<double>{2}.solve(s.a, s.b).parameters; },
      "Eigen A'A + mu I", [&] { return eigen_normal_equations(s.a, s.b, 2); });
#ifdef RESIDUA_BENCHMARK_GSL
  const residua::DampedLeastSquares<double> solver{residua::CrossValidated{}};
  compare(
      "mu by cross-validation, " + s.shape(), [&] { return solver.solve(s.a, s.b).parameters; }, "GSL",
      [&] { return gsl_cross_validated(s.a, s.b); });
  const VectorXd mu = VectorXd::LinSpaced(100, -5, 10).array().exp();
  const auto whole_path = [&] {
    const auto path = solver.path(s.a, s.b);
    MatrixXd solutions(s.a.cols(), mu.size());
    for (Index k = 0; k < mu.size(); ++k) solutions.col(k) = path.parameters(mu[k]);
    return solutions;
  };
  compare("path of 100 mu, " + s.shape(), whole_path, "GSL", [&] { return gsl_damping_path(s.a, s.b, mu); });
#endif
}

void time_constraints() {
  for (const System& s : {System(400, 200), System(20000, 200)}) {
    compare(
        "non-negative, " + s.shape(), [&] { return residua::non_negative_fit(s.a, s.b).parameters; },
        "Lawson-Hanson on Eigen's A'A", [&] { return eigen_non_negative(s.a, s.b); });
  }
#ifdef RESIDUA_BENCHMARK_OPENBLAS
  const System s(100000, 8);
  compare(
      "total least squares, " + s.shape(), [&] { return residua::total_least_squares(s.a, s.b).parameters; },
      "LAPACK dgesvd", [&] { return lapack_total(s.a, s.b); });
#endif
}

}  // namespace

int main(int count, char** words) {
  const Arguments arguments(count, words, {{"--tables", {{"tall", "tiny", "features"}}}});
  retain_freed_memory();
#ifdef RESIDUA_BENCHMARK_OPENBLAS
  use_one_blas_thread();
#endif
  print_machine();
  if (arguments.selects("--tables", "tall")) time_tall_systems();
  if (arguments.selects("--tables", "tiny")) time_tiny_systems();
  if (!arguments.selects("--tables", "features")) return 0;
  print_header({"Feature", "Residua", "Peer", "its time", "ratio", "difference"});
  time_inputs();
  time_hard_systems();
  time_curves();
  time_damping();
  time_constraints();
}
