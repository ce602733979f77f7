#include "base/sort.hpp"
#include "models/input/sequences.hpp"
#include "models/input/table.hpp"

namespace culprit::models {
namespace {

namespace text = formats::text;

constexpr std::size_t missing = ~std::size_t{0};
constexpr std::size_t most_locations = 100'000;
constexpr std::size_t longest_name = 4096;

struct Columns {
  std::size_t time = missing, state = missing, location = missing;
  int power = 9;
};

Columns columns_of(const std::vector<std::string>& titles) {
  Columns columns;
  for (std::size_t i = titles.size(); i-- > 0;) {
    const std::string title = text::lower(titles[i]);
    if (title == "state") columns.state = i;
    if (title == "location") columns.location = i;
    const std::size_t length = title.starts_with("timestamp") ? 9 : 4;
    const std::optional<int> power = title.starts_with("time") ? text::power_of(title.substr(length), 9) : std::nullopt;
    if (power) std::tie(columns.time, columns.power) = std::pair(i, *power);
  }
  return columns;
}

class Reader {
 public:
  Reader(TextTable& table, Ensemble& ensemble)
      : table_(table), ensemble_(ensemble), columns_(columns_of(table.titles)) {
    table.expect_numbers({columns_.time});
  }

  /// False for a last row that was cut short.
  bool add_row() {
    text::Row& row = table_.row;
    if (const std::optional<int> power = text::time_unit(row[columns_.time]); power && open_.empty()) {
      columns_.power = *power;
      return true;
    }
    if (open_.empty() && row[columns_.time] == "-") return true;  // A row of units that states none.
    if (table_.width() > table_.titles.size()) {
      // A decimal comma between commas, or else a name with separators and no quotes.
      const std::string_view after = row[columns_.time + 1];
      const bool is_split = table_.separator == ',' && !contains(row[columns_.time], ".") && !after.empty() &&
                            after.find_first_not_of("0123456789") == std::string_view::npos;
      if (is_split) table_.fail_for_width();
      row.shorten_to(table_.titles.size(), columns_.state, table_.separator);
    }
    const std::optional<Ns> time = text::parse_time(table_.number_at(columns_.time), columns_.power);
    const bool lacks_location = columns_.location != missing && columns_.location >= row.size();
    if (table_.is_unterminated() && (!time || lacks_location)) return false;
    if (!time) table_.fail(fmt::format("'{}' is no time", shorten(row[columns_.time], 40)), "Give seconds, as in 1.25");
    if (row[columns_.state].size() > longest_name || row[columns_.location].size() > longest_name)
      table_.fail(fmt::format("a name has more than {} bytes", longest_name), "Shorten it");

    const auto [entry, is_new] = open_.try_emplace(text::as_utf8(row[columns_.location]));
    if (open_.size() > most_locations)
      table_.fail(fmt::format("there are more than {} locations", most_locations), "Model some of them");
    Open& own = entry->second;
    if (is_new) own.sequence = {entry->first.empty() ? "all" : entry->first, ensemble_.runs.size(), {}, *time};
    if (*time < own.sequence.end) {
      table_.fail(
          fmt::format("the time goes backwards, from {} to {} s", to_seconds(own.sequence.end), to_seconds(*time)),
          columns_.location == missing ? "Sort the rows by time, or add a column 'location' if they are of several"
                                       : "Sort each location's rows by time");
    }
    if (!is_new && own.state.empty())
      table_.fail("the row before this one has no state", "Only a location's last row may leave it out");
    if (!is_new) own.sequence.visits.push_back({own.sequence.end, ensemble_.state_named(own.state)});
    std::tie(own.state, own.sequence.end) = std::pair(text::as_utf8(row[columns_.state]), *time);
    return true;
  }

  /// Returns how many sequences it added.
  std::size_t finish() {
    std::vector<Sequence> all;
    for (auto& [name, own] : open_) {
      if (!own.sequence.visits.empty()) all.push_back(std::move(own.sequence));
    }
    sort_by(all, &Sequence::name, text::sorts_before);
    std::ranges::move(all, std::back_inserter(ensemble_.sequences));
    return all.size();
  }

 private:
  /// The state of a location's latest row counts only once another row ends it.
  struct Open {
    Sequence sequence;
    std::string state;
  };

  TextTable& table_;
  Ensemble& ensemble_;
  Columns columns_;
  std::map<std::string, Open> open_;
};

}  // namespace

bool read_state_table(const Path& path, Ensemble& ensemble, std::vector<std::string>& warnings) {
  TextTable table(path, [](const std::vector<std::string>& titles) {
    return columns_of(titles).time != missing && columns_of(titles).state != missing;
  });
  if (table.titles.empty()) return false;
  Reader reader(table, ensemble);
  while (table.next_row()) {
    if (!reader.add_row())
      warnings.push_back(fmt::format("The last line of {} is cut short, and was left out.", path.string()));
  }
  if (reader.finish() == 0)
    throw Error(
        fmt::format("{} has no sequence. Give a location two rows at least: one enters a state, and the last ends it.",
                    path.string()));
  ensemble.runs.push_back(path);
  return true;
}

}  // namespace culprit::models
