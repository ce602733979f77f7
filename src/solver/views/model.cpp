#include "solver/views/model.hpp"

#include <fmt/format.h>

#include "analysis/focus/costs.hpp"
#include "steering/toml_file.hpp"

namespace culprit::solver {
namespace {

class Reader : steering::TomlFile {
 public:
  using steering::TomlFile::TomlFile;

  [[nodiscard]] std::vector<View> read() const {
    const toml::table& root = top();
    allow(root, {"objects", "views"});
    const toml::table* views = root["views"].as_table();
    if (views == nullptr || views->empty()) fail(root, "there are no views. Add a table such as [views.waiting]");
    std::vector<View> all;
    for (const auto& [name, node] : *views) all.push_back(read_view(std::string(name.str()), table_of(node), root));
    return all;
  }

 private:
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
};

}  // namespace

std::vector<View> read_views(const Path& path) { return Reader(path, "--views").read(); }

}  // namespace culprit::solver
