#pragma once

// The command line as data, and the manual page and completions that the build makes from it. main.cpp is the program
// that the build runs: it fills in a template from packaging/ with one of the parts below.

#include <string>
#include <vector>

namespace culprit::cli {

struct OptionHelp {
  std::string name, letter;  ///< Without dashes. Few have a letter.
  std::string value;         ///< Such as FILE. Empty for a flag.
  std::string summary;
};

struct CommandHelp {
  std::string name, summary, usage, footer;
  std::vector<OptionHelp> options;
};

using Commands = std::vector<CommandHelp>;

/// The program itself, and then each command.
Commands describe_commands();

/// Each of these is what its template in packaging/ leaves out.
std::string manual_part(const Commands& commands);
std::string bash_part(const Commands& commands);
std::string zsh_part(const Commands& commands);
std::string fish_part(const Commands& commands);

}  // namespace culprit::cli
