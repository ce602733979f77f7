#include "symbols/demangle.hpp"

#include <cstdlib>
#include <memory>
#include <string_view>

#define HAVE_DECL_BASENAME 1  // Or libiberty declares one that conflicts with glibc's.
#include <libiberty/demangle.h>

#include "base/text.hpp"

namespace culprit::symbols {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

/// Drops each bracketed list that follows a name. Rust's leading `<Type as Trait>` follows none, so it stays.
std::string without_lists(std::string_view name) {
  std::string plain;
  int depth = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    if (depth == 0 && plain.ends_with("operator")) {
      const std::size_t end = name.substr(i).starts_with("()") ? i + 2 : name.find_first_not_of("<>=-", i);
      plain += name.substr(i, end - i);
      if (end == std::string_view::npos) break;
      if (end > i) {
        i = end - 1;
        continue;
      }
    }
    const bool opens = c == '<' || c == '(';
    if (depth == 0 && (!opens || plain.empty() || plain.back() == '<')) {
      plain += c;
    } else if (opens) {
      if (depth++ == 0 && plain.ends_with("::")) plain.resize(plain.size() - 2);
    } else if (c == ')' || (c == '>' && name[i - 1] != '-')) {
      --depth;
    }
  }
  return std::string(trim(plain));
}

}  // namespace

std::string demangle(std::string symbol) {
  symbol.resize(std::min(symbol.find('@'), symbol.size()));
  for (const char* suffix :
       {"._omp_", ".omp_outlined", ".cold", ".constprop", ".isra", ".part.", ".lto_priv", ".llvm.", ".localalias"}) {
    symbol.resize(std::min(symbol.find(suffix, 1), symbol.size()));
  }
  std::unique_ptr<char, decltype(&std::free)> text(rust_demangle(symbol.c_str(), 0), &std::free);
  if (!text) text.reset(cplus_demangle_v3(symbol.c_str(), DMGL_ANSI));
  if (!text) return symbol;
  std::string name = text.get();
  replace_all(name, "(anonymous namespace)::", "");
  replace_all(name, "[abi:cxx11]", "");
  replace_all(name, "transaction clone for ", "");
  name = without_lists(name);
  replace_all(name, " const::", "::");
  replace_all(name, "}::operator()", "}");  // A lambda is its call.
  return name;
}

}  // namespace culprit::symbols
