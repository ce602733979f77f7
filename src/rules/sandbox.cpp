// Contains a user's mistakes. It is no defence against a malicious rule, which can run any command.

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/parcel.hpp"
#include "rules/host.hpp"

namespace culprit::rules {
namespace {

/// A little longer than the child allows itself.
constexpr timeval patience{3, 500'000};

bool transfer(int socket, char* data, std::size_t size, bool sends) {
  while (size > 0) {
    const ssize_t count = sends ? send(socket, data, size, MSG_NOSIGNAL) : recv(socket, data, size, 0);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    data += count;
    size -= count;
  }
  return true;
}

/// A request with its fact, or a reply with its facts or its error.
struct Message {
  Request::Kind kind = Request::Kind::run;
  std::string text;
  std::vector<Fact> facts;
};

bool send_message(int socket, const Message& message) {
  Packer packer;
  packer.put(message.kind, message.text);
  for (const Fact& fact : message.facts) {
    packer.put(fact.slots.size());
    for (const auto& [slot, value] : fact.slots)
      packer.put(slot, value.index() == 0, fact.number(slot), fact.text(slot));
  }
  std::string bytes = packer.take();
  std::size_t size = bytes.size();
  return transfer(socket, reinterpret_cast<char*>(&size), sizeof size, true) &&
         transfer(socket, bytes.data(), size, true);
}

std::optional<Message> receive_message(int socket) {
  std::size_t size = 0;
  if (!transfer(socket, reinterpret_cast<char*>(&size), sizeof size, false)) return std::nullopt;
  std::string bytes(size, 0);
  if (!transfer(socket, bytes.data(), size, false)) return std::nullopt;
  Message message;
  Unpacker unpacker(bytes);
  for (unpacker.get(message.kind, message.text); !unpacker.empty();) {
    Fact& fact = message.facts.emplace_back();
    for (unpacker.get(size); size > 0; --size) {
      std::string slot;
      std::string text;
      bool is_number = false;
      double number = 0;
      unpacker.get(slot, is_number, number, text);
      fact.slots[slot] = is_number ? Value(number) : Value(text);
    }
  }
  return message;
}

[[noreturn]] void serve_parent(int socket, Whereabouts* whereabouts) {
  // What ends the program must not end its diagnosis, and what a rule prints must not get into the JSON.
  for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGUSR1, SIGUSR2}) std::signal(number, SIG_IGN);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const std::unique_ptr<Engine::Host> interpreter = make_interpreter(whereabouts);
  while (const std::optional<Message> request = receive_message(socket)) {
    Message reply;
    try {
      reply.facts = interpreter->serve({request->kind, request->text, request->facts.front()});
    } catch (const std::exception& error) {
      reply.text = error.what();
    }
    std::fflush(stdout);
    send_message(socket, reply);
  }
  _exit(0);
}

class Sandbox : public Engine::Host {
 public:
  Sandbox() {
    void* page = mmap(nullptr, sizeof(Whereabouts), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    std::array<int, 2> ends{};
    if (page == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0 ||
        (child_ = fork()) < 0)
      throw Error(
          fmt::format("cannot start a process for the rules: {}. Check the limits in 'ulimit -a'.", system_cause()));
    whereabouts_ = static_cast<Whereabouts*>(page);
    close(ends[child_ == 0 ? 0 : 1]);
    if (child_ == 0) serve_parent(ends[1], whereabouts_);
    socket_ = Descriptor(ends[0]);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  }
  ~Sandbox() override {
    kill(child_, SIGKILL);
    waitpid(child_, nullptr, 0);
    munmap(whereabouts_, sizeof(Whereabouts));
  }
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  std::vector<Fact> serve(const Request& request) override {
    errno = 0;
    std::optional<Message> reply = send_message(socket_.get(), {request.kind, request.name, {request.fact}})
                                       ? receive_message(socket_.get())
                                       : std::nullopt;
    if (!reply) {
      throw Error(fmt::format("error in {}: It {}. Mend that rule.", whereabouts_->data(),
                              errno == EAGAIN ? "does not end" : "crashed the rules, as endless recursion does"));
    }
    if (!reply->text.empty()) throw Error(reply->text);
    return std::move(reply->facts);
  }

 private:
  Whereabouts* whereabouts_ = nullptr;
  pid_t child_ = 0;
  Descriptor socket_;
};

}  // namespace

std::unique_ptr<Engine::Host> make_sandbox() { return std::make_unique<Sandbox>(); }

}  // namespace culprit::rules
