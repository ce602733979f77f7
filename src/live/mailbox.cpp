#include "live/mailbox.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "record/clocks.hpp"
#include "record/destination.hpp"
#include "record/machine.hpp"
#include "wire/sealed.hpp"

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) { out = value ? json(*value) : json(); }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

namespace culprit::diagnosis {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Member, host, name, process, rank, threads)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Resource, activity, function, object, seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProbeCost, name, state, calls, predicted_ns, measured_ns)
}  // namespace culprit::diagnosis

namespace culprit::wire {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RequestRow, time_ns, duration_ns, process, thread)
}  // namespace culprit::wire

namespace culprit::live {

// The sampler goes as a plain number. The library's conversion of the enum would clash at link time with the
// manifest's, which writes its name.
void to_json(nlohmann::json& out, const Settings& in) {
  out = {{"max_overhead", in.max_overhead},
         {"sampler", static_cast<int>(in.sampler)},
         {"rhythm", in.rhythm},
         {"only", in.only}};
}

void from_json(const nlohmann::json& in, Settings& out) {
  in.at("max_overhead").get_to(out.max_overhead);
  out.sampler = static_cast<wire::Sampler>(in.at("sampler").get<int>());
  in.at("rhythm").get_to(out.rhythm);
  in.at("only").get_to(out.only);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Change, variable, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, verb, text, changes, iteration, settings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reading, measure, sum, weight, is_held, calls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, who, variable, before, after, is_deferred, is_whole, low, high)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, error, is_unknown, notes, members, job_ranks, is_ready, is_pending, iteration,
                                   held_until, readings, outcomes, resources, probes)

namespace {

using Json = nlohmann::json;

constexpr Ns idle_pause = 200 * millisecond;
constexpr Ns busy_pause = 5 * millisecond;
constexpr Ns longest_silence = 30 * second;
constexpr Ns usual_patience = 20 * second;
constexpr Ns gdb_patience = 180 * second;

bool is_private(const struct stat& status) { return status.st_uid == geteuid() && (status.st_mode & 022U) == 0; }

template <class Content>
bool post(const Path& file, std::int64_t number, const Content& content) {
  return replace_file(
      file, Json{{"number", number}, {"content", content}}.dump(-1, ' ', false, Json::error_handler_t::replace));
}

/// The letter's number, or 0 if there is none that is ours and whole.
template <class Content>
std::int64_t fetch(const Path& file, Content& content) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0 || status.st_uid != geteuid() || !S_ISREG(status.st_mode)) return 0;
  try {
    const Json letter = Json::parse(read_file(file).value_or(""));
    content = letter.at("content").get<Content>();
    return letter.at("number").get<std::int64_t>();
  } catch (const Json::exception&) {
    return 0;
  }
}

struct Client {
  std::unique_ptr<Agent> agent;
  Ns heard = 0;
  Ns next_poll = 0;
};

Reply answer(Client& client, const Request& request, pid_t program) {
  client.heard = monotonic_now();
  try {
    if (request.verb == Request::Verb::open) client.agent = std::make_unique<Agent>(program, request.settings);
    if (!client.agent) return {"a launcher gave up after 30 s of silence. Start again."};
    if (request.verb == Request::Verb::debug)
      return {"'debug' needs a terminal on the process's own host. Run 'culprit steer --pid PID --do debug' there."};
    Reply reply = client.agent->handle(request);
    if (request.verb == Request::Verb::close) client.agent.reset();
    return reply;
  } catch (const std::exception& error) {
    return {error.what()};
  }
}

}  // namespace

void Mailbox::open(const Path& recording, pid_t program) {
  folder_ = std::filesystem::absolute(recording) / wire::mailbox_folder;
  if (mkdir(folder_.c_str(), 0700) != 0) return;
  // Through the descriptor it stays this folder, whatever is done to the ones around it.
  Descriptor folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  if (fstat(folder.get(), &status) != 0 || !is_private(status)) return;
  thread_ = std::thread([this, program, folder = std::move(folder)] { serve(program, folder); });
}

