#include "live/gauge.hpp"

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "base/text.hpp"
#include "symbols/demangle.hpp"

namespace culprit::live {
namespace {

using Kind = Measure::Kind;

constexpr Ns notable_postponement = 100 * millisecond;

/// The addresses in the process of a line that is given as FILE:LINE.
std::vector<std::uint64_t> find_line(const std::string& place, const Image& image) {
  const std::size_t colon = place.rfind(':');
  const long line = colon == std::string::npos ? 0 : std::strtol(place.c_str() + colon + 1, nullptr, 10);
  if (line <= 0 || line > INT32_MAX)
    throw Error(fmt::format("loop={} names no line. Write it as loop=solver.c:42.", place));
  std::vector<std::uint64_t> addresses;
  for (const Loaded& loaded : image.modules()) {
    if (loaded.module->purpose() != symbols::Purpose::program) continue;
    for (const std::uint64_t address :
         loaded.module->source().addresses_of(place.substr(0, colon), static_cast<int>(line)))
      addresses.push_back(loaded.bias + address);
  }
  if (addresses.empty())
    throw Unknown(
        fmt::format("{} has no code for {}. Check the file and line, and build with -g.", image.name(), place));
  return addresses;
}

bool is_variable_name(const std::string& object) {
  return !object.empty() && !object.starts_with("0x") && !contains(object, "/") && !contains(object, ":[");
}

std::string base_of(const std::string& object) { return object.substr(0, object.find_first_of(".[")); }

bool is_part_of(std::string_view name, std::string_view whole) {
  return symbols::is_called(name, whole) || (name.starts_with(whole) && contains(".[/", name.substr(whole.size(), 1)));
}

}  // namespace

void check_names(const Measure& measure, const Image& image) {
  const Focus& focus = measure.focus;
  if (!measure.variable.empty()) std::ignore = Variable(measure.variable, image, nullptr);
  if (!focus.function.empty() && image.functions(focus.function).empty() && !image.inlines(focus.function))
    image.miss("function", focus.function);
  if (is_variable_name(focus.object) && image.variables(base_of(focus.object)).empty())
    image.miss("variable", focus.object);
  if (!focus.loop.empty()) find_line(focus.loop, image);
  if ((measure.kind == Kind::messages || measure.kind == Kind::bytes || focus.tag || focus.peer) &&
      image.functions("PMPI_Send").empty())
    throw Unknown(
        fmt::format("{} has no MPI library, so it has no messages. Count its own calls, with calls_per_s(FUNCTION).",
                    image.name()));
}

Gauge::Gauge(const std::string& text, Subject& subject, std::vector<std::string>& notes)
    : text_(text), measure_(parse_measure(text)), subject_(subject), notes_(notes) {
  check_names(measure_, subject.image);
  const Focus& focus = measure_.focus;
  if (!measure_.variable.empty()) {
    const Variable& variable = variable_.emplace(measure_.variable, subject.image, &subject.process);
    if (!variable.is_typed())
      tell(fmt::format("it has no debug information, so it is read as an integer. If it is none, write {}:TYPE",
                       measure_.variable));
  }
  find_code();
  find_object();
  if (measure_.kind == Kind::messages || measure_.kind == Kind::bytes) {
    probe_library({"PMPI_Send", "PMPI_Ssend", "PMPI_Bsend", "PMPI_Rsend", "PMPI_Isend", "PMPI_Issend", "PMPI_Ibsend",
                   "PMPI_Irsend", "PMPI_Sendrecv", "PMPI_Sendrecv_replace"},
                  Want::notes);
  } else if (focus.tag || focus.peer) {
    probe_library({"PMPI_Send", "PMPI_Ssend", "PMPI_Recv", "PMPI_Sendrecv"}, Want::notes | times);
  } else if (measure_.kind == Kind::calls && !focus.object.empty()) {
    probe_library({"pthread_mutex_lock", "pthread_rwlock_rdlock", "pthread_rwlock_wrlock", "pthread_barrier_wait",
                   "pthread_cond_wait", "sem_wait"},
                  Want::notes);
  }
  take();
}

void Gauge::tell(const std::string& text) {
  if (told_.insert(text).second) notes_.push_back(fmt::format("{}: {}.", text_, text));
}

void Gauge::find_code() {
  const Focus& focus = measure_.focus;
  std::vector<Spot> spots;
  if (!focus.loop.empty()) {
    loops_ = subject_.probes.loops_at(find_line(focus.loop, subject_.image));
    if (loops_.empty())
      throw Error(fmt::format(
          "there is no loop at {}; the compiler may have unrolled it. Give the line of a for or while.", focus.loop));
    for (const symbols::Extent& loop : loops_) spots.push_back({loop.address, true});
    if (measure_.kind == Kind::calls && focus.object.empty()) probe_ = subject_.probes.add(focus.loop, spots, counts);
    return;
  }
  if (measure_.kind > Kind::latency || !focus.object.empty()) return;
  bool is_scattered = subject_.image.inlines(focus.function);
  bool has_regions = false;
  for (const Definition& function : subject_.image.functions(focus.function)) {
    has_regions |= symbols::is_outlined(function.symbol);
    if (!contains_any(function.symbol, {".cold", ".part."}) && !symbols::is_outlined(function.symbol))
      spots.push_back({function.address()});
  }
  is_scattered |= spots.empty();
  if (measure_.kind == Kind::time && (is_scattered || has_regions))
    return tell(
        fmt::format("it is sampled, since the function {}", is_scattered ? "is inlined" : "has parallel regions"));
  if (is_scattered)
    tell(spots.empty() ? "the function is inlined everywhere, so it has no calls. Use time_in, which samples it"
                       : "the function is also inlined, and those calls are not counted");
  unsigned wants = measure_.kind == Kind::time ? times : counts;
  if (measure_.kind == Kind::latency) wants = Want::notes | times;
  if (!spots.empty()) probe_ = subject_.probes.add(focus.function, spots, wants);
}

void Gauge::find_object() {
  const std::string& name = measure_.focus.object;
  if (name.starts_with("0x")) object_ = {std::strtoull(name.c_str(), nullptr, 16), 1};
  if (!is_variable_name(name)) return;
  const Definition whole = subject_.image.variables(base_of(name)).front();
  object_ = {whole.address(), whole.extent.size};
}

void Gauge::probe_library(std::initializer_list<const char*> names, unsigned wants) {
  std::vector<Spot> spots;
  for (const char* name : names) {
    for (const Definition& function : subject_.image.functions(name)) {
      if (!function.is_clone()) spots.push_back({function.address()});
    }
  }
  probe_ = subject_.probes.add(fmt::format("{} and its like", *names.begin()), spots, wants);
}

bool Gauge::needs_samples() const {
  return measure_.kind == Kind::time || measure_.kind == Kind::cpu || measure_.kind == Kind::waits ||
         measure_.kind == Kind::threads || !measure_.focus.thread.empty();
}

void Gauge::watch_probe() {
  if (probe_->state == Probe::State::refused) {
    tell(measure_.kind == Kind::time ? fmt::format("it is sampled, since {}", probe_->refusal)
                                     : fmt::format("it cannot be patched safely, since {}. So its calls are not "
                                                   "counted, and its time is sampled instead",
                                                   probe_->refusal));
  } else if (probe_->postponed > notable_postponement) {
    tell("its probe has to wait, since a thread is blocked in a transfer that a stop would cut short");
  } else if (probe_->was_rationed) {
    tell(
        "it is passed too often for --max-overhead, so the probe is in for only part of the time. The rate is the one "
        "seen then");
  }
}

bool Gauge::has_thread(pid_t thread) const {
  const std::string& wanted = measure_.focus.thread;
  if (wanted.empty() || wanted == std::to_string(thread)) return true;
  const auto seen = std::ranges::find(subject_.sightings, thread, &Sighting::thread);
  return seen != subject_.sightings.end() && (wanted == std::to_string(seen->number) || wanted == seen->name);
}

bool Gauge::has_code(const Route& route) const {
  const auto is_in_loop = [&](const Route::Frame& frame) {
    return std::ranges::any_of(loops_, [&](const symbols::Extent& loop) {
      const Loaded* loaded = subject_.image.module_at(loop.address);
      return loaded != nullptr && loaded->module.get() == frame.module && loop.holds(loaded->bias + frame.address);
    });
  };
  return (measure_.focus.function.empty() || route.has(measure_.focus.function)) &&
         (loops_.empty() || std::ranges::any_of(route.frames, is_in_loop));
}

bool Gauge::has_call(const Note& note) {
  const Focus& focus = measure_.focus;
  const auto number = [&](std::size_t i) { return static_cast<int>(note.arguments[i]); };
  if (focus.peer.value_or(number(3)) != number(3) || focus.tag.value_or(number(4)) != number(4)) return false;
  if (object_ &&
      (!object_->holds(note.arguments[0]) || (contains_any(focus.object, {".", "["}) &&
                                              !is_part_of(subject_.image.name_data(note.arguments[0]), focus.object))))
    return false;
  if (focus.function.empty() && loops_.empty()) return true;
  const auto [entry, is_new] = callers_.try_emplace(std::uint64_t{note.caller}, false);
  const Loaded* loaded = is_new ? subject_.image.module_at(note.caller) : nullptr;
  if (loaded == nullptr) return entry->second;
  if (loaded->module->purpose() != symbols::Purpose::program)
    tell("some calls come through a runtime, so their function is not known");
  Route route{{{loaded->module.get(), std::uint64_t{note.caller} - 1 - loaded->bias}}};
  for (const symbols::SourceFrame& frame : loaded->module->source().frames_at(route.frames.front().address))
    route.functions.push_back(symbols::without_guess(frame.function));
  return entry->second = has_code(route);
}

/// Open MPI's datatype is a pointer to an object that has its size. MPICH's predefined ones have it in their second
/// byte.
double Gauge::bytes_of(const Note& note) {
  const std::uint64_t type = note.arguments[2];
  const bool is_predefined = static_cast<std::uint32_t>(type) >> 24U == 0x4C && subject_.process.read(type, 1).empty();
  const std::uint64_t size = is_predefined ? type >> 8U & 0xFFU : subject_.process.get<std::uint64_t>(type + 24);
  if (size == 0) tell("messages of derived datatypes are left out, since this MPI keeps their sizes to itself");
  return static_cast<double>(size) * static_cast<int>(note.arguments[1]);
}

void Gauge::add_counts() {
  if (!probe_ || probe_->covered == 0) return;
  reading_.weight += to_seconds(probe_->covered);
  for (const auto& [thread, passage] : probe_->passages) {
    if (!has_thread(thread)) continue;
    double each = (probe_->wants & Want::notes) != 0 ? 0 : 1;
    // The latest calls stand for all, if there were more than the ring holds.
    for (const Note& note : passage.notes) {
      if (has_call(note))
        each += (measure_.kind == Kind::bytes ? bytes_of(note) : 1) / static_cast<double>(passage.notes.size());
    }
    reading_.sum += passage.calls * each;
  }
}

void Gauge::add_calls() {
  if (!probe_ || probe_->covered == 0) return;
  for (const auto& [thread, passage] : probe_->passages) {
    for (const Note& note : has_thread(thread) ? std::span(passage.ended) : std::span<const Note>()) {
      reading_.calls.push_back({static_cast<Ns>(note.begin), static_cast<Ns>(note.end - note.begin),
                                static_cast<std::uint32_t>(subject_.process.id()), static_cast<std::uint32_t>(thread)});
    }
  }
}

double Gauge::seconds_in(const Sighting& sighting, Sampler& sampler) {
  const double interval = to_seconds(subject_.interval);
  const Passage passage = probe_ && probe_->covered > 0 ? value_at(probe_->passages, sighting.thread) : Passage();
  if (measure_.kind == Kind::time && passage.is_timed) return interval * ratio(passage.time, probe_->covered);
  if (measure_.kind == Kind::waits && probe_) {
    if (!passage.notes.empty()) in_focus_[sighting.thread] = has_call(passage.notes.back());
    return passage.is_inside && in_focus_[sighting.thread] ? interval : 0;
  }
  if (measure_.kind == Kind::cpu) {
    const wire::SampleRow* latest = sampler.latest(sighting.thread);
    const std::uint32_t stack = latest != nullptr ? latest->stack : sighting.sample.stack;
    return has_code(sampler.route(stack)) ? to_seconds(sighting.cpu) : 0;
  }
  const std::string& object = measure_.focus.object;
  const bool is_wanted =
      measure_.kind == Kind::time || ((measure_.activities >> static_cast<unsigned>(sighting.activity) & 1U) != 0 &&
                                      (object.empty() || is_part_of(sighting.object_name, object)));
  return is_wanted && has_code(sampler.route(sighting.sample.stack)) ? interval : 0;
}

void Gauge::add(Sampler* sampler) {
  if (probe_) watch_probe();
  if (measure_.kind == Kind::latency) return add_calls();
  if (measure_.kind == Kind::calls || measure_.kind == Kind::messages || measure_.kind == Kind::bytes)
    return add_counts();
  if (sampler == nullptr || !needs_samples() || (measure_.kind == Kind::waits && probe_ && probe_->covered == 0))
    return;
  if (measure_.kind == Kind::threads) {
    reading_.sum += to_seconds(subject_.interval) *
                    static_cast<double>(std::ranges::count(subject_.sightings, false, &Sighting::is_parked));
    reading_.weight += to_seconds(subject_.interval);
    return;
  }
  for (const Sighting& sighting : subject_.sightings) {
    if (!has_thread(sighting.thread) || (sighting.is_parked && measure_.focus.thread.empty())) continue;
    reading_.sum += seconds_in(sighting, *sampler);
    reading_.weight += to_seconds(subject_.interval);
  }
}

Reading Gauge::take() {
  const Ns now = monotonic_now();
  const double elapsed = to_seconds(now - std::exchange(taken_, now));
  Reading reading = std::exchange(reading_, {});
  reading.measure = text_;
  const std::optional<std::uint64_t> bits = variable_ ? variable_->bits() : std::nullopt;
  if (bits || measure_.kind == Kind::overhead) {
    const double value = variable_ && bits ? variable_->type().to_number(*bits) : to_seconds(subject_.overhead);
    const std::optional<double> before = std::exchange(last_, value);
    if (measure_.kind == Kind::value) return {text_, value, 1};
    return before ? Reading{text_, value - *before, elapsed} : reading;
  }
  if (!measure_.is_additive() && reading.weight > 0) reading.sum = std::min(reading.sum, reading.weight);
  if (!probe_ || measure_.kind == Kind::time || measure_.kind == Kind::latency) return reading;
  if (reading.weight > 0) last_ = reading.sum / reading.weight;
  return reading.weight > 0 || !last_ || probe_->state == Probe::State::refused
             ? reading
             : Reading{text_, *last_ * elapsed, elapsed, true};
}

}  // namespace culprit::live
