#pragma once

// Pictures by gnuplot. No shell is started, and gnuplot is told no file's name: it reads a script and its data on its
// standard input, and writes the picture to its standard output.

#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <initializer_list>
#include <iostream>
#include <memory>
#include <string>
#include <string_view>

#if __has_include(<spawn.h>)
#include <spawn.h>
#include <sys/wait.h>
extern "C" char** environ;
#endif

#include "fit_file/table/lines.hpp"

#ifndef RESIDUA_PICTURE_DIR
#define RESIDUA_PICTURE_DIR "."
#endif

namespace plots {

/// Quotes a text for a script. All characters but letters become octal escapes, which gnuplot resolves only after it
/// has looked for quotes, backticks and macros. Markup such as _ and ^ is off for the whole picture.
inline std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char letter : readers::printable(text, 100)) {
    const auto octal = [&](int shift) {
      return static_cast<char>('0' + (static_cast<unsigned char>(letter) >> shift & 7));
    };
    if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) result += letter;
    else result += {'\\', octal(6), octal(3), octal(0)};
    // gnuplot would copy &#x into an SVG file as the start of a character reference.
    if (result.ends_with("\\046\\043")) result.insert(result.size() - 4, " ");
  }
  return result + '"';
}

/// A line of a data block, with every digit. What is not finite is not drawn.
inline std::string row(std::initializer_list<double> values) {
  std::string result;
  for (const double value : values) {
    char text[32];
    if (std::isfinite(value)) result.append(text, std::to_chars(text, text + sizeof text, value).ptr) += ' ';
    else result += "NaN ";
  }
  if (!result.empty()) result.back() = '\n';
  return result;
}

/// An inline data block, which the script can then plot as $name.
inline std::string block(const std::string& name, const std::string& rows) {
  return '$' + name + " << END\n" + rows + "END\n";
}

/// A gnuplot script, and the size of the picture that it draws.
struct Figure {
  std::string script;  ///< any text in it from outside the program has been through `literal`
  int width = 760;     ///< in pixels
  int height = 560;
};

/// The command that selects the format that a file's name ends in. It is empty unless that is png, svg or pdf.
inline std::string terminal_for(std::string_view path, const Figure& figure = {}) {
  const auto size = [&](const char* exponent) {
    return " noenhanced background 'white' size " + std::to_string(figure.width) + exponent + ',' +
           std::to_string(figure.height) + exponent + '\n';
  };
  if (path.ends_with(".png") || path.ends_with(".PNG")) return "set terminal pngcairo font 'sans,10'" + size("");
  if (path.ends_with(".svg") || path.ends_with(".SVG")) return "set terminal svg font 'sans,13'" + size("");
  if (path.ends_with(".pdf") || path.ends_with(".PDF")) return "set terminal pdfcairo font 'sans,12'" + size("e-2");
  return {};
}

enum class Outcome { drawn, no_gnuplot, gnuplot_failed, not_written };

/// Runs gnuplot on a script, and appends what it writes to `picture`.
inline Outcome run_gnuplot([[maybe_unused]] const std::string& script, [[maybe_unused]] std::string& picture) {
#if __has_include(<spawn.h>)
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> input(std::tmpfile(), close), output(std::tmpfile(), close);
  if (!input || !output || std::fputs(script.c_str(), input.get()) < 0) return Outcome::gnuplot_failed;
  if (std::fseek(input.get(), 0, SEEK_SET) != 0) return Outcome::gnuplot_failed;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input.get()), 0);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), 1);
  char program[] = "gnuplot", no_settings_file[] = "--default-settings";
  char* const arguments[] = {program, no_settings_file, nullptr};
  pid_t child = 0;
  const int fault = posix_spawnp(&child, program, &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (fault != 0) return fault == ENOENT || fault == EACCES ? Outcome::no_gnuplot : Outcome::gnuplot_failed;
  int status = 0;
  if (waitpid(child, &status, 0) != child || !WIFEXITED(status)) return Outcome::gnuplot_failed;
  constexpr int not_found = 127;  // on systems where only the child learns that the program does not exist
  if (WEXITSTATUS(status) == not_found) return Outcome::no_gnuplot;

  if (std::fseek(output.get(), 0, SEEK_SET) != 0) return Outcome::gnuplot_failed;
  for (int letter = 0; (letter = std::fgetc(output.get())) != EOF;) picture += static_cast<char>(letter);
  return WEXITSTATUS(status) == 0 && !picture.empty() ? Outcome::drawn : Outcome::gnuplot_failed;
#else
  return Outcome::no_gnuplot;
#endif
}

/// Draws a figure into a file, which is touched only once there is a picture, and says how that went.
inline Outcome draw(const Figure& figure, const std::string& path, std::ostream& log) {
  const std::string style = "set encoding utf8\nset border lc rgb '#606060'\nset tics nomirror\nset format '%.12g'\n";
  std::string picture;
  Outcome outcome = run_gnuplot(terminal_for(path, figure) + style + figure.script, picture);
  if (outcome == Outcome::drawn && !(std::ofstream(path, std::ios::binary) << picture << std::flush)) {
    outcome = Outcome::not_written;
  }
  if (outcome == Outcome::drawn) log << "The picture is in " << path << '\n';
  if (outcome == Outcome::no_gnuplot) log << "No picture is drawn, since gnuplot was not found.\n";
  if (outcome == Outcome::gnuplot_failed) log << "No picture is drawn, since gnuplot failed.\n";
  if (outcome == Outcome::not_written) log << "No picture is drawn, since " << path << " cannot be written.\n";
  return outcome;
}

/// Draws an example's picture, which goes in the build folder.
inline void show(const Figure& figure, const std::string& name) {
  draw(figure, RESIDUA_PICTURE_DIR "/" + name + ".png", std::cout << std::flush);
}

}  // namespace plots
