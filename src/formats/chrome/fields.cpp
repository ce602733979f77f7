#include "formats/chrome/fields.hpp"

#include <simdjson.h>

#include <algorithm>

#include "formats/chrome/kineto.hpp"
#include "formats/text/input.hpp"

namespace culprit::formats::chrome {
namespace {

namespace json = simdjson::ondemand;
static_assert(text::padding >= simdjson::SIMDJSON_PADDING);

bool read_text(json::value value, std::string_view& text) {
  json::json_type type{};
  if (value.type().get(type) != simdjson::SUCCESS) return false;
  if (type == json::json_type::string) return value.get_string().get(text) == simdjson::SUCCESS;
  if (type != json::json_type::number && type != json::json_type::boolean) return true;
  text = value.raw_json_token();
  while (!text.empty() && static_cast<unsigned char>(text.back()) <= ' ') text.remove_suffix(1);
  return true;
}

template <class Members>
std::string_view* find_member(const Members& members, std::string_view key, Fields& fields) {
  for (const auto& [name, member] : members) {
    if (key == name) return &(fields.*member);
  }
  return nullptr;
}

std::string_view* place_of(std::string_view key, Fields& fields) {
  static constexpr std::array<std::pair<std::string_view, std::string_view Fields::*>, 13> members{
      {{"ph", &Fields::phase},
       {"name", &Fields::name},
       {"ts", &Fields::time},
       {"pid", &Fields::pid},
       {"tid", &Fields::tid},
       {"dur", &Fields::duration},
       {"cat", &Fields::category},
       {"id", &Fields::id},
       {"bp", &Fields::binding},
       {"bind_id", &Fields::bind_id},
       {"flow_in", &Fields::flow_in},
       {"flow_out", &Fields::flow_out},
       {"rank", &Fields::rank}}};
  return find_member(members, key, fields);
}

template <class Visit>
bool for_each_member(json::object object, Visit visit) {
  for (auto member : object) {
    json::field field;
    std::string_view key;
    if (std::move(member).get(field) != simdjson::SUCCESS || field.unescaped_key().get(key) != simdjson::SUCCESS)
      return false;
    if (!visit(key, field.value())) return false;
  }
  return true;
}

std::string_view* place_of_argument(std::string_view key, Fields& fields) {
  static constexpr std::array<std::pair<std::string_view, std::string_view Fields::*>, 13> members{
      {{"correlation", &Fields::correlation},
       {"name", &Fields::label},
       {"file", &Fields::file},
       {"line", &Fields::line},
       {"Call stack", &Fields::call_stack},
       {"wait_on_stream", &Fields::event_stream},
       {"wait_on_cuda_event_record_corr_id", &Fields::event_record},
       {"Collective name", &Fields::collective},
       {"Process Group Name", &Fields::group},
       {"Process Group Ranks", &Fields::group_ranks},
       {"Seq", &Fields::sequence},
       {"Src Rank", &Fields::source},
       {"Dst Rank", &Fields::destination}}};
  return find_member(members, key, fields);
}

bool read_inner(json::value value, bool is_id, Fields& fields) {
  json::object object;
  if (value.get_object().get(object) != simdjson::SUCCESS) return true;
  return for_each_member(object, [&](std::string_view key, json::value inner) {
    fields.has_local_id |= is_id && key == "local";
    std::string_view* place = !is_id                              ? place_of_argument(key, fields)
                              : key == "local" || key == "global" ? &fields.id
                                                                  : nullptr;
    return place == nullptr || read_text(inner, *place);
  });
}

}  // namespace

struct FieldParser::State {
  json::parser parser;
  std::string mended;

  bool parse(std::string_view text, bool wants_arguments, Fields& fields) {
    fields = {};
    json::document document;
    json::object object;
    if (parser.iterate(text.data(), text.size(), text.size() + text::padding).get(document) != simdjson::SUCCESS ||
        document.get_object().get(object) != simdjson::SUCCESS)
      return false;
    return for_each_member(object, [&](std::string_view key, json::value value) {
      if (std::string_view* place = place_of(key, fields)) return read_text(value, *place);
      const bool is_wanted =
          key == "id2" || (key == "args" && (wants_arguments || fields.phase.empty() || fields.phase == "M" ||
                                             fields.category.empty() || has_arguments(fields.category)));
      return !is_wanted || read_inner(value, key == "id2", fields);
    });
  }
};

FieldParser::FieldParser() : state_(std::make_unique<State>()) {}
FieldParser::~FieldParser() = default;

bool FieldParser::parse(std::string_view text, bool wants_arguments, Fields& fields) {
  if (state_->parse(text, wants_arguments, fields)) return true;
  // Tracers often copy names into the file as they are.
  std::string& mended = state_->mended = text::as_utf8(text);
  std::ranges::replace_if(mended, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  const std::size_t size = mended.size();
  mended.resize(size + text::padding);
  return state_->parse({mended.data(), size}, wants_arguments, fields);
}

}  // namespace culprit::formats::chrome