Mailbox::~Mailbox() {
  is_closing_ = true;
  if (!thread_.joinable()) return;
  thread_.join();
  std::error_code problem;
  std::filesystem::remove_all(folder_, problem);
}

void Mailbox::serve(pid_t program, const Descriptor& folder) {
  const Path path = fmt::format("/proc/self/fd/{}", folder.get());
  std::map<std::string, Client> clients;
  for (Ns next_look = 0; !is_closing_; record::pause_for(clients.empty() ? 4 * busy_pause : busy_pause / 2)) {
    for (auto& [name, client] : clients) {
      try {
        if (client.agent && monotonic_now() >= client.next_poll)
          client.next_poll = client.agent->poll() + monotonic_now();
      } catch (const std::exception&) {
        client.next_poll = monotonic_now() + idle_pause;  // The next request meets the same failure, and reports it.
      }
    }
    if (monotonic_now() < next_look) continue;
    std::error_code problem;
    for (std::filesystem::directory_iterator file(path, problem); !problem && file != end(file);
         file.increment(problem)) {
      Request request;
      const std::int64_t number = file->path().extension() == ".request" ? fetch(file->path(), request) : 0;
      if (number == 0 || unlink(file->path().c_str()) != 0) continue;
      post(Path(file->path()).replace_extension(".reply"), number,
           answer(clients[file->path().stem()], request, program));
    }
    std::erase_if(clients, [](const auto& entry) {
      return !entry.second.agent || monotonic_now() - entry.second.heard > longest_silence;
    });
    next_look = monotonic_now() + (clients.empty() ? idle_pause : busy_pause);
  }
}

std::vector<Correspondent> Correspondent::of_job(const Path& recording) {
  std::vector<Path> parts{record::current_place_of(recording)};
  std::error_code problem;
  for (std::filesystem::directory_iterator part(recording, problem); !problem && part != end(part);
       part.increment(problem))
    parts.push_back(part->path());
  std::ranges::sort(parts);
  std::vector<Correspondent> all;
  for (const Path& part : parts) {
    struct stat status{};
    const bool is_seen = lstat((part / wire::mailbox_folder).c_str(), &status) == 0;
    if (is_seen ? !S_ISDIR(status.st_mode) : errno != EACCES) continue;
    if (!is_seen || !is_private(status))
      throw Error(fmt::format(
          "the job in {} is not yours alone, and only its owner may watch or steer it. Run this as that user.",
          recording.string()));
    all.emplace_back().folder_ = std::filesystem::absolute(part / wire::mailbox_folder);
    all.back().name_ = fmt::format("{:x}-{}", std::hash<std::string>()(record::host_name()), getpid());
  }
  if (all.empty())
    throw Error(fmt::format(
        "no job is recording into {0}. Start its ranks as 'culprit record -o {0} -- PROGRAM', or give --pid.",
        recording.string()));
  return all;
}

void Correspondent::send(const Request& request) {
  post(folder_ / (name_ + ".request"), ++number_, request);
  const bool needs_gdb = request.verb >= Request::Verb::call && request.verb <= Request::Verb::debug;
  deadline_ = monotonic_now() + (needs_gdb ? gdb_patience : usual_patience);
}

std::optional<Reply> Correspondent::receive() {
  const Path file = folder_ / (name_ + ".reply");
  for (Reply reply;; record::pause_for(millisecond)) {
    // Opening the folder also makes a network file system look at it afresh.
    if (!Descriptor(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC))) return std::nullopt;
    if (fetch(file, reply) == number_) {
      unlink(file.c_str());
      return reply;
    }
    if (monotonic_now() < deadline_) continue;
    unlink((folder_ / (name_ + ".request")).c_str());
    throw Error(
        fmt::format("the launcher of {} does not answer; it may have been killed. Check that the job still runs.",
                    folder_.parent_path().string()));
  }
}

}  // namespace culprit::live
