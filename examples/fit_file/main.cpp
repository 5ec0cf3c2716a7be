// Fits any stock model, or any sum of them, to a table in a text file. See fit_file --help, and docs/fit-file.md.
// Try: fit_file gaussian+line examples/data/peak.csv
//
// command.hpp parses the arguments, table/ reads the file, fit.hpp runs the fit, and plots/ draws it. The other
// examples use table/ and plots/ too.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <residua/residua.hpp>

#include "fit_file/command.hpp"
#include "fit_file/fit.hpp"
#include "fit_file/plots/fit.hpp"
#include "fit_file/table/columns.hpp"

namespace {

using fit_file::Command;

constexpr int bad_input = 2;  // the exit status

int refuse_command(const std::string& error) {
  std::cerr << "fit_file: " << error << "\nSee fit_file --help.\n";
  return bad_input;
}

int refuse_file(const Command& command, const std::string& error, const std::string& remedy = "") {
  std::cerr << command.path << ": " << error << '\n' << remedy << (remedy.empty() ? "" : "\n");
  return bad_input;
}

/// The columns that the fit needs, in the order x, x2 for a surface, y, and sigma unless the noise is given otherwise.
std::vector<readers::Role> roles_for(const Command& command, const readers::Table& table, bool is_surface) {
  std::vector<std::string> names;
  const std::vector<readers::Contents>& contents = table.contents();
  for (std::size_t k = 0; k < contents.size(); ++k) {
    const readers::Column& column = table.columns()[k];
    if (column.is_numeric() || contents[k].are_mostly_values())
      names.push_back(readers::lower_case(column.bare_name()));
  }
  const auto has = [&](const char* name) { return std::count(names.begin(), names.end(), name) > 0; };
  // Under a header such as "t, x", the column named x is the measurement and not the predictor.
  const bool is_x_measured = !has("y") && has("x") && names.back() == "x";

  std::vector<readers::Role> roles{{"x", is_x_measured ? "" : "x x1", command.x}};
  if (is_surface) roles.push_back({"x2", has("x2") ? "x2" : "y", command.x2});
  roles.push_back({"y", is_surface && !has("x2") ? "z" : "y", command.y});
  if (command.is_poisson || command.noise || command.sigma == "none") return roles;
  std::string usual = "sigma sigma_y error err dy yerr y_err y_error uncertainty";
  if (has("x") && has("y") && names.size() == 3) usual += " e";
  // Such a name marks sigma only if enough columns are left for the other roles. If the first column is empty it always
  // does, so that the table is refused, where otherwise y would be fitted as x and sigma as y.
  const bool starts_empty = !contents.empty() && !table.columns()[0].is_numeric() && contents[0].are_empty();
  const bool may_take_by_name = names.size() > roles.size() || starts_empty;
  roles.push_back({"sigma", may_take_by_name ? usual : "", command.sigma, true});
  return roles;
}

/// Says how the file was read, and all that is left out of it.
void print_reading(const readers::Table& table, const std::vector<readers::Role>& roles,
                   const readers::ColumnChoice& choice, const readers::Rows& rows) {
  std::cout << rows.lines.size() << (rows.lines.size() == 1 ? " row" : " rows");
  for (std::size_t k = 0; k < choice.found.size(); ++k) {
    std::cout << (k > 0 ? ", " : ": ") << roles[k].label << " is " << table.describe(choice.found[k]);
  }
  std::cout << '\n';
  const auto left_out = [](std::size_t count, const char* what, const std::string& example = "") {
    if (count > 0) std::cout << "left out: " << count << what << (count > 1 ? "s" : "") << example << '\n';
  };
  if (const auto titles = table.titles(); !titles.empty()) {
    left_out(titles.size(), " title line", ", ending with " + readers::in_quotes(titles.back().text));
  }
  if (!choice.unused.empty()) left_out(choice.unused.size(), " column", ", from " + table.describe(choice.unused[0]));
  if (!choice.labels.empty()) {
    const std::size_t first = choice.labels[0];
    left_out(choice.labels.size(), " column",
             " of words, from " + table.describe(first) + " with " + readers::in_quotes(table.first_cell(first)));
  }
  left_out(rows.missing, " row", " with a missing value");
  left_out(rows.outside, " row", " out of range");
}

/// Lists each value and its standard error in full, for --digits.
void print_digits(const residua::Fit<double>& fit) {
  std::cout << "\nparameter value error\n";
  for (Eigen::Index j = 0; j < fit.parameters.size(); ++j) {
    std::cout << fit.names.data()[j] << ' ' << plots::row({fit.parameters[j], fit.standard_error(j)});
  }
}

/// Reads, fits, reports and draws, and returns the exit status. `Dimension` is 0 for a curve and 2 for a surface.
template <int Dimension>
int run(const Command& command) {
  const readers::Reading<fit_file::Model> named = fit_file::model_of(command, Dimension);
  if (!named) return refuse_command(named.error);
  const fit_file::Model& model = named.contents;
  const fit_file::Constraints constraints(command, model.names().names);
  if (!constraints.error.empty()) return refuse_command(constraints.error);

  std::ifstream file;
  if (command.path != "-") file.open(command.path, std::ios::binary);
  readers::Table table(command.path == "-" ? std::cin : file, command.format);
  if (command.path != "-" && (!file.is_open() || file.bad())) return refuse_file(command, "cannot be read");
  const auto roles = roles_for(command, table, Dimension == 2);
  const readers::ColumnChoice choice(table, roles);
  readers::Rows rows = table.read(choice.found, command.range);
  if (!table.error.empty()) return refuse_file(command, table.error, table.remedy);

  constexpr std::size_t y_place = Dimension == 2 ? 2 : 1;
  if (command.noise) rows.columns.emplace_back(rows.lines.size(), *command.noise);
  rows.columns.resize(y_place + 2);  // which leaves sigma empty if there is none
  const std::vector<double>& y = rows.columns[y_place];
  const std::vector<double>& sigma = rows.columns.back();
  const auto x = [&] {
    const auto column = [&](std::size_t k) { return Eigen::VectorXd::Map(rows.columns[k].data(), std::ssize(y)); };
    if constexpr (Dimension == 0) return column(0);
    else return (Eigen::MatrixX2d(y.size(), 2) << column(0), column(1)).finished();
  }();

  const residua::Fit<double> fit = fit_file::fit(command, model, constraints, x, y, sigma);
  if (fit.status == residua::Status::invalid_input) {
    if (fit.bad_index() < 0 || fit.bad_index() >= std::ssize(y)) return refuse_file(command, fit.message());
    table.fail(rows.lines.data()[fit.bad_index()], fit.message());
    return refuse_file(command, table.error, "Mend the row, or leave it out with # or --range.");
  }
  print_reading(table, roles, choice, rows);
  std::cout << fit;
  if (!fit.has_standard_errors())
    std::cout << "See with --plot whether the model suits the data, then try --start or --bound.\n";
  if (command.wants_digits) print_digits(fit);

  if (!command.picture.empty()) {
    const auto label = [&](std::size_t k) {
      const std::string& name = table.columns()[choice.found[k]].name;
      return name.empty() ? roles[k].label : name;
    };
    const std::string title = command.model + " fitted to " + std::filesystem::path(command.path).filename().string();
    const plots::Data data{rows.columns[0], y, sigma, (fit.converged() ? "" : "not converged: ") + title, label(0),
                           label(y_place)};
    plots::Figure figure;
    if constexpr (Dimension == 0) figure = plots::fit_figure(fit, model, data);
    else figure = plots::surface_figure(data, rows.columns[1], label(1), residua::confidence_band(fit, model, x).value);
    const plots::Outcome outcome = plots::draw(figure, command.picture, std::cerr);
    if (outcome != plots::Outcome::drawn && outcome != plots::Outcome::no_gnuplot) return bad_input;
  }
  return fit.converged() ? 0 : 1;
}

}  // namespace

int main(int count, char** arguments) {
  const Command command({arguments + 1, arguments + count});
  if (command.wants_help) {
    std::cout << fit_file::help;
    return 0;
  }
  if (!command.error.empty()) return refuse_command(command.error);
  if (std::error_code ignored; std::filesystem::equivalent(command.path, command.picture, ignored)) {
    return refuse_command("the picture would replace the data");
  }
  if (Command::plain_name(command.model).find("gaussian2d") != readers::nowhere) return run<2>(command);
  return command.x2.empty() ? run<0>(command) : refuse_command("--x2 is only for gaussian2d");
}
