#include "live/debugger.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/text.hpp"
#include "live/stop.hpp"
#include "record/child.hpp"

namespace culprit::live {
namespace {

constexpr Ns answer_patience = 10 * second;
constexpr Ns attaching_patience = 120 * second;
constexpr Ns for_ever = 1'000'000 * second;
constexpr int most_frames = 24;

volatile std::sig_atomic_t is_interrupted = 0;

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) quoted += c == '\n' ? "\\n" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + "\"";
}

/// The C string that starts at the first character.
std::string unquote(std::string_view text) {
  std::string plain;
  for (std::size_t i = 1; i < text.size() && text[i] != '"'; ++i) {
    if (text[i] != '\\' || i + 1 == text.size()) {
      plain += text[i];
    } else if (const char c = text[++i]; c >= '0' && c <= '3' && i + 2 < text.size()) {
      plain += static_cast<char>((c - '0') * 64 + (text[i + 1] - '0') * 8 + text[i + 2] - '0');
      i += 2;
    } else {
      plain += c == 'n' ? '\n' : c == 't' ? '\t' : c;
    }
  }
  return plain;
}

std::string field(std::string_view fields, std::string_view name) {
  const std::size_t at = fields.find(fmt::format("{}=\"", name));
  return at == std::string_view::npos ? "" : unquote(fields.substr(at + name.size() + 1));
}

long to_long(const std::string& text) { return std::strtol(text.c_str(), nullptr, 0); }

/// gdb's first sentence.
std::string cause_in(const std::string& fields) {
  std::string text = field(fields, "msg");
  text.resize(std::min(text.find('\n'), text.size()));
  if (text.ends_with('.')) text.pop_back();
  return text.empty() ? "it did not answer" : text;
}

}  // namespace

void Debugger::require() {
  if (record::find_program("gdb").empty())
    throw Error("the actions call, load, gdb and debug need gdb, which is not in the PATH. Install it.");
}

Debugger::Debugger(const Process& process, const Image& image)
    : process_(process),
      image_(image),
      gdb_({"gdb", "--nx", "--quiet", "--interpreter=mi2", "-iex", "set auto-load off", "-iex",
            "set debuginfod enabled off"}) {
  // The program's own signals go on as usual, but a crash in a called function is undone.
  for (const char* setting :
       {"set confirm off", "set unwindonsignal on", "set print thread-events off", "handle all nostop noprint pass",
        "handle SIGSEGV SIGBUS SIGFPE SIGILL SIGABRT stop print"})
    ask("-interpreter-exec console " + quote(setting), attaching_patience);
  const Answer attached = ask(fmt::format("-target-attach {}", process.id()), attaching_patience);
  if (!attached.is_done && contains(attached.fields, "ptrace")) {
    errno = EPERM;
    refuse_tracing(process.id());
  }
  if (!attached.is_done)
    throw Error(fmt::format("gdb cannot attach to process {}: {}. Try 'gdb -p {}' by hand.", process.id(),
                            cause_in(attached.fields), process.id()));
  mend_calls();
}

Debugger::~Debugger() {
  try {
    mend_calls();
    ask("-target-detach", answer_patience);
  } catch (const std::exception&) {
    gdb_.write("-gdb-exit\n");
  }
}

Debugger::Answer Debugger::ask(const std::string& request, Ns patience) {
  const std::string token = fmt::format("{}^", ++token_);
  gdb_.write(fmt::format("{}{}\n", token_, request));
  Answer answer;
  bool is_running = false;
  bool has_interrupted = false;
  for (Ns deadline = monotonic_now() + patience; !gdb_.is_at_end();) {
    if (monotonic_now() > deadline || is_interrupted != 0) {
      if (std::exchange(has_interrupted, true) && is_interrupted == 0) break;
      is_interrupted = 0;
      deadline = monotonic_now() + answer_patience;
      gdb_.interrupt();
    }
    const std::string line = gdb_.read_line(100 * millisecond).value_or("");
    if (line.starts_with("~\"")) answer.printed += unquote(std::string_view(line).substr(1));
    if (is_running && line.starts_with("*stopped")) break;
    if (!line.starts_with(token)) continue;
    answer.fields = line.substr(token.size());
    answer.is_done = !answer.fields.starts_with("error");
    if (!(is_running = answer.fields.starts_with("running"))) break;
  }
  if (has_interrupted && !answer.is_done) answer.fields = "msg=\"it did not end in time, and was stopped\"";
  return answer;
}

Debugger::Answer Debugger::insist(const std::string& request, const std::string& purpose) {
  Answer answer = ask(request, answer_patience);
  if (!answer.is_done)
    throw Error(
        fmt::format("gdb cannot {}: {}. Check it by hand, with the action 'debug'.", purpose, cause_in(answer.fields)));
  return answer;
}

std::string Debugger::evaluate(const std::string& expression, const std::string& thread) {
  const std::string where = thread.empty() ? "" : fmt::format("--thread {} --frame 0 ", thread);
  return field(
      ask(fmt::format("-data-evaluate-expression {}--language c {}", where, quote(expression)), answer_patience).fields,
      "value");
}

