// error: Pass only one of YuleWalker, Burg and CovarianceMethod
#include <array>
#include <residua/residua.hpp>

int main() {
  return residua::linear_prediction(std::array{1, 2, 3}, 1, residua::Burg{}, residua::YuleWalker{}).converged() ? 0 : 1;
}
