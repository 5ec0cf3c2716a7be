// Clang must warn of each option that is returned with a view of a local, and of no other. Its -verify mode checks the
// warnings against the comments.

#include <array>
#include <list>
#include <residua/batch/options.hpp>
#include <residua/model/callable.hpp>
#include <residua/model/objective.hpp>
#include <residua/procedures/sigma_x.hpp>
#include <residua/sparse/weights.hpp>
#include <span>
#include <vector>

namespace lifetimes {

using namespace residua;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Matrices = std::vector<MatrixXd>;

extern VectorXd lasting;
extern MatrixXd lasting_matrix;

// clang-format off
auto sigma_of_vector() { std::vector<double> s(3); return Sigma{s}; }                 // expected-warning {{stack memory}}
auto sigma_of_array() { const std::array<float, 3> s{}; return Sigma(s); }            // expected-warning {{stack memory}}
auto sigma_of_argument(VectorXd s) { return Sigma{s}; }                               // expected-warning {{stack memory}}
auto weights() { const Eigen::Array3d w{1, 2, 3}; return ResidualWeights{w}; }        // expected-warning {{stack memory}}
auto covariance() { MatrixXd m; return NoiseCovariance{m}; }                          // expected-warning {{stack memory}}
auto information() { const MatrixXd m; return Information{m}; }                       // expected-warning {{stack memory}}
auto sigma_per_curve() { MatrixXd m; return SigmaPerCurve{m}; }                       // expected-warning {{stack memory}}
auto weights_per_curve() { const MatrixXd m; return ResidualWeightsPerCurve{m}; }     // expected-warning {{stack memory}}
auto lower_per_curve() { MatrixXd m; return BoundsPerCurve{m, MatrixXd()}; }          // expected-warning {{stack memory}}
auto upper_per_curve() { MatrixXd m; return BoundsPerCurve{lasting_matrix, m}; }      // expected-warning {{stack memory}}
auto information_each() { Matrices m; return InformationEach{m}; }                    // expected-warning {{stack memory}}
auto loss_scales() { VectorXd s; return LossScales{s}; }                              // expected-warning {{stack memory}}
auto sigma_x_of_list() { std::vector<double> s; return SigmaX{s}; }                   // expected-warning {{stack memory}}
auto sigma_x_of_matrix() { MatrixXd m; return SigmaX{m}; }                            // expected-warning {{stack memory}}
auto numeric_model() { auto f = [](double x) { return x; }; return numeric(f); }      // expected-warning {{stack memory}}
auto objective_of() { auto f = [](double x) { return x; }; return objective(f); }     // expected-warning {{stack memory}}

auto of_number() { double s = 1; return Sigma{s}; }
auto of_braces() { return Sigma{{1, 2, 3}}; }
auto of_temporary() { return Sigma{VectorXd(3)}; }
auto of_moved() { std::vector<double> s(3); return Sigma{std::move(s)}; }
auto of_moved_constant() { const VectorXd s; return Sigma{std::move(s)}; }
auto of_expression() { VectorXd s; const auto twice = 2 * s; return ResidualWeights{twice}; }
auto of_scattered_list() { std::list<double> s; return Sigma{s}; }
auto of_reference(const VectorXd& s) { return Sigma{s}; }
auto of_span(std::span<const double> s) { return Sigma{s}; }
auto of_block() { const auto head = lasting.head(2); return Sigma{head}; }
auto of_map() { Eigen::Map<MatrixXd> map(lasting.data(), 1, 1); return SigmaPerCurve{map}; }
auto of_another() { const Sigma s{lasting}; return Sigma{s}; }
auto covariance_of_temporary() { return NoiseCovariance{MatrixXd()}; }
auto covariance_as_copy() { MatrixXd m; return NoiseCovariance<MatrixXd>{m}; }
auto information_of_expression() { MatrixXd m; return Information{2 * m}; }
auto per_curve_of_temporary() { return SigmaPerCurve{MatrixXd()}; }
auto bounds_of_temporary() { MatrixXd m; return BoundsPerCurve{-m, lasting_matrix}; }
auto each_of_temporary() { return InformationEach{Matrices()}; }
auto scales_of_temporary() { return LossScales{VectorXd()}; }
auto sigma_x_of_temporary() { return SigmaX{MatrixXd()}; }
auto numeric_of_temporary() { return numeric([](double x) { return x; }); }
// clang-format on

void keep_temporaries() {
  const Sigma sigma{VectorXd(3)};
  const Information information{MatrixXd()};
  const BoundsPerCurve bounds{MatrixXd(), MatrixXd()};
  const InformationEach each{Matrices()};
  const LossScales scales{VectorXd()};
}

}  // namespace lifetimes
