#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnosis/diagnosis.hpp"

namespace culprit::report {

struct Style {
  bool colour = false;
  std::size_t width = 100;
};

/// Colour only on a terminal, and not if NO_COLOR is set.
Style style_for(int descriptor);

enum class Ink : std::uint8_t { plain, strong, faint, gain, warning };

/// Text for a terminal, built line by line.
class Page {
 public:
  struct Paragraph {
    std::string text;
    Ink ink;
  };

  explicit Page(Style style) : style_(style) {}

  /// Wrapped at spaces. `lead` starts the first line, and the rest are indented to match.
  void paragraph(std::string_view lead, std::string_view text, Ink ink = Ink::plain);
  void line(std::string_view text, Ink ink = Ink::plain);
  /// Never two in a row.
  void blank();
  void heading(std::string_view text) {
    blank();
    line(text, Ink::strong);
  }

  /// How to read the table above it.
  void legend(std::string_view text) { paragraph("  ", text, Ink::faint); }

  /// The largest shares of `whole_s`, each with its place, and the first `quoted` of them with their source lines.
  void shares(std::size_t indent, const std::vector<diagnosis::Share>& shares, double whole_s, std::size_t most,
              std::size_t quoted);
  void quote(std::size_t indent, const diagnosis::Site& site);

  [[nodiscard]] const std::string& text() const { return text_; }
  /// The same with no layout, for a page that has its own.
  [[nodiscard]] const std::vector<Paragraph>& paragraphs() const { return paragraphs_; }

 private:
  void put(std::string_view text, Ink ink);

  Style style_;
  std::string text_;
  std::vector<Paragraph> paragraphs_;
};

/// "solve  solver.c:42"
std::string label(const diagnosis::Site& site);

}  // namespace culprit::report
