#include "base/command.hpp"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <set>

#include "base/text.hpp"

namespace culprit {
namespace {

constexpr std::string_view word_separators = " \t<>";
constexpr std::string_view command_separators = ";|&()`\n";

void add_paths(std::string_view word, int depth, std::set<std::string>& paths) {
  const auto add = [&](std::string_view path) {
    const char* home = std::getenv("HOME");
    if (path.empty() || path.size() >= PATH_MAX) return;
    paths.emplace(path);
    for (const std::string_view name : {"~", "$HOME", "${HOME}"}) {
      if (home != nullptr && path.starts_with(name)) paths.insert(std::string(home).append(path.substr(name.size())));
    }
  };
  add(word);
  if (word.starts_with('@')) add(word.substr(1));
  if (word.size() > 2 && word[0] == '-' && word[1] != '-') add(word.substr(2));
  const std::string_view value = word.substr(word.find('=') + 1);
  add(value);
  for (const char separator : {',', ':'}) {
    if (!contains(value, {&separator, 1}) || contains(value, "://")) continue;
    for (const std::string_view item : split(value, separator)) add(item);
  }
  if (depth == deepest_shell_text || !may_be_shell_text(word)) return;
  for (const ShellWord& inner : shell_words(word)) add_paths(inner.text, depth + 1, paths);
}

}  // namespace

bool may_be_shell_text(std::string_view word) { return word.find_first_of(" \t\n;|<>'\"") != std::string_view::npos; }

std::vector<ShellWord> shell_words(std::string_view text) {
  std::vector<ShellWord> words;
  ShellWord word{.starts_command = true};
  const auto end_word = [&] {
    if (!word.text.empty()) words.push_back(std::exchange(word, {}));
  };
  const auto take = [&](std::size_t at) {
    word.text += text[at];
    word.offsets.push_back(at);
  };
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view character = text.substr(at, 1);
    if (character == "\\" && quote != '\'' && at + 1 < text.size()) {
      take(++at);
    } else if (quote != 0 ? text[at] == quote : contains("'\"", character)) {
      quote = quote == 0 ? text[at] : '\0';
    } else if (quote == 0 && contains(word_separators, character)) {
      end_word();
    } else if (quote == 0 && contains(command_separators, character)) {
      end_word();
      word.starts_command = true;
    } else {
      take(at);
    }
  }
  end_word();
  return words;
}

std::vector<Path> possible_paths(const std::vector<std::string>& words) {
  std::set<std::string> paths;
  for (const std::string& word : words) add_paths(word, 0, paths);
  return {paths.begin(), paths.end()};
}

Path resolved(const Path& path) {
  std::error_code problem;
  const Path whole = std::filesystem::absolute(path, problem);
  Path plain = std::filesystem::weakly_canonical(whole, problem);
  if (problem) plain = whole.lexically_normal();
  return plain.has_filename() ? plain : plain.parent_path();
}

bool is_within(const Path& path, const Path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

}  // namespace culprit
