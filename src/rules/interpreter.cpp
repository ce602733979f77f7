// The only file that includes CLIPS.

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstring>

#include "base/error.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "rules/host.hpp"

extern "C" {
#include <clips/clips.h>
}

namespace culprit::rules {
namespace {

constexpr int most_firings = 100'000;
constexpr unsigned most_seconds = 2;
constexpr std::size_t largest_file = 4U << 20U;
constexpr std::size_t longest_message = 600;

/// For the signal handlers of a sandbox.
void* guarded_clips = nullptr;
Whereabouts* guarded_whereabouts = nullptr;
volatile std::sig_atomic_t is_overdue = 0;

void halt(void* clips) {
  SetEvaluationError(clips, TRUE);
  SetHaltExecution(clips, TRUE);
}

void note_overflow(int /*signal*/) {
  if (void* function = DeffunctionData(guarded_clips)->ExecutingDeffunction) {
    for (const char* part : {", in the function ", EnvGetDeffunctionName(guarded_clips, function)})
      std::strncat(guarded_whereabouts->data(), part,
                   guarded_whereabouts->size() - 1 - std::strlen(guarded_whereabouts->data()));
  }
  _exit(1);
}

void guard(void* clips, Whereabouts* whereabouts) {
  std::tie(guarded_clips, guarded_whereabouts) = std::pair(clips, whereabouts);
  static std::array<char, 1U << 16U> spare_stack;
  const stack_t stack{spare_stack.data(), 0, spare_stack.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = note_overflow;
  sigaction(SIGSEGV, &action, nullptr);
  action.sa_handler = [](int /*signal*/) {
    is_overdue = 1;
    halt(guarded_clips);
  };
  sigaction(SIGALRM, &action, nullptr);
}

std::string format_rounded(double number) { return format_count(std::llround(number)); }

template <std::string (*format)(double)>
void* formatter(void* clips) {
  return EnvAddSymbol(clips, format(EnvRtnDouble(clips, 1)).c_str());
}

void* refuse_exit(void* clips) {
  EnvPrintRouter(clips, WERROR, "Rules may not call exit. ");
  halt(clips);
  return EnvAddSymbol(clips, "");
}

void define(void* clips, const char* name, void* (*function)(void*), const char* arguments = "11n") {
  // CLIPS stores every function under one pointer type, and calls it by the letter for its result.
  EnvDefineFunction2(clips, name, 's', reinterpret_cast<int (*)(void*)>(reinterpret_cast<void (*)()>(function)), name,
                     arguments);
}

Value value_of(int type, void* value) {
  if (type == FLOAT) return ValueToDouble(value);
  if (type == INTEGER) return static_cast<double>(ValueToLong(value));
  return type == STRING || (type == SYMBOL && std::strcmp(ValueToString(value), "nil") != 0) ? ValueToString(value)
                                                                                             : "";
}

Value value_of(const DATA_OBJECT& object) {
  if (object.type != MULTIFIELD) return value_of(object.type, object.value);
  std::string all;
  for (long i = GetDOBegin(object); i <= GetDOEnd(object); ++i) {
    if (i > GetDOBegin(object)) all += list_separator;
    all += std::visit([](const auto& one) { return fmt::format("{}", one); },
                      value_of(GetMFType(object.value, i), GetMFValue(object.value, i)));
  }
  return all;
}

class Interpreter : public Engine::Host {
 public:
  explicit Interpreter(Whereabouts* whereabouts) : whereabouts_(whereabouts) {
    const auto takes = [](void* /*clips*/, const char* channel) { return channel[0] == 'w' ? 1 : 0; };
    const auto keep = [](void* clips, const char* channel, const char* text) {
      auto* self = static_cast<Interpreter*>(GetEnvironmentRouterContext(clips));
      if (std::strcmp(channel, WERROR) != 0 || self->errors_.size() > 20 * longest_message) return 1;
      if (self->errors_.empty()) self->line_ = GetLineCount(clips);
      self->errors_ += text;
      return 1;
    };
    EnvAddRouterWithContext(clips_, "culprit", 40, takes, keep, nullptr, nullptr, nullptr, this);
    define(clips_, "seconds", formatter<format_seconds>);
    define(clips_, "percent", formatter<format_share>);
    define(clips_, "count", formatter<format_rounded>);
    define(clips_, "exit", refuse_exit, nullptr);
    if (whereabouts != nullptr) guard(clips_, whereabouts);
  }
  ~Interpreter() override { DestroyEnvironment(clips_); }
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  std::vector<Fact> serve(const Request& request) override {
    if (whereabouts_ != nullptr) alarm(most_seconds);
    std::vector<Fact> facts;
    enter("the conditions or facts in " + last_file_);
    switch (request.kind) {
      case Request::Kind::load: load(request.name); break;
      case Request::Kind::reset: EnvReset(clips_); break;
      case Request::Kind::add: add(request.name, request.fact); break;
      case Request::Kind::clear: clear(request.name); break;
      case Request::Kind::run: run(); break;
      case Request::Kind::facts: facts = list(request.name); break;
      case Request::Kind::global: facts = {global(request.name)}; break;
    }
    check();
    if (whereabouts_ != nullptr) alarm(0);
    EnvSetCurrentModule(clips_, EnvFindDefmodule(clips_, "MAIN"));
    return facts;
  }

 private:
  void enter(std::string place) {
    place_ = std::move(place);
    if (whereabouts_ != nullptr)
      *fmt::format_to_n(whereabouts_->data(), whereabouts_->size() - 1, "{}", place_).out = 0;
  }

  void check() const {
    if (errors_.empty() && is_overdue == 0) return;
    const std::string cause =
        is_overdue != 0 ? fmt::format("It was still running after {} seconds. ", most_seconds) : "";
    // The whole fact that was being matched would crowd out the rule's name.
    std::string errors = errors_;
    if (const std::size_t at = errors.find("Currently active fact"); at != std::string::npos)
      errors.erase(at, errors.find('\n', at) - at);
    throw Error(fmt::format("error in {}: {}{} Mend that rule.", place_, cause,
                            shorten(printable(trim(errors)), longest_message)));
  }

  template <class Visit>
  void for_each_module(Visit visit) {
    for (void* module = nullptr; (module = EnvGetNextDefmodule(clips_, module)) != nullptr;) {
      EnvSetCurrentModule(clips_, module);
      visit(module);
    }
  }

  void load(const std::string& file) {
    std::optional<std::string> text = read_file(file, largest_file + 1);
    if (!text)
      throw Error(fmt::format("cannot read the rules in {}: {}. Check its name, or install Culprit again.", file,
                              system_cause()));
    if (text->size() > largest_file || contains(*text, {"\0", 1}))
      throw Error(fmt::format("{} is no rule file: it is not UTF-8 text of at most {}. Save it as that.", file,
                              format_size(largest_file)));
    if (text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
    if (contains(*text, "\n")) std::erase(*text, '\r');
    enter(last_file_ = file);
    EnvSetCurrentModule(clips_, EnvFindDefmodule(clips_, "MAIN"));
    OpenStringSource(clips_, "source", text->c_str(), 0);
    SetLineCount(clips_, 1);
    LoadConstructsFromLogicalName(clips_, "source");
    CloseStringSource(clips_, "source");
    if (!errors_.empty()) enter(fmt::format("{}:{}", file, line_));
    for_each_module([&](void* /*module*/) {
      for (void* rule = nullptr; (rule = EnvGetNextDefrule(clips_, rule)) != nullptr;)
        files_.try_emplace(EnvGetDefruleName(clips_, rule), file);
    });
  }

  /// One rule at a time, so that it is known which.
  void run() {
    int firings = 0;
    for (int before = -1; std::exchange(before, firings) != firings;) {
      for_each_module([&](void* module) {
        while (void* next = EnvGetNextActivation(clips_, nullptr)) {
          const std::string name = EnvGetActivationName(clips_, next);
          enter(fmt::format("the rule {} of {}", name, value_at(files_, name)));
          EnvFocus(clips_, module);
          EnvRun(clips_, 1);
          EnvClearFocusStack(clips_);
          EnvSetCurrentModule(clips_, module);
          if (++firings >= most_firings) errors_ += "The rules never stop firing.";
          check();
        }
      });
    }
  }

  void* find_template(const std::string& type) const {
    void* found = EnvFindDeftemplate(clips_, type.c_str());
    if (found == nullptr) throw Error(fmt::format("the rules do not define '{}'. Install Culprit again.", type));
    return found;
  }

  void add(const std::string& type, const Fact& fact) {
    void* created = EnvCreateFact(clips_, find_template(type));
    for (const auto& [slot, value] : fact.slots) {
      DATA_OBJECT object{};
      const auto* number = std::get_if<double>(&value);
      object.type = number != nullptr ? FLOAT : STRING;
      object.value = number != nullptr ? EnvAddDouble(clips_, *number)
                                       : EnvAddSymbol(clips_, std::get<std::string>(value).c_str());
      if (EnvPutFactSlot(clips_, created, slot.c_str(), &object) == 0) {
        throw Error(fmt::format("the rules' '{}' has no slot '{}'. Install Culprit again.", type, slot));
      }
    }
    EnvAssignFactSlotDefaults(clips_, created);
    EnvAssert(clips_, created);
  }

  void clear(const std::string& type) {
    void* layout = find_template(type);
    while (void* fact = EnvGetNextFactInTemplate(clips_, layout, nullptr)) EnvRetract(clips_, fact);
  }

  [[nodiscard]] std::vector<Fact> list(const std::string& type) const {
    void* layout = find_template(type);
    DATA_OBJECT names{};
    EnvDeftemplateSlotNames(clips_, layout, &names);
    std::vector<Fact> all;
    for (void* next = nullptr; (next = EnvGetNextFactInTemplate(clips_, layout, next)) != nullptr;) {
      Fact& fact = all.emplace_back();
      for (long i = GetDOBegin(names); i <= GetDOEnd(names); ++i) {
        const char* slot = ValueToString(GetMFValue(names.value, i));
        DATA_OBJECT value{};
        EnvGetFactSlot(clips_, next, slot, &value);
        fact.slots[slot] = value_of(value);
      }
    }
    return all;
  }

  [[nodiscard]] Fact global(const std::string& name) const {
    DATA_OBJECT value{};
    if (EnvGetDefglobalValue(clips_, name.c_str(), &value) == 0 || (value.type != FLOAT && value.type != INTEGER)) {
      throw Error(fmt::format("the rules give no number for ?*{}*. Install Culprit again.", name));
    }
    return {{{"value", value_of(value)}}};
  }

  void* clips_ = CreateEnvironment();
  Whereabouts* whereabouts_;
  std::string place_;
  std::string last_file_;
  std::string errors_;
  long line_ = 0;
  std::map<std::string, std::string> files_;  ///< By rule.
};

}  // namespace

std::unique_ptr<Engine::Host> make_interpreter(Whereabouts* whereabouts) {
  return std::make_unique<Interpreter>(whereabouts);
}

}  // namespace culprit::rules
