#include "report/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

constexpr std::size_t widest_cell = 64;
/// In the table of processes, a time below this share of the run is a dash,
constexpr double least_process_time = 0.005;
/// and I/O or messages have a column only if some process spends this share of the run on them.
constexpr double least_extra_column = 0.05;

/// How one table reads. Its columns keep their own names in the JSON.
struct Caption {
  std::string_view table;
  std::string_view headings;  ///< With a '|' between them.
  std::string_view legend;
};

constexpr std::array captions{
    Caption{"processes", "|works|I/O or sleep|communicates|waits|is waited for", ""},
    Caption{"conclusions", "time spent on|share|from|to|where|calls a second",
            "The share is of the working threads' time, between those two moments of the run."},
    Caption{"values", "value|run time|lost|lost to|in",
            "What is lost is against the best value. Most of it goes to that cause, in that function."},
    Caption{"speedup", "setting|threads|run time|speed-up|efficiency",
            "The speed-up is against the first row. An efficiency of 100% means that it grows as the threads do."},
    Caption{"speedup_losses", "setting|lost|lost to|in|file|line",
            "What is lost is the run time above that of a perfect speed-up."},
    Caption{"time_by_location", "location|works|of the run|mostly in", ""},
    Caption{"tried", "outcome|run time|command", ""},
    Caption{"views", "view|taken as|group|value|measured|verdict",
            "A traced view has every event, and a sampled one an estimate. Times are seconds."},
    Caption{"state_model", "state|share|visits|each lasts",
            "The share is of the threads' time, and a visit is one stay in the state."},
    Caption{"weighted_time", "weighted|share|plain|threads busy|function",
            "Weighted time is plain time divided by the number of threads that were busy meanwhile, so a function "
            "that runs alone ranks high."},
    Caption{"sites", "computing|page faults|I/O|synchronising|measured|function",
            "Times are summed over threads. A traced function has every call timed, and a sampled one an estimate."}};

using Lines = std::vector<std::vector<std::string>>;

std::string text_of(const diagnosis::Table::Cell& cell, const std::string& column) {
  if (const auto* text = std::get_if<std::string>(&cell)) {
    if (column == "cause") return in_words(*text);
    // A command is there to be copied.
    return column == "command" ? *text : shorten(column == "file" ? base_name(*text) : *text, widest_cell);
  }
  const auto* number = std::get_if<double>(&cell);
  if (number == nullptr) return "";
  if (column.ends_with("_s")) return format_seconds(*number);
  if (column.ends_with("share")) return format_share(*number);
  return column == "line" ? fmt::format("{:.0f}", *number) : format_number(*number);
}

const Caption* caption_of(const diagnosis::Table& table) {
  const auto* const caption = std::ranges::find(captions, table.name, &Caption::table);
  return caption == captions.end() ? nullptr : caption;
}

/// The headings, and then the rows.
Lines cells_of(const diagnosis::Table& table) {
  const Caption* caption = caption_of(table);
  const std::vector<std::string_view> headings = split(caption != nullptr ? caption->headings : "", '|');
  Lines lines(table.rows.size() + 1);
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const std::string& column = table.columns[i];
    lines[0].emplace_back(i < headings.size() ? headings[i] : column);
    for (std::size_t row = 0; row < table.rows.size(); ++row)
      lines[row + 1].push_back(text_of(table.rows[row][i], column));
  }
  return lines;
}

/// Numbers stand to the right, and a column with no heading and no cells takes no room.
void write_lines(Page& page, const diagnosis::Table& table, const Lines& lines) {
  std::vector<std::string> texts(lines.size());
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    std::size_t width = 0;
    for (const auto& line : lines) width = std::max(width, line[i].size());
    const bool has_numbers =
        std::ranges::any_of(table.rows, [&](const auto& row) { return std::holds_alternative<double>(row[i]); });
    for (std::size_t row = 0; row < lines.size() && width > 0; ++row) {
      const std::string padding(width - lines[row][i].size(), ' ');
      texts[row] += "  " + (has_numbers ? padding + lines[row][i] : lines[row][i] + padding);
    }
  }
  for (std::string& text : texts) {
    text.erase(text.find_last_not_of(' ') + 1);
    page.line(text, &text == texts.data() ? Ink::faint : Ink::plain);
  }
}

constexpr std::size_t locations_listed = 10;

void write_table(Page& page, const diagnosis::Table& table) {
  page.heading(table.title);
  if (table.rows.empty()) return page.line("  Nothing.");
  Lines lines = cells_of(table);
  const bool is_cut = table.name == "time_by_location" && table.rows.size() > locations_listed;
  if (is_cut) lines.resize(1 + locations_listed);
  write_lines(page, table, lines);
  if (is_cut) page.line(fmt::format("  And {} more, which --json lists.", table.rows.size() - locations_listed));
  if (const Caption* caption = caption_of(table)) page.legend(caption->legend);
}

/// Whether it shows how the search went, which is evidence. The others answer an option that the user gave.
bool is_of_search(const diagnosis::Table& table) {
  const bool is_inference_tree = std::ranges::count(table.columns, "node") > 0;
  return table.name == "conclusions" || is_inference_tree;
}

}  // namespace

void write_processes(Page& page, const diagnosis::Diagnosis& diagnosis) {
  const auto table = std::ranges::find(diagnosis.tables, "processes", &diagnosis::Table::name);
  if (table == diagnosis.tables.end()) return;
  const double wall_s = diagnosis.run.wall_s;
  Lines lines = cells_of(*table);
  double longest_s = 0;
  for (std::size_t i = 1; i < table->columns.size(); ++i) {
    double most_s = 0;
    for (std::size_t row = 0; row < table->rows.size(); ++row) {
      const double seconds = std::get<double>(table->rows[row][i]);
      if (seconds < least_process_time * wall_s) lines[row + 1][i] = "-";
      most_s = std::max(most_s, seconds);
    }
    longest_s = std::max(longest_s, most_s);
    const bool is_extra = table->columns[i] == "io_s" || table->columns[i] == "messages_s";
    if (!is_extra || most_s >= least_extra_column * wall_s) continue;
    for (auto& line : lines) line[i].clear();
  }
  page.heading(table->title);
  write_lines(page, *table, lines);
  if (longest_s > wall_s)
    page.legend("A time can be longer than the run, since it is a sum over all who work or wait.");
}

void write_requested_tables(Page& page, const diagnosis::Diagnosis& diagnosis) {
  for (const diagnosis::Table& table : diagnosis.tables) {
    if (!is_of_search(table) && table.name != "processes") write_table(page, table);
  }
}

void write_conclusions(Page& page, const diagnosis::Diagnosis& diagnosis) {
  for (const diagnosis::Table& table : diagnosis.tables) {
    if (table.name == "conclusions") write_table(page, table);
  }
}

}  // namespace culprit::report
