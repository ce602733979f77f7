#include "rules/engine.hpp"

#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

extern "C" {
#include <clips/clips.h>
}

namespace culprit::rules {

struct Engine::State {
  State() = default;
  ~State() { DestroyEnvironment(clips); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void* clips = CreateEnvironment();
  std::string errors;
};

namespace {

constexpr long long most_firings = 100'000;

int takes_output(void* /*clips*/, const char* channel) {
  return std::strcmp(channel, "stdin") != 0 && channel[0] == 'w' ? 1 : 0;
}

int keep_errors(void* clips, const char* channel, const char* text) {
  if (std::strcmp(channel, WERROR) == 0)
    static_cast<Engine::State*>(GetEnvironmentRouterContext(clips))->errors += text;
  return 1;
}

std::string format_rounded(double number) { return format_count(std::llround(number)); }

template <std::string (*format)(double)>
void* formatter(void* clips) {
  return EnvAddSymbol(clips, format(EnvRtnDouble(clips, 1)).c_str());
}

void define(void* clips, const char* name, void* (*function)(void*)) {
  // CLIPS stores every function under one pointer type, and calls it by the letter for its result.
  EnvDefineFunction2(clips, name, 's', reinterpret_cast<int (*)(void*)>(reinterpret_cast<void (*)()>(function)), name,
                     "11n");
}

Value value_of(const DATA_OBJECT& value) {
  switch (value.type) {
    case FLOAT: return DOToDouble(value);
    case INTEGER: return static_cast<double>(DOToLong(value));
    case STRING:
    case SYMBOL: return DOToString(value);
    default: return "";
  }
}

}  // namespace

double Fact::number(const std::string& slot) const {
  const auto* found = std::get_if<double>(&slots.at(slot));
  return found != nullptr ? *found : 0;
}

std::string Fact::text(const std::string& slot) const {
  const auto* found = std::get_if<std::string>(&slots.at(slot));
  return found != nullptr ? *found : "";
}

Engine::Engine(const std::vector<Path>& files) : state_(std::make_unique<State>()) {
  void* clips = state_->clips;
  EnvAddRouterWithContext(clips, "culprit", 40, takes_output, keep_errors, nullptr, nullptr, nullptr, state_.get());
  define(clips, "seconds", formatter<format_seconds>);
  define(clips, "percent", formatter<format_share>);
  define(clips, "count", formatter<format_rounded>);
  for (const Path& file : files) {
    if (EnvLoad(clips, file.c_str()) == 0) {
      throw Error(
          fmt::format("cannot read the rules in {}: {}. Install Culprit again.", file.string(), system_cause()));
    }
    check(file);
  }
  EnvReset(clips);
}

Engine::~Engine() = default;

void Engine::check(const std::string& what) const {
  if (state_->errors.empty()) return;
  throw Error(fmt::format("error in {}: {} Mend the rule, or install Culprit again.", what,
                          shorten(printable(trim(state_->errors)), 600)));
}

void* Engine::find_template(const std::string& type) const {
  void* found = EnvFindDeftemplate(state_->clips, type.c_str());
  if (found == nullptr) throw Error(fmt::format("the rules do not define '{}'. Install Culprit again.", type));
  return found;
}

void Engine::add(const std::string& type, const Fact& fact) {
  void* clips = state_->clips;
  void* created = EnvCreateFact(clips, find_template(type));
  for (const auto& [slot, value] : fact.slots) {
    DATA_OBJECT object{};
    const auto* number = std::get_if<double>(&value);
    object.type = number != nullptr ? FLOAT : STRING;
    object.value =
        number != nullptr ? EnvAddDouble(clips, *number) : EnvAddSymbol(clips, std::get<std::string>(value).c_str());
    if (EnvPutFactSlot(clips, created, slot.c_str(), &object) == 0) {
      throw Error(fmt::format("the rules' '{}' has no slot '{}'. Install Culprit again.", type, slot));
    }
  }
  EnvAssignFactSlotDefaults(clips, created);
  EnvAssert(clips, created);
}

void Engine::run() {
  if (EnvRun(state_->clips, most_firings) >= most_firings) state_->errors += "They never stop firing.";
  check("the rules");
}

std::vector<Fact> Engine::facts(const std::string& type) const {
  void* clips = state_->clips;
  void* layout = find_template(type);
  DATA_OBJECT names{};
  EnvDeftemplateSlotNames(clips, layout, &names);
  std::vector<Fact> all;
  for (void* next = nullptr; (next = EnvGetNextFactInTemplate(clips, layout, next)) != nullptr;) {
    Fact& fact = all.emplace_back();
    for (long i = GetDOBegin(names); i <= GetDOEnd(names); ++i) {
      const char* slot = ValueToString(GetMFValue(names.value, i));
      DATA_OBJECT value{};
      EnvGetFactSlot(clips, next, slot, &value);
      fact.slots[slot] = value_of(value);
    }
  }
  return all;
}

double Engine::global(const std::string& name) const {
  DATA_OBJECT value{};
  if (EnvGetDefglobalValue(state_->clips, name.c_str(), &value) == 0 ||
      (value.type != FLOAT && value.type != INTEGER)) {
    throw Error(fmt::format("the rules give no number for ?*{}*. Install Culprit again.", name));
  }
  return std::get<double>(value_of(value));
}

}  // namespace culprit::rules
