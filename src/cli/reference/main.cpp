// Usage: culprit_reference man|bash|zsh|fish TEMPLATE OUTPUT

#include <cstdio>
#include <map>

#include "base/files.hpp"
#include "cli/reference/reference.hpp"

int main(int count, char** words) {
  using namespace culprit::cli;
  const std::map<std::string, std::string (*)(const Commands&)> parts{
      {"man", manual_part}, {"bash", bash_part}, {"zsh", zsh_part}, {"fish", fish_part}};
  constexpr std::string_view mark = "@COMMANDS@\n";
  std::string text = count == 4 ? culprit::read_file(words[2]).value_or("") : "";
  const std::size_t at = text.find(mark);
  if (at == std::string::npos || !parts.contains(words[1])) {
    std::fputs("culprit_reference: give man, bash, zsh or fish, a template with @COMMANDS@, and an output.\n", stderr);
    return 2;
  }
  if (culprit::replace_file(words[3], text.replace(at, mark.size(), parts.at(words[1])(describe_commands())))) return 0;
  std::perror(words[3]);
  return 2;
}
