// Streams and linear prediction, beside GSL's large linear accumulators, Eigen, and textbook loops.
//
// "Miss" is the largest error of a parameter or coefficient, against a known answer or the same sums in long double.

#include <Eigen/Cholesky>
#include <Eigen/QR>
#include <cstdint>
#include <random>
#include <residua/residua.hpp>
#include <string>

#include "support/arguments.hpp"
#include "support/table.hpp"
#include "support/timing.hpp"

#ifdef RESIDUA_BENCHMARK_GSL
#include <gsl/gsl_errno.h>
#include <gsl/gsl_multilarge.h>
#endif
#ifdef RESIDUA_BENCHMARK_OPENBLAS
extern "C" void openblas_set_num_threads(int);
#endif

namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

VectorXd noise(Index size) {
  static std::mt19937 generator(1);
  std::normal_distribution<double> normal;
  return VectorXd::NullaryExpr(size, [&] { return normal(generator); });
}

/// Rows of a table in which each peer is set against Residua's time for the same task.
class Contest {
 public:
  /// Times are divided by `items`.
  Contest(std::string task, VectorXd answer, Index items = 1)
      : task_(std::move(task)), answer_(std::move(answer)), items_(static_cast<double>(items)) {}

  template <class Work>
  void run(const std::string& name, Work work) {
    const VectorXd result = work();
    const double seconds = bench::best_seconds(work, 0.15) / items_;
    if (first_ == 0) first_ = seconds;
    bench::print_row({task_, name, bench::duration(seconds), bench::rounded(seconds / first_),
                      result.allFinite() ? bench::rounded((result - answer_).cwiseAbs().maxCoeff(), 1) : "failed"});
  }

 private:
  std::string task_;
  VectorXd answer_;
  double items_;
  double first_ = 0;
};

constexpr Index block = 1000;

#ifdef RESIDUA_BENCHMARK_GSL
/// GSL overwrites each block, so it gets a copy.
VectorXd gsl_accumulate(const gsl_multilarge_linear_type* method, const RowMajor& A, const VectorXd& b) {
  const auto size = static_cast<std::size_t>(A.cols());
  gsl_multilarge_linear_workspace* workspace = gsl_multilarge_linear_alloc(method, size);
  RowMajor rows(block, A.cols());
  VectorXd values(block), x(A.cols());
  for (Index first = 0; first < A.rows(); first += block) {
    rows = A.middleRows(first, block);
    values = b.segment(first, block);
    auto matrix = gsl_matrix_view_array(rows.data(), block, size);
    auto vector = gsl_vector_view_array(values.data(), block);
    gsl_multilarge_linear_accumulate(&matrix.matrix, &vector.vector, workspace);
  }
  auto solution = gsl_vector_view_array(x.data(), size);
  double residual_norm = 0, solution_norm = 0;
  if (gsl_multilarge_linear_solve(0, &solution.vector, &residual_norm, &solution_norm, workspace) != 0) x[0] = NAN;
  gsl_multilarge_linear_free(workspace);
  return x;
}
#endif

/// Householder QR of the triangle so far on top of each block.
VectorXd eigen_accumulate(const RowMajor& A, const VectorXd& b) {
  const Index n = A.cols();
  MatrixXd stack = MatrixXd::Zero(n + 1 + block, n + 1);
  for (Index first = 0; first < A.rows(); first += block) {
    stack.bottomRows(block) << A.middleRows(first, block), b.segment(first, block);
    const Eigen::HouseholderQR<Eigen::Ref<MatrixXd>> in_place(stack);
    stack.topRows(n + 1).triangularView<Eigen::StrictlyLower>().setZero();
  }
  return stack.topLeftCorner(n, n).triangularView<Eigen::Upper>().solve(stack.col(n).head(n));
}

