#include "solver/remedies/outputs.hpp"

#include <fmt/format.h>

#include <fstream>

#include "base/statistics.hpp"
#include "base/text.hpp"

namespace culprit::solver {
namespace {

/// A larger file is hashed as a whole, a piece of this size at a time.
constexpr std::size_t longest_text = std::size_t{8} << 20U;

std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }

}  // namespace

Digest digest_of(const Path& path) {
  Digest digest;
  std::ifstream file(path, std::ios::binary);
  std::string piece(longest_text, '\0');
  piece.resize(file.read(piece.data(), std::ssize(piece)).gcount());
  if (piece.size() == longest_text || piece.find('\0') != std::string::npos) {
    std::size_t hash = 0;
    for (; !piece.empty(); piece.resize(file.read(piece.data(), std::ssize(piece)).gcount()))
      hash = hash_of(fmt::format("{} {}", hash, hash_of(piece)));
    return {{hash}, {0}};
  }
  for (const std::string_view line : split(piece, '\n')) {
    std::string words(line);
    std::erase_if(words, [](char letter) { return contains("0123456789.,:+- \t", std::string_view(&letter, 1)); });
    digest.lines.push_back(hash_of(line));
    digest.lines_without_numbers.push_back(hash_of(words));
  }
  return digest;
}

std::string find_difference(const std::vector<Outputs>& originals, const Outputs& tried) {
  for (const auto& [name, first] : originals.front()) {
    const Digest own = value_at(tried, name);
    const auto agree = [&, &name = name, &first = first](auto part) {
      return std::ranges::all_of(originals, [&](const Outputs& other) {
        const auto found = other.find(name);
        return found != other.end() && part(found->second) == part(first);
      });
    };
    // Lines cannot be paired where their number changes from run to run.
    if (!agree([](const Digest& one) { return one.lines.size(); })) continue;
    if (own.lines.size() != first.lines.size()) return fmt::format("the length of {}", name);
    for (std::size_t i = 0; i < first.lines.size(); ++i) {
      const auto line = [i](const Digest& one) { return one.lines[i]; };
      const auto words = [i](const Digest& one) { return one.lines_without_numbers[i]; };
      if (agree(line) ? line(own) != line(first) : agree(words) && words(own) != words(first))
        return first.lines.size() == 1 ? name : fmt::format("line {} of {}", i + 1, name);
    }
  }
  return "";
}

}  // namespace culprit::solver