std::vector<std::string> Debugger::threads() {
  std::vector<std::string> ids;
  const std::string fields = ask("-thread-list-ids", answer_patience).fields;
  for (const std::string_view entry : split(std::string_view(fields).substr(0, fields.find('}')), ',')) {
    if (contains(entry, "thread-id=")) ids.push_back(field(entry, "thread-id"));
  }
  return ids;
}

void Debugger::mend_calls() {
  for (const std::string& thread : threads()) {
    if (to_long(evaluate("(long)$rax", thread)) == -EINTR && fails_when_stopped(to_long(evaluate("$orig_rax", thread))))
      evaluate(fmt::format("$rax = {}", repeat_unless_handled), thread);
  }
}

/// A thread in the middle of malloc or the like must not be made to call anything.
void Debugger::choose_thread() {
  const auto is_safe = [&](const std::string& thread) {
    const long call = to_long(evaluate("$orig_rax", thread));
    const Loaded* loaded = image_.module_at(to_long(evaluate("(long)$pc", thread)));
    const bool is_blocked = to_long(evaluate("(long)$rax", thread)) <= -512;
    const bool waits_for_lock = call == SYS_futex && (to_long(evaluate("(long)$rsi", thread)) & 0x7F) == 0;
    return (call >= 0 && is_blocked && !waits_for_lock) ||
           (loaded != nullptr && loaded->module->purpose() == symbols::Purpose::program);
  };
  const std::vector<std::string> all = threads();
  if (all.empty()) throw Gone(process_.id());
  const auto safe = std::ranges::find_if(all, is_safe);
  const std::string& chosen = safe != all.end() ? *safe : all.front();
  for (int frame = 0; !is_safe(chosen); ++frame) {
    if (frame == most_frames || !ask(fmt::format("-exec-finish --thread {} --frame 0", chosen), second).is_done)
      throw Error(
          fmt::format("no thread of process {} is where it could safely make a call. Try again.", process_.id()));
    mend_calls();
  }
  ask("-thread-select " + chosen, answer_patience);
}

std::string Debugger::call(const std::string& expression) {
  choose_thread();
  const std::string request = "-data-evaluate-expression ";
  const Answer first = ask(request + quote(expression), answer_patience);
  if (first.is_done) return field(first.fields, "value");
  if (!contains(first.fields, "unknown return type"))
    throw Error(fmt::format("the call {} failed: {}. Check the function and its arguments.", expression,
                            cause_in(first.fields)));
  insist(request + quote("(void)" + expression), "call " + expression);
  return "";
}

void Debugger::load(const std::string& library) {
  if (image_.functions("dlopen").empty())
    throw Error(
        fmt::format("cannot load {}: {} has no dlopen. Link it dynamically, with -ldl.", library, image_.name()));
  choose_thread();
  const std::string open =
      fmt::format("((long (*)(const char*, int))dlopen)({}, {})", quote(library), RTLD_NOW | RTLD_GLOBAL);
  if (to_long(field(insist("-data-evaluate-expression --language c " + quote(open), "load " + library).fields,
                    "value")) != 0)
    return;
  const std::string cause = process_.read(to_long(evaluate("((long (*)(void))dlerror)()")), 512);
  throw Error(fmt::format("cannot load {}: {}. Build it for this program, with -shared -fPIC.", library,
                          cause.substr(0, cause.find('\0'))));
}

std::string Debugger::command(const std::string& line, Ns patience) {
  const Answer answer = ask("-interpreter-exec console " + quote(line), patience);
  if (!answer.is_done)
    throw Error(fmt::format("gdb refuses '{}': {}. Mend the command.", line, cause_in(answer.fields)));
  return answer.printed;
}

void Debugger::converse(int input, int output) {
  struct sigaction old{};
  struct sigaction own{};
  own.sa_handler = [](int /*number*/) { is_interrupted = 1; };
  sigaction(SIGINT, &own, &old);
  sigset_t mask;
  sigset_t old_mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &mask, &old_mask);
  write_all(output, fmt::format("Process {} is stopped in gdb. Type 'quit' to give it back.\n", process_.id()));
  // A byte at a time, so that what follows 'quit' is left for the next hand-over.
  for (bool is_open = true; is_open && !gdb_.is_at_end();) {
    write_all(output, "(gdb) ");
    std::string typed;
    for (char c = 0; (is_open = read(input, &c, 1) == 1 || is_interrupted != 0) && is_interrupted == 0 && c != '\n';)
      typed += c;
    is_interrupted = 0;
    const std::string line(trim(typed));
    if (line == "q" || line == "quit" || line == "exit" || line == "detach") break;
    const Answer answer = line.empty() ? Answer{true} : ask("-interpreter-exec console " + quote(line), for_ever);
    write_all(output, answer.is_done ? answer.printed : field(answer.fields, "msg") + "\n");
    mend_calls();
  }
  write_all(output, "\n");
  pthread_sigmask(SIG_SETMASK, &old_mask, nullptr);
  sigaction(SIGINT, &old, nullptr);
}

}  // namespace culprit::live