/// Every column is within 1e-6 of the first, so that the normal equations lose most of their digits.
void accumulators(Index rows, Index size) {
  RowMajor A = 1e-6 * noise(rows * size).reshaped(rows, size);
  A.colwise() += noise(rows);
  const VectorXd b = A.rowwise().sum();
  Contest contest(std::to_string(rows) + " x " + std::to_string(size), VectorXd::Ones(size), rows);
  contest.run("Residua, blocks", [&] {
    residua::LinearAccumulator<double> accumulator(size);
    for (Index i = 0; i < rows; i += block) accumulator.add(A.middleRows(i, block), b.segment(i, block));
    return accumulator.fit().parameters;
  });
  contest.run("Residua, single rows", [&] {
    residua::LinearAccumulator<double> accumulator(size);
    for (Index i = 0; i < rows; ++i) accumulator.add(A.row(i), b[i]);
    return accumulator.fit().parameters;
  });
  contest.run("Eigen, stacked QR", [&] { return eigen_accumulate(A, b); });
#ifdef RESIDUA_BENCHMARK_GSL
  contest.run("GSL, TSQR", [&] { return gsl_accumulate(gsl_multilarge_linear_tsqr, A, b); });
  contest.run("GSL, normal equations", [&] { return gsl_accumulate(gsl_multilarge_linear_normal, A, b); });
#endif
}

template <int N>
void trackers() {
  using Vec = Eigen::Matrix<double, N, 1>;
  using Mat = Eigen::Matrix<double, N, N>;
  constexpr Index count = 20000;
  constexpr double factor = 0.99;
  const Eigen::Matrix<double, N, Eigen::Dynamic> x = noise(N * count).reshaped(N, count);
  const VectorXd y = x.colwise().sum();
  Contest contest(std::to_string(N) + " parameters", VectorXd::Ones(N), count);
  const auto track = [&](auto tracker) -> VectorXd {
    for (Index t = 0; t < count; ++t) tracker.update(x.col(t), y[t]);
    return tracker.parameters();
  };
  const residua::Forgetting forgetting{factor};
  contest.run("Residua", [&] { return track(residua::RecursiveLeastSquares<double, N>(forgetting)); });
  contest.run("Residua, run-time size", [&] { return track(residua::RecursiveLeastSquares<double>(N, forgetting)); });
  contest.run("Eigen, LLT::rankUpdate", [&]() -> VectorXd {
    // The weights grow rather than fade, which spares scaling the factor. It serves for this many rows only.
    Eigen::LLT<Mat> root(1e-9 * Mat::Identity());
    Vec sums = Vec::Zero(), p;
    double weight = 1;
    for (Index t = 0; t < count; ++t, weight /= factor) {
      root.rankUpdate(x.col(t), weight);
      p = root.solve(sums += weight * y[t] * x.col(t));
      bench::keep(p);
    }
    return p;
  });
  contest.run("textbook covariance update, no safeguards", [&]() -> VectorXd {
    Mat P = 1e6 * Mat::Identity();
    Vec p = Vec::Zero();
    for (Index t = 0; t < count; ++t) {
      const Vec pull = P * x.col(t);
      const double inverse = 1 / (factor + pull.dot(x.col(t)));
      p += pull * (inverse * (y[t] - p.dot(x.col(t))));
      P = (P - pull.lazyProduct(pull.transpose()) * inverse) * (1 / factor);
    }
    return p;
  });
}

template <class Vec>
void step_up(Vec& a, Index m, typename Vec::Scalar k) {
  for (Index i = 0, j = m - 1; i <= j; ++i, --j) std::tie(a[i], a[j]) = std::pair(a[i] - k * a[j], a[j] - k * a[i]);
  a[m] = k;
}

template <class Vec>
VectorXd eigen_levinson(const Vec& x, Index order) {
  Vec r(order + 1), a(order);
  for (Index k = 0; k <= order; ++k) r[k] = x.head(x.size() - k).dot(x.tail(x.size() - k));
  auto error = r[0];
  for (Index m = 0; m < order; ++m) {
    step_up(a, m, (r[m + 1] - a.head(m).dot(r.segment(1, m).reverse())) / error);
    error *= 1 - a[m] * a[m];
  }
  return a.template cast<double>();
}

