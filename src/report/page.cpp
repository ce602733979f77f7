#include "report/page.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/sort.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace culprit::report {
namespace {

/// After the first, a smaller share is not worth a line.
constexpr double least_part_shown = 0.04;

/// A stripped library's functions mean nothing to a reader, so they are added up under the function that calls them.
std::vector<diagnosis::Share> join_nameless(const std::vector<diagnosis::Share>& shares) {
  std::vector<diagnosis::Share> joined;
  for (diagnosis::Share share : shares) {
    if (!share.site.within.empty()) share.site = {.function = share.site.within, .module = share.site.within_module};
    const auto same =
        std::ranges::find(joined, share.site.function, [](const auto& other) { return other.site.function; });
    if (same == joined.end()) {
      joined.push_back(share);
    } else {
      same->seconds += share.seconds;
    }
  }
  rank_by(joined, &diagnosis::Share::seconds);
  return joined;
}

}  // namespace

Style style_for(int descriptor) {
  Style style;
  if (isatty(descriptor) == 0) return style;
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  style.colour =
      (refusal == nullptr || refusal[0] == '\0') && (terminal == nullptr || std::string_view(terminal) != "dumb");
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
    style.width = std::clamp<std::size_t>(size.ws_col, 40, 110);
  return style;
}

void Page::line(std::string_view text, Ink ink) {
  paragraphs_.push_back({printable(trim(text)), ink});
  put(text, ink);
}

void Page::put(std::string_view text, Ink ink) {
  constexpr std::array codes{"", "1", "2", "32", "33"};
  const std::string clean = printable(text);
  const bool is_coloured = style_.colour && ink != Ink::plain;
  text_ += is_coloured ? fmt::format("\x1b[{}m{}\x1b[0m\n", codes[static_cast<std::size_t>(ink)], clean) : clean + "\n";
}

void Page::paragraph(std::string_view lead, std::string_view text, Ink ink) {
  if (text.empty()) return;
  paragraphs_.push_back({printable(trim(fmt::format("{}{}", lead, text))), ink});
  std::string current(lead);
  for (const std::string_view word : split(text, ' ')) {
    const bool is_first = current.size() == lead.size();
    // A unit stays with its number.
    const bool is_unit = word.size() <= 4 && starts_with_any(word, {"s", "ms", "us", "ns"}) && !is_first &&
                         std::isdigit(current.back()) != 0;
    if (!is_first && !is_unit && current.size() + word.size() + 5 > style_.width) {
      put(current, ink);
      current.assign(lead.size(), ' ');
    } else if (!is_first) {
      current += ' ';
    }
    current += word;
  }
  put(current, ink);
}

void Page::blank() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

void Page::quote(std::size_t indent, const diagnosis::Site& site) {
  if (site.source.empty()) return;
  line(shorten(fmt::format("{:{}}{} | {}", "", indent, site.line, site.source), style_.width), Ink::faint);
}

void Page::shares(std::size_t indent, const std::vector<diagnosis::Share>& shares, double whole_s, std::size_t most,
                  std::size_t quoted) {
  std::size_t shown = 0;
  for (const diagnosis::Share& share : join_nameless(shares)) {
    const double part = whole_s > 0 ? share.seconds / whole_s : 0;
    if (shown == most || (shown > 0 && part < least_part_shown)) break;
    std::string text = fmt::format("{:{}}{:>4}  {}", "", indent, format_share(std::min(part, 1.0)), label(share.site));
    if (share.site.stack.size() > 1) {
      const std::string caller = ", called from " + share.site.stack[1];
      if (text.size() + caller.size() <= style_.width) text += caller;
    }
    line(text);
    if (shown++ < quoted) quote(indent + 6, share.site);
  }
}

std::string label(const diagnosis::Site& site) {
  if (site.line > 0)
    return fmt::format("{}  {}:{}{}{}", site.function, base_name(site.file), site.line,
                       site.native.empty() ? "" : ", in ", site.native);
  if (!site.calling.empty()) return fmt::format("{} in {}", site.calling, site.function);
  if (site.module.empty() || site.function.starts_with(site.module + "+")) return site.function;
  return fmt::format("{}  in {}{}{}", site.function, site.module, site.native.empty() ? "" : ", mostly in ",
                     site.native);
}

}  // namespace culprit::report
