#include "solver/remedies/command_settings.hpp"

#include <fmt/format.h>

#include <numeric>
#include <ranges>

#include "base/command.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

namespace culprit::solver {
namespace {

bool is_option(std::string_view word) { return word.size() > 1 && (word[0] == '-' || word[0] == '+'); }

/// The command's words, with those of any shell text in it.
std::vector<std::pair<std::size_t, ShellWord>> all_words(const std::vector<std::string>& command) {
  std::vector<std::pair<std::size_t, ShellWord>> words;
  for (std::size_t i = 0; i < command.size(); ++i) {
    if (i > 0 && command[i - 1].starts_with('-') && command[i - 1].ends_with('c') && may_be_shell_text(command[i])) {
      for (ShellWord& word : shell_words(command[i])) words.emplace_back(i, std::move(word));
      continue;
    }
    ShellWord word{command[i], std::vector<std::size_t>(command[i].size())};
    std::iota(word.offsets.begin(), word.offsets.end(), 0);
    words.emplace_back(i, std::move(word));
  }
  return words;
}

}  // namespace

std::vector<CommandSetting> find_settings(const std::vector<std::string>& command) {
  std::vector<CommandSetting> settings;
  const auto words = all_words(command);
  const auto add = [&](const std::string& name, std::size_t index, std::size_t from) {
    const auto& [number, word] = words[index];
    // A value with quotes or backslashes inside it cannot be replaced in place.
    if (from < word.text.size() && word.offsets.back() - word.offsets[from] + 1 == word.text.size() - from)
      settings.push_back({name, word.text.substr(from), number, word.offsets[from]});
  };
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& text = words[i].second.text;
    const std::size_t equals = text.find('=');
    const std::size_t digits = text.find_last_not_of("0123456789") + 1;
    if (equals != std::string::npos) {
      add(text.substr(0, equals), i, equals + 1);
    } else if (is_option(text) && digits > 1 && digits < text.size()) {
      add(text.substr(0, digits), i, digits);
    } else if (is_option(text) && i + 1 < words.size() && !is_option(words[i + 1].second.text)) {
      add(text, i + 1, 0);
    }
  }
  return settings;
}

std::string Variant::text() const {
  std::vector<std::string> words;
  if (!variables.empty()) words.emplace_back("env");
  for (const auto& [name, value] : variables) words.push_back(fmt::format("{}={}", name, value));
  words.insert(words.end(), command.begin(), command.end());
  return shell_join(masked(words));
}

Variant apply_changes(Variant variant, const std::vector<std::string>& changes) {
  for (const std::string& change : changes) {
    const std::string name = change.substr(0, change.find('='));
    const std::string value = change.substr(std::min(name.size() + 1, change.size()));
    std::vector<CommandSetting> settings = find_settings(variant.command);
    std::erase_if(settings, [&](const CommandSetting& one) { return one.name != name; });
    for (const CommandSetting& one : settings | std::views::reverse) {
      std::string& word = variant.command[one.word];
      const bool is_in_shell_text = may_be_shell_text(word);
      word.replace(one.offset, one.value.size(), is_in_shell_text ? shell_join({value}) : value);
    }
    if (!settings.empty() || is_option(name) || name.empty()) continue;
    std::erase_if(variant.variables, [&](const auto& one) { return one.first == name; });
    const char* inherited = std::getenv(name.c_str());
    if (inherited == nullptr || value != inherited) variant.variables.emplace_back(name, value);
  }
  return variant;
}

}  // namespace culprit::solver
