// A recording holds the lines that ran, as they were. Their surroundings come from the file, if it still agrees.

#include "analysis/picture/picture.hpp"
#include "base/files.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace culprit::analysis {
namespace {

/// A line that only calls costly code matters this many times less than one that is costly itself.
constexpr double own_over_called = 4;

using diagnosis::Listing;

constexpr int context_lines = 10;
constexpr std::size_t most_marked = 150;
/// A line with a smaller share of the time is not worth marking.
constexpr double least_weight = 0.002;
constexpr std::size_t largest_source = 16U << 20U;
constexpr std::size_t longest_line = 200;

using Lines = std::map<int, Listing::Line>;

/// A trace from elsewhere may name any file, and the report is meant to be sent on.
bool looks_like_source(const std::string& file) {
  std::string extension = Path(file).extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  constexpr std::array known{".c",   ".h",   ".cc",  ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".f",
                             ".f90", ".f95", ".f03", ".f08", ".for", ".cu", ".rs",  ".py"};
  return std::ranges::count(known, extension) > 0;
}

std::map<std::string, Lines> costs_by_line(const trace::Code& code, const Sketch& sketch) {
  std::map<std::string, Lines> files;
  for (const auto& [stack, costs] : sketch.costs) {
    std::set<const Listing::Line*> seen;
    for (StackId at = code.site(stack); at; at = code.user_caller(at)) {
      const trace::Frame& frame = code.frame(at);
      if (frame.line <= 0 || frame.file.empty()) continue;
      Listing::Line& line =
          files[frame.file].try_emplace(frame.line, Listing::Line{frame.line, frame.source}).first->second;
      if (at == code.site(stack)) add_to(line.own, costs);
      if (seen.insert(&line).second && at != code.site(stack)) line.called_s += to_seconds(costs.time);
    }
  }
  return files;
}

/// A recorded line is trimmed, and may be shortened.
bool is_same_line(std::string_view recorded, std::string_view text) {
  const std::string now = printable(trim(text));
  return now == recorded || (recorded.ends_with("...") && now.starts_with(recorded.substr(0, recorded.size() - 3)));
}

std::string expand_tabs(std::string_view text) {
  std::string spaced;
  for (const char c : text.substr(0, 2 * longest_line))
    spaced.append(c == '\t' ? 8 - spaced.size() % 8 : 1, c == '\t' ? ' ' : c);
  spaced.resize(spaced.find_last_not_of(" \r") + 1);
  return shorten(printable(spaced), longest_line);
}

Listing list_file(const std::string& file, const Lines& known, const std::set<int>& marked, bool is_imported) {
  const std::string content = read_file(file, largest_source).value_or("");
  const std::vector<std::string_view> texts = lines_of(content);
  std::size_t checked = 0;
  bool agrees = !content.empty();
  for (const auto& [number, line] : known) {
    checked += line.text.empty() ? 0 : 1;
    agrees &= number <= std::ssize(texts) && (line.text.empty() || is_same_line(line.text, texts[number - 1]));
  }
  const bool is_usable = agrees && (is_imported ? looks_like_source(file) : checked > 0);
  Listing listing{file, !is_usable ? "recorded" : checked > 0 ? "checked" : "unchecked"};
  std::set<int> shown;
  for (const int centre : marked) {
    for (int step = -context_lines; step <= context_lines && centre < INT32_MAX - context_lines; ++step)
      shown.insert(centre + step);
  }
  for (const int number : shown) {
    if (!known.contains(number) && (!is_usable || number < 1 || number > std::ssize(texts))) continue;
    Listing::Line& line = listing.lines.emplace_back(value_at(known, number));
    line.number = number;
    if (is_usable) line.text = expand_tabs(texts[number - 1]);
  }
  return listing;
}

}  // namespace

std::vector<Listing> list_sources(const Trace& trace, const Sketch& sketch, const std::vector<diagnosis::Site>& sites) {
  std::map<std::string, Lines> files = costs_by_line(trace.code, sketch);
  diagnosis::Costs whole;
  for (const auto& [stack, costs] : sketch.costs) add_to(whole, costs);
  std::map<std::pair<std::string, int>, double> weights;
  for (const auto& [file, lines] : files) {
    for (const auto& [number, line] : lines) {
      const double weight = std::max(weight_of(line.own, whole), weight_of({line.called_s / own_over_called}, whole));
      if (weight >= least_weight) weights[{file, number}] = weight;
    }
  }
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const diagnosis::Site& site = sites[i];
    if (site.line <= 0 || site.file.empty()) continue;
    files[site.file].try_emplace(site.line, Listing::Line{site.line, site.source});
    double& weight = weights[{site.file, site.line}];
    weight = std::max(weight, static_cast<double>(1 + sites.size() - i));
  }
  std::vector<std::string> order;
  std::map<std::string, std::set<int>> marked;
  const auto heaviest_first = ranked(weights);
  for (const auto& [place, weight] : heaviest_first | std::views::take(most_marked)) {
    if (!marked.contains(place.first)) order.push_back(place.first);
    marked[place.first].insert(place.second);
  }
  std::vector<Listing> listings;
  listings.reserve(order.size());
  for (const std::string& file : order)
    listings.push_back(list_file(file, files[file], marked[file], trace.is_imported));
  // Line numbers with no text say no more than the other views do.
  std::erase_if(listings, [](const Listing& listing) {
    return std::ranges::all_of(listing.lines, [](const Listing::Line& line) { return line.text.empty(); });
  });
  return listings;
}

}  // namespace culprit::analysis
