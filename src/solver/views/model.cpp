// The only file that includes toml++, which is slow to compile.

#include "solver/views/model.hpp"

#include <fmt/format.h>
#include <toml++/toml.h>

#include "analysis/focus/costs.hpp"
#include "base/error.hpp"

namespace culprit::solver {
namespace {

constexpr std::size_t largest_model = 1U << 20U;
/// toml++ limits the nesting of values, but not that of dotted keys.
constexpr std::size_t most_dots = 5000;

using Words = std::vector<std::string_view>;

class Reader {
 public:
  explicit Reader(const Path& path) : path_(path) {}

  std::vector<View> read(const toml::table& root) const {
    allow(root, {"objects", "views"});
    const toml::table* views = root["views"].as_table();
    if (views == nullptr || views->empty()) fail(root, "there are no views. Add a table such as [views.waiting]");
    std::vector<View> all;
    for (const auto& [name, node] : *views) all.push_back(read_view(std::string(name.str()), table_of(node), root));
    return all;
  }

 private:
  [[noreturn]] void fail(const toml::node& node, const std::string& problem) const {
    throw Error(fmt::format("{}:{}: {}.", path_.string(), node.source().begin.line, problem));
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
    if (all.size() > 1) fail(*table.get(key), fmt::format("'{}' takes one value. Make a view for each", key));
    return all.empty() ? "" : all.front();
  }

  [[nodiscard]] std::optional<double> number(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    if (node != nullptr && !node->is_number())
      fail(*node, fmt::format("'{}' should be a number. Times are in seconds, with no unit", key));
    return table[key].value<double>();
  }

  void read_variable(const toml::table& table, const toml::table& object, View& view) const {
    const std::string name = text(table, "variable");
    const toml::node* node = object["variables"][name].node();
    if (node == nullptr)
      fail(table, fmt::format("the view's object has no variable '{}'. Add it to its 'variables'", name));
    if (node->is_string()) {
      view.symbol = node->as_string()->get();
      return;
    }
    allow(table_of(*node), {"symbol", "type"});
    view.symbol = text(table_of(*node), "symbol");
    const std::string type = text(table_of(*node), "type", {"integer", "unsigned", "real"});
    using Type = record::VariableSampler::Type;
    view.type = type == "real" ? Type::real : type == "unsigned" ? Type::unsigned_integer : Type::integer;
    if (view.symbol.empty()) fail(*node, "the variable has no 'symbol'. Give its name in the program");
  }

  [[nodiscard]] View read_view(std::string name, const toml::table& table, const toml::table& root) const {
    allow(table,
          {"object", "events", "variable", "aggregate", "by", "phase", "from", "to", "longer_than", "above", "below"});
    View view{std::move(name), text(table, "object")};
    const toml::table everything;
    const toml::node* node = view.object.empty() ? &everything : root["objects"][view.object].node();
    if (node == nullptr) fail(table, fmt::format("there is no object '{0}'. Add [objects.{0}]", view.object));
    const toml::table& object = table_of(*node);
    allow(object, {"functions", "resources", "locations", "variables"});
    std::tie(view.functions, view.resources, view.locations) =
        std::tuple(texts(object, "functions"), texts(object, "resources"), texts(object, "locations"));
    view.events = texts(table, "events", {analysis::metric_names.begin(), analysis::metric_names.end()});
    if (table.contains("variable") == !view.events.empty())
      fail(table, "a view needs either 'events' or a 'variable'. Give one of them");
    const bool has_events = !view.events.empty();
    if (!has_events) read_variable(table, object, view);
    view.aggregate =
        text(table, "aggregate",
             has_events ? Words{"sum", "share", "count", "mean", "min", "max"} : Words{"mean", "min", "max", "last"});
    if (view.aggregate.empty()) view.aggregate = has_events ? "sum" : "mean";
    view.by = text(table, "by", has_events ? Words{"location", "function", "resource"} : Words{"process"});
    view.phase = text(table, "phase");
    view.from_s = number(table, "from").value_or(view.from_s);
    view.to_s = number(table, "to").value_or(view.to_s);
    view.longer_than_s = number(table, "longer_than").value_or(0);
    std::tie(view.above, view.below) = std::pair(number(table, "above"), number(table, "below"));
    return view;
  }

  const Path& path_;
};

}  // namespace

std::vector<View> read_views(const Path& path) {
  const std::optional<std::string> text = read_file(path, largest_model + 1);
  if (!text) throw Error(fmt::format("--views: cannot read {}: {}. Check its name.", path.string(), system_cause()));
  if (text->size() > largest_model || std::ranges::count(*text, '.') > static_cast<Ns>(most_dots))
    throw Error(fmt::format("--views: {} is past the limit of {}, or of {} dots. Split it.", path.string(),
                            format_size(largest_model), most_dots));
  try {
    return Reader(path).read(toml::parse(*text));
  } catch (const toml::parse_error& error) {
    throw Error(fmt::format("{}:{}: {}. Mend that line; the file is TOML, in UTF-8.", path.string(),
                            error.source().begin.line, error.description()));
  }
}

}  // namespace culprit::solver
