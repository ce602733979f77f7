// The agent's actions. Every process is checked before any is changed.

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/text.hpp"
#include "live/agent.hpp"
#include "live/debugger.hpp"

namespace culprit::live {
namespace {

using Verb = Request::Verb;

constexpr Ns command_patience = 30 * second;

struct Prepared {
  Subject* subject;
  std::optional<SafePoint> point;
  std::vector<Store> stores;
  bool has_pointer = false;
};

/// With `library`, as if that had been loaded. Throws Unknown if the process has none of the variables.
Prepared prepare(Subject& subject, const Request& request, std::vector<Outcome>& outcomes) {
  Prepared prepared{&subject};
  Image image = subject.image;
  if (const auto library = request.verb == Verb::check ? Module::open(request.text, request.text) : nullptr)
    image.add({library});
  std::vector<Outcome> own;
  bool has_knob = false;
  for (const Change& change : request.changes) {
    if (change.variable.empty()) {
      if (image.functions(change.value).empty()) image.miss("function", change.value);
      continue;
    }
    const Variable variable(change.variable, image, &subject.process);
    Outcome& outcome =
        own.emplace_back(subject.label(), change.variable, variable.to_text(variable.bits().value_or(0)));
    outcome.is_whole = variable.type().kind != symbols::Type::Kind::real;
    if (const std::optional<Knob>& knob = variable.knob())
      std::tie(outcome.low, outcome.high, has_knob) = std::tuple(knob->low, knob->high, true);
    if (change.value.empty()) continue;
    const Store store = prepared.stores.emplace_back(variable.prepare(change.value));
    outcome.after = variable.to_text(store.bits);
    prepared.has_pointer |= store.size == 8 && image.function_at(store.bits);
  }
  if (has_knob) prepared.point = SafePoint::of(subject.image, subject.process);
  for (Outcome& outcome : own) outcome.is_deferred = prepared.point.has_value();
  outcomes.insert(outcomes.end(), own.begin(), own.end());
  return prepared;
}

void write_now(const Prepared& prepared) {
  const Process& process = prepared.subject->process;
  const auto write = [&] {
    for (const Store& store : prepared.stores)
      process.write(store.address, {reinterpret_cast<const char*>(&store.bits), store.size});
  };
  // The kernel does not promise to copy a word in one piece, and half of a pointer is a crash.
  if (!prepared.has_pointer && prepared.stores.size() == 1) return write();
  Stop::during(process, [&](Stop& /*stop*/) { write(); });
}

void hand_over(Debugger& debugger, bool owns_input) {
  const Descriptor terminal(open("/dev/tty", O_RDWR | O_CLOEXEC));
  debugger.converse(owns_input ? STDIN_FILENO : terminal.get(), STDERR_FILENO);
}

}  // namespace

void Agent::change(const Request& request, Reply& reply) {
  if (request.verb == Verb::release) {
    for (auto& [id, entry] : entries_) {
      if (entry.point) entry.point->release(request.iteration);
    }
    return;
  }
  if (request.verb != Verb::check) allow_changes();
  std::vector<Prepared> all;
  std::string unknown = "the program has no process that could be changed. Check --only, or whether it still runs.";
  for (Subject* subject : subjects()) {
    try {
      all.push_back(prepare(*subject, request, reply.outcomes));
    } catch (const Unknown& error) {
      unknown = error.what();
    }
  }
  if (all.empty()) throw Unknown(unknown);
  for (const Prepared& prepared : all) {
    if (prepared.point) entries_[prepared.subject->process.id()].point = prepared.point;
    if (request.verb != Verb::check && prepared.point && prepared.point->is_pending())
      throw Error(fmt::format("{} has yet to reach its safe point with an earlier change. Try again once it has.",
                              prepared.subject->label()));
  }
  for (const Prepared& prepared : request.verb != Verb::check ? all : std::vector<Prepared>()) {
    if (!prepared.point) {
      write_now(prepared);
    } else if (request.verb == Verb::hold) {
      reply.held_until = std::max(reply.held_until, prepared.point->hold(prepared.stores, request.text));
    } else {
      prepared.point->post(prepared.stores);
    }
  }
}

void Agent::debug(const Request& request, Reply& reply) {
  Debugger::require();
  allow_changes();
  std::vector<Subject*> all = subjects();
  const std::string function(trim(std::string_view(request.text).substr(0, request.text.find('('))));
  if (request.verb == Verb::call)
    std::erase_if(all, [&](const Subject* subject) { return subject->image.functions(function).empty(); });
  if (all.empty())
    throw Unknown("the program has no process that gdb could be given. Check --only, or whether it still runs.");
  if (request.verb == Verb::debug) all.resize(1);
  for (Subject* subject : all) {
    // gdb should see the program's own code.
    subject->probes.withdraw();
    await_safe_stop(subject->process);
    Debugger debugger(subject->process, subject->image);
    std::string& result = reply.outcomes.emplace_back(subject->label()).after;
    if (request.verb == Verb::load) debugger.load(request.text);
    if (request.verb == Verb::call) result = debugger.call(request.text);
    if (request.verb == Verb::gdb) result = trim(debugger.command(request.text, command_patience));
    if (request.verb == Verb::debug) hand_over(debugger, request.text == "input");
  }
  survey();
  looked_ = monotonic_now();
}

}  // namespace culprit::live