template <class Vec>
VectorXd eigen_burg(const Vec& x, Index order) {
  Vec forward = x, backward = x, a(order);
  for (Index m = 0; m < order; ++m) {
    auto f = forward.tail(x.size() - m - 1), b = backward.head(x.size() - m - 1);
    const auto k = 2 * f.dot(b) / (f.squaredNorm() + b.squaredNorm());
    step_up(a, m, k);
    for (Index i = 0; i < f.size(); ++i) std::tie(f[i], b[i]) = std::pair(f[i] - k * b[i], b[i] - k * f[i]);
  }
  return a.template cast<double>();
}

/// The normal equations of the lagged samples, which are viewed in place.
template <class Vec>
VectorXd eigen_covariance(const Vec& x, Index order) {
  using Mat = Eigen::MatrixX<typename Vec::Scalar>;
  const Eigen::Map<const Mat, 0, Eigen::OuterStride<>> lagged(x.data(), x.size() - order, order + 1, {1});
  Mat sums = Mat::Zero(order + 1, order + 1);
  sums.template selfadjointView<Eigen::Lower>().rankUpdate(lagged.transpose());
  const Vec a = Eigen::LLT<Mat>(sums.topLeftCorner(order, order)).solve(sums.row(order).head(order).transpose());
  return a.reverse().template cast<double>();
}

void predictors(Index size, Index order) {
  VectorXd x = noise(size);
  for (Index t = 2; t < size; ++t) x[t] += 1.6 * x[t - 1] - 0.9 * x[t - 2];
  const Eigen::VectorX<long double> precise = x.cast<long double>();
  const std::string shape = ", " + std::to_string(size) + " samples, order " + std::to_string(order);
  const auto compare = [&](const std::string& name, auto method, const std::string& peer_name, auto peer) {
    Contest contest(name + shape, peer(precise));
    contest.run("Residua", [&] { return residua::linear_prediction(x, order, method).coefficients; });
    contest.run(peer_name, [&] { return peer(x); });
  };
  compare("Yule-Walker", residua::YuleWalker{}, "Eigen dot products, Levinson",
          [&](const auto& signal) { return eigen_levinson(signal, order); });
  compare("Burg", residua::Burg{}, "Eigen dot products, lattice loop",
          [&](const auto& signal) { return eigen_burg(signal, order); });
  compare("covariance", residua::CovarianceMethod{}, "Eigen rank update, LLT",
          [&](const auto& signal) { return eigen_covariance(signal, order); });
}

}  // namespace

int main(int count, char** arguments) {
  const bench::Arguments filters(count, arguments, {{"--part", {{"accumulate", "track", "predict"}}}});
  bench::retain_freed_memory();
#ifdef RESIDUA_BENCHMARK_GSL
  gsl_set_error_handler_off();
#endif
#ifdef RESIDUA_BENCHMARK_OPENBLAS
  openblas_set_num_threads(1);
#endif
  bench::print_machine();
  if (filters.selects("--part", "accumulate")) {
    bench::print_header({"Rows, in blocks of 1000", "Method", "Time per row", "Over Residua's", "Miss"});
    for (const auto& [rows, size] : {std::pair{200000, 4}, {100000, 16}, {20000, 100}}) accumulators(rows, size);
  }
  if (filters.selects("--part", "track")) {
    bench::print_header({"Recursive fit", "Method", "Time per update", "Over Residua's", "Miss"});
    trackers<4>();
    trackers<32>();
  }
  if (filters.selects("--part", "predict")) {
    bench::print_header({"Prediction", "Method", "Time", "Over Residua's", "Miss"});
    for (const auto& [size, order] : {std::pair{320, 16}, {1000000, 32}}) predictors(size, order);
  }
}
