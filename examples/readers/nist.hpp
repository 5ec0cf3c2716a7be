#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <string>
#include <vector>

#include "fit_file/table/lines.hpp"

namespace readers {

/// A linear or nonlinear regression from NIST's Statistical Reference Datasets.
struct NistProblem {
  std::string name;
  bool linear = false;
  bool lower_difficulty = false;
  int first_parameter = 0;              ///< 0 if a linear model has an intercept B0, otherwise 1
  std::vector<Eigen::VectorXd> starts;  ///< two, or none for a linear model
  Eigen::VectorXd parameters;           ///< certified
  Eigen::VectorXd standard_errors;      ///< certified
  double chi_square = 0;                ///< the certified residual sum of squares
  Eigen::MatrixXd x;                    ///< a row per observation, a column per predictor
  Eigen::VectorXd y;

  /// The matrix of a linear model: powers of its one predictor, or an intercept and its several predictors.
  [[nodiscard]] Eigen::MatrixXd design() const {
    Eigen::MatrixXd result = Eigen::MatrixXd::Ones(x.rows(), parameters.size());
    if (x.cols() > 1) {
      result.rightCols(x.cols()) = x;
      return result;
    }
    // Powers are taken in long double so that each entry is rounded once.
    Eigen::ArrayX<long double> power = Eigen::ArrayX<long double>::Ones(x.rows());
    for (Eigen::Index j = 1 - first_parameter; j < result.cols(); ++j) {
      power *= x.col(0).array().cast<long double>();
      result.col(j) = power.cast<double>();
    }
    return result;
  }
};

namespace detail {

/// Reads the parts of a file in order. Each step returns false once it has recorded an error.
class NistParser {
 public:
  explicit NistParser(std::istream& text) : lines_(split_lines(text)) {}

  Reading<NistProblem> parse() {
    if (read_header() && read_parameters() && read_chi_square() && read_data()) return {problem_};
    return {{}, error_};
  }

 private:
  bool fail(const std::string& message) {
    error_ = at_line(line_, message);
    return false;
  }

  /// Moves to the next line that holds `label`, and splits it there.
  bool seek(const std::string& label) {
    for (; line_ < lines_.size(); ++line_) {
      const auto position = lines_[line_].find(label);
      if (position == std::string::npos) continue;
      before_ = lines_[line_].substr(0, position);
      after_ = lines_[line_].substr(position + label.size());
      return true;
    }
    return fail("the file ends before \"" + label + '"');
  }

  /// Reads the number that stands in front of `label`.
  bool read_count(const std::string& label, std::size_t& count) {
    if (!seek(label)) return false;
    const auto number = parse_numbers<int>(before_, 1);
    if (!number || number->front() < 1) return fail("expected a positive number before \"" + label + '"');
    count = static_cast<std::size_t>(number->front());
    return true;
  }

  bool read_header() {
    if (!seek("Dataset Name:")) return false;
    if (!(std::istringstream(after_) >> problem_.name)) return fail("expected the name of the data set");
    if (!seek("Procedure:")) return false;
    problem_.linear = !after_.contains("Nonlinear");
    if (!read_count(" Predictor", predictors_) || !read_count(" Observations", observations_)) return false;
    if (!seek(" Level of Difficulty")) return false;
    problem_.lower_difficulty = before_.ends_with("Lower");
    if (!read_count(" Parameter", size_)) return false;
    return !problem_.linear || predictors_ <= size_ || fail("there are fewer parameters than predictors");
  }

  /// Rows read `b1 = start start value deviation`, or `B0 value deviation` in a linear file.
  bool read_parameters() {
    if (!seek(problem_.linear ? "of Estimate" : "Start 1")) return false;
    do ++line_;
    while (line_ < lines_.size() && lines_[line_].find_first_not_of(" \t") == std::string::npos);
    problem_.first_parameter = line_ < lines_.size() && lines_[line_].contains("B0") ? 0 : 1;
    Eigen::MatrixXd table;
    if (!read_table(size_, problem_.linear ? 2 : 4, true, table)) return false;
    if (!problem_.linear) problem_.starts = {table.col(0), table.col(1)};
    problem_.parameters = table.col(table.cols() - 2);
    problem_.standard_errors = table.col(table.cols() - 1);
    return true;
  }

  bool read_chi_square() {
    if (problem_.linear && !seek("Analysis of Variance")) return false;
    if (!seek(problem_.linear ? "Residual" : "Residual Sum of Squares:")) return false;
    const auto numbers = parse_numbers(after_, problem_.linear ? 3 : 1);
    if (!numbers) return fail("expected the residual sum of squares");
    problem_.chi_square = numbers->at(problem_.linear ? 1 : 0);
    return true;
  }

  bool read_data() {
    if (!seek("Data:")) return false;
    ++line_;
    Eigen::MatrixXd table;
    if (!read_table(observations_, predictors_ + 1, false, table)) return false;
    problem_.y = table.col(0);
    problem_.x = table.rightCols(table.cols() - 1);
    for (; line_ < lines_.size(); ++line_) {
      if (!parse_numbers(lines_[line_], 0)) return fail("there are more observations than the header states");
    }
    return true;
  }

  bool read_table(std::size_t rows, std::size_t columns, bool labelled, Eigen::MatrixXd& table) {
    std::vector<double> values;
    for (std::size_t row = 0; row < rows; ++row, ++line_) {
      if (line_ >= lines_.size()) {
        return fail("the file ends after " + std::to_string(row) + " of " + std::to_string(rows) + " rows");
      }
      const auto numbers = parse_numbers(labelled ? without_label(lines_[line_]) : lines_[line_], columns);
      if (!numbers) return fail("expected " + std::to_string(columns) + " numbers");
      values.insert(values.end(), numbers->begin(), numbers->end());
    }
    using ByRows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    table = ByRows::Map(values.data(), Eigen::Index(rows), Eigen::Index(columns));
    return true;
  }

  static std::string without_label(std::string line) {
    std::replace(line.begin(), line.end(), '=', ' ');
    const auto end = line.find_first_of(" \t", line.find_first_not_of(" \t"));
    return end == std::string::npos ? "" : line.substr(end);
  }

  std::vector<std::string> lines_;
  std::size_t line_ = 0;
  std::string before_;
  std::string after_;
  std::size_t predictors_ = 0;
  std::size_t observations_ = 0;
  std::size_t size_ = 0;
  NistProblem problem_;
  std::string error_;
};

}  // namespace detail

inline Reading<NistProblem> parse_nist(std::istream& text) { return detail::NistParser(text).parse(); }

inline Reading<NistProblem> read_nist(const std::string& path) { return read_file(path, parse_nist); }

}  // namespace readers
