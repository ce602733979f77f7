#pragma once

// toml++ is slow to compile, so only the readers of TOML files include this.

#include <fmt/format.h>
#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/units.hpp"

namespace culprit::steering {

/// A user's file. Every failure is an Error that gives its line.
class TomlFile {
 public:
  using Words = std::vector<std::string_view>;

  TomlFile(const Path& path, const char* option) : path_(path) {
    constexpr std::size_t largest = 1U << 20U;
    constexpr Ns most_dots = 5000;  // toml++ limits the nesting of values, but not that of dotted keys.
    const std::optional<std::string> text = read_file(path, largest + 1);
    if (!text)
      throw Error(fmt::format("{}: cannot read {}: {}. Check its name.", option, path.string(), system_cause()));
    if (text->size() > largest || std::ranges::count(*text, '.') > most_dots)
      throw Error(fmt::format("{}: {} is past the limit of {}, or of {} dots. Split it.", option, path.string(),
                              format_size(largest), most_dots));
    try {
      root_ = toml::parse(*text);
    } catch (const toml::parse_error& error) {
      throw Error(fmt::format("{}:{}: {}. Mend that line; the file is TOML, in UTF-8.", path.string(),
                              error.source().begin.line, error.description()));
    }
  }

  [[nodiscard]] const toml::table& top() const { return root_; }
  /// "FILE:LINE"
  [[nodiscard]] std::string place_of(const toml::node& node) const {
    return fmt::format("{}:{}", path_.string(), node.source().begin.line);
  }

  [[noreturn]] void fail(const toml::node& node, const std::string& problem) const {
    throw Error(fmt::format("{}: {}.", place_of(node), problem));
  }

  [[nodiscard]] const toml::table& table_of(const toml::node& node) const {
    if (!node.is_table()) fail(node, "this should be a table. Start it with its name in brackets");
    return *node.as_table();
  }

  void allow(const toml::table& table, const Words& keys) const {
    for (const auto& [key, node] : table) {
      if (std::ranges::count(keys, key.str()) == 0)
        fail(node, fmt::format("'{}' means nothing here. Use {}", key.str(), fmt::join(keys, ", ")));
    }
  }

  /// One string, or an array of them.
  [[nodiscard]] std::vector<std::string> texts(const toml::table& table, std::string_view key,
                                               const Words& choices = {}) const {
    std::vector<std::string> all;
    const auto add = [&](const toml::node& node) {
      if (!node.is_string()) fail(node, fmt::format("'{}' should be text. Put it in quotes", key));
      const std::string& text = all.emplace_back(node.as_string()->get());
      if (!choices.empty() && std::ranges::count(choices, text) == 0)
        fail(node, fmt::format("'{}' is no {}. Use {}", text, key, fmt::join(choices, ", ")));
    };
    const toml::node* node = table.get(key);
    if (node != nullptr && node->is_array()) std::ranges::for_each(*node->as_array(), add);
    if (node != nullptr && !node->is_array()) add(*node);
    return all;
  }

  [[nodiscard]] std::string text(const toml::table& table, std::string_view key, const Words& choices = {}) const {
    const std::vector<std::string> all = texts(table, key, choices);
    if (all.size() > 1) fail(*table.get(key), fmt::format("'{}' takes one value. Give only one", key));
    return all.empty() ? "" : all.front();
  }

  [[nodiscard]] std::optional<double> number(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    if (node != nullptr && !node->is_number())
      fail(*node, fmt::format("'{}' should be a number. Times are in seconds, with no unit", key));
    return table[key].value<double>();
  }

 private:
  Path path_;
  toml::table root_;
};

}  // namespace culprit::steering
