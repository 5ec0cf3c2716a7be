// Usage: smoke LANES, the number of doubles that a register should hold.
// One pass through each part of the library that uses lanes, short enough to build with every toolchain. The expected
// values come from the standard library in long double, from closed forms, and from the parameters behind exact data.

#include <array>
#include <cstdlib>
#include <residua/residua.hpp>
#include <residua/sparse.hpp>
#include <string>
#include <vector>

#include "toolchains/checks.hpp"

namespace toolchains {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::VectorXd;

/// No multiple of any register's width, and more than a block of rows.
constexpr Index points = 331;

/// Spread over (0, 1) out of order, so that the lanes of one register take different branches.
ArrayXd shuffled() {
  return ArrayXd::NullaryExpr(points, [](Index i) { return (double(i * 37 % points) + 0.3) / points; });
}

bool is_near(double found, double expected, double tolerance) {
  return abs(found - expected) <= tolerance * abs(expected);
}

template <class T>
struct Formula {
  const char* text;
  T (*function)(const T&);
};

/// Functions of an argument in (0, 1).
template <class T>
const auto& formulas() {
  using std::clamp, std::max, std::min;
  // clang-format off
#define OF(formula) Formula<T>{#formula, [](const T& a) -> T { return formula; }}
  static constexpr std::array all{
      OF(exp(a)),   OF(exp2(a)),  OF(expm1(a)), OF(log(a)),   OF(log2(a)),  OF(log10(a)), OF(log1p(a)), OF(sqrt(a)),
      OF(cbrt(a)),  OF(sin(a)),   OF(cos(a)),   OF(tan(a)),   OF(atan(a)),  OF(sinh(a)),  OF(cosh(a)),  OF(tanh(a)),
      OF(asinh(a)), OF(erf(a)),   OF(erfc(a)),  OF(lgamma(a)), OF(tgamma(a)), OF(asin(a / 2)), OF(acos(a / 2)),
      OF(atanh(a / 2)), OF(acosh(a + 2)), OF(exp(-2000 * a)), OF(pow(a, 3)), OF(pow(a, a)), OF(pow(a, 40 + a)),
      OF(atan2(a, 1 - 2 * a)), OF(hypot(a, 1 - a)), OF(fmod(a, T(0.25))), OF(copysign(a, a - 0.5)), OF(abs(a - 0.5)),
      OF(a + floor(4 * a - 2)), OF(a + ceil(4 * a - 2)), OF(a + trunc(4 * a - 2)), OF(a + round(4 * a - 2)),
      OF(min(a, 1 - a)), OF(max(a, 1 - a)), OF(clamp(a, T(0.25), T(0.75))), OF(a < 0.5 ? a * a : 1 / a),
      OF(!(a < 0.25) && a <= 0.75 ? a : -a), OF(isnan(sqrt(a - 0.5)) ? a : 3 * a), OF(pow(-a, T(3)))};
#undef OF
  // clang-format on
  return all;
}

/// Fits f(p x) to exact values. For unit noise the error of p is 1 / |x f'(x)|, which shows the derivatives.
template <class Start>
void check_functions(Checks& check, const Start& ones, int lanes) {
  using Scalar = typename Start::Scalar;
  constexpr double rounding = 64 * double{std::numeric_limits<Scalar>::epsilon()};
  const Eigen::ArrayX<Scalar> x = shuffled().cast<Scalar>();
  for (std::size_t k = 0; k < formulas<long double>().size(); ++k) {
    const auto [text, exact] = formulas<long double>()[k];
    ArrayXd y(points), slope(points);
    for (Index i = 0; i < points; ++i) {
      constexpr long double step = 0x1p-22L;
      y[i] = double(exact(x[i]));
      slope[i] = double((exact(x[i] * (1 + step)) - exact(x[i] * (1 - step))) / (2 * step));
    }
    const auto model = [k](auto t, const auto& p) { return formulas<decltype(t)>()[k].function(p[0] * t); };
    const auto fit = residua::curve_fit(model, x, y, ones, residua::Sigma{1}, residua::Fixed{1, 2});
    const std::string name = text + std::string(sizeof(Scalar) == 4 ? " in float" : " in double");
    check("the lanes of " + name, fit.lanes == lanes);
    check("the value of " + name, fit.converged() && is_near(fit.parameters[0], 1, rounding) &&
                                      sqrt(double{fit.chi_square}) <= rounding * y.matrix().norm());
    check("the derivative of " + name, is_near(fit.standard_error(0), 1 / slope.matrix().norm(), rounding + 1e-9));
  }
}

const auto decay = [](auto t, const auto& p) { return p[0] * exp(-p[1] * t) + p[2]; };

void check_options(Checks& check) {
  const ArrayXd x = 5 * shuffled();
  ArrayXd y = 5 * exp(-0.7 * x) + 1;
  const VectorXd truth = Eigen::Vector3d{5, 0.7, 1}, start = Eigen::Vector3d{3, 1, 0.5};
  const auto fit = [&](const auto&... options) { return residua::curve_fit(decay, x, y, start, options...); };
  const auto finds = [&](const auto& found, double tolerance) {
    return found.converged() && found.parameters.isApprox(truth, tolerance);
  };
  check("a plain fit", finds(fit(), 1e-9));
  check("threads", fit(residua::Threads{2}).parameters == fit().parameters);
  check("differences", finds(residua::curve_fit(residua::numeric(decay), x, y, start), 1e-8));
  check("evaluate", residua::evaluate(decay, x, truth).isApprox(y.matrix(), 1e-14));

  // With no rate and no background the model is a constant: the mean, by least squares and for counts alike.
  const residua::Bounds level{{0, 0, 0}, {9, 0, 0}}, low{{0, 0, 0}, {1, 0, 0}};
  const VectorXd flat = Eigen::Vector3d{0.5, 0, 0};
  const auto counts = residua::curve_fit(decay, x, y, flat, level, residua::Poisson{});
  check("counts", is_near(counts.parameters[0], y.mean(), 1e-7));
  check("the error of counts", is_near(counts.standard_error(0), sqrt(y.mean() / points), 1e-6));
  check("a bound", residua::curve_fit(decay, x, y, flat, low).parameters[0] == 1);

  y[100] += 50;
  check("an outlier misleads least squares", !finds(fit(), 1e-2));
  check("Huber", finds(fit(residua::Huber{1e-3}), 1e-4));
  check("SoftL1", finds(fit(residua::SoftL1{1e-3}), 1e-4));
  check("Cauchy", finds(fit(residua::Cauchy{0.1}), 1e-4));
  check("Tukey", finds(fit(residua::Tukey{3.0}), 1e-7));
  y[100] = NAN;
  check("a NaN is refused", fit().status == residua::Status::invalid_input && fit().bad_index() == 100);
  check("a NaN is left out", finds(fit(residua::OmitMissing{}), 1e-9));
}

template <class Scalar>
void check_batch(Checks& check, double tolerance) {
  const ArrayXd x = 5 * shuffled().head(29);
  Eigen::MatrixXd truth(3, 37), curves(x.size(), truth.cols());
  for (Index k = 0; k < truth.cols(); ++k) {
    truth.col(k) << 3 + 0.1 * double(k), 1.2 - 0.02 * double(k), 1;
    curves.col(k) = truth(0, k) * exp(-truth(1, k) * x) + 1;
  }
  const auto fits = residua::curve_fit_batch(decay, x, curves, Eigen::Vector3<Scalar>{4, 1, 0.5});
  check("a batch", fits.converged() && fits.parameters.template cast<double>().isApprox(truth, tolerance));
  check("a batch runs side by side", fits.refitted < truth.cols() / 2);
}

void check_liis_near(Checks& check) {
  const ArrayXd x = shuffled();
  const VectorXd y = x.square();
  Eigen::MatrixXd a(points, 2);
  a << VectorXd::Ones(points), x;
  const ArrayXd centred = x - x.mean();
  const double slope = (centred * y.array()).sum() / centred.square().sum();
  check("a line", is_near(residua::linear_fit(a, y).parameters[1], slope, 1e-12));

  // Powers up to the eighth are too ill-conditioned for the normal equations.
  a.conservativeResize(points, 9);
  for (Index j = 2; j < a.cols(); ++j) a.col(j) = a.col(j - 1).array() * x;
  check("a streamed QR", residua::linear_fit(a, a.rowwise().sum()).parameters.isOnes(1e-7));
}

/// (1 + e) (1 - e) - 1 is -e^2, which is lost if the product is rounded first.
template <class V>
void check_fused_product(Checks& check) {
  using Scalar = typename V::Scalar;
  const volatile Scalar unknown_to_the_compiler = std::numeric_limits<Scalar>::epsilon();
  const Scalar e = unknown_to_the_compiler;
  const V result = multiply_add(V(1 + e), V(1 - e), V(-1));
  check("a fused product", !residua::detail::has_fused_multiply_add || all(result == -e * e));
}

/// A quintic with huge residuals, like NIST's Wampler5, whose digits need sums in twice the precision. The residuals
/// are the weights of a sixth difference, so they are orthogonal to every column and the coefficients are exactly 1.
void check_refinement(Checks& check) {
  constexpr std::array sixth_difference{1, -6, 15, -20, 15, -6, 1};
  Eigen::MatrixXd a = Eigen::MatrixXd::Ones(21, 6);
  for (Index j = 1; j < a.cols(); ++j) a.col(j) = a.col(j - 1).cwiseProduct(VectorXd::LinSpaced(21, 0, 20));
  VectorXd y = a.rowwise().sum();
  for (Index i = 0; i < y.size(); ++i) y[i] += 123456789.0 * sixth_difference.data()[i % 7];
  check("refinement", residua::linear_fit(a, y).parameters.isOnes(1e-12));
}

void check_rotation(Checks& check) {
  const Eigen::Quaterniond truth(Eigen::AngleAxisd(2, Eigen::Vector3d{2, -1, 2} / 3));
  std::vector<Eigen::Vector3d> from, to;
  for (const double t : shuffled()) to.push_back(truth * from.emplace_back(1, t, cos(9 * t)));
  const auto gap = [](const auto& a, const auto& b, const auto& q) { return (q * a - b).eval(); };
  const auto fit = residua::vector_fit(gap, std::tie(from, to), Eigen::Quaterniond::Identity());
  check("a rotation", fit.converged() && fit.parameters.angularDistance(truth) < 1e-9);
}

/// A ring of equal steps cannot close, and the fit shares the gap equally: every point stays at the held one.
void check_sparse(Checks& check) {
  constexpr int size = 37;
  std::vector<Eigen::Vector2d> start;
  std::vector<int> from, to;
  for (int k = 0; k < size; ++k) {
    start.emplace_back(1 + k, 2 - k);
    from.push_back(k);
    to.push_back((k + 1) % size);
  }
  const std::vector<Eigen::Vector2d> steps(size, {3, 4});
  const auto misfit = [](const auto& step, const auto& a, const auto& b) { return (b - a - step).eval(); };
  residua::SparseProblem problem;
  const auto ring = problem.add_blocks(start);
  problem.hold(ring[0]);
  problem.add_residuals(misfit, steps, ring[from], ring[to]);
  const auto fit = problem.solve();
  check("a sparse problem",
        fit.converged() && is_near(fit.cost, 12.5 * size, 1e-10) && fit[ring][20].isApprox(start[0], 1e-3));
}

}  // namespace toolchains

int main(int count, char** arguments) {
  if (count != 2) return std::cerr << "Usage: smoke LANES\n", 2;
  const int lanes = std::stoi(arguments[1]);
  toolchains::Checks check;
  toolchains::check_functions(check, Eigen::VectorXd::Ones(3).eval(), lanes);
  toolchains::check_functions(check, Eigen::Vector3f::Ones().eval(), lanes == 1 ? 1 : 2 * lanes);
  toolchains::check_options(check);
  toolchains::check_batch<float>(check, 1e-4);
  toolchains::check_batch<double>(check, 1e-8);
  toolchains::check_liis_near(check);
  toolchains::check_fused_product<residua::detail::OneLane<double>>(check);
  toolchains::check_fused_product<residua::detail::NativeLanes<float>>(check);
  toolchains::check_fused_product<residua::detail::UnrolledLanes<double, 2>>(check);
  toolchains::check_refinement(check);
  toolchains::check_rotation(check);
  toolchains::check_sparse(check);
  return check.exit_status();
}
