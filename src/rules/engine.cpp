#include "rules/engine.hpp"

#include "base/text.hpp"
#include "rules/host.hpp"

namespace culprit::rules {

double Fact::number(const std::string& slot) const {
  const auto* found = std::get_if<double>(&slots.at(slot));
  return found != nullptr ? *found : 0;
}

std::string Fact::text(const std::string& slot) const {
  const auto* found = std::get_if<std::string>(&slots.at(slot));
  return found != nullptr ? *found : "";
}

std::vector<std::string> Fact::list(const std::string& slot) const {
  const std::string all = text(slot);
  if (all.empty()) return {};
  const std::vector<std::string_view> parts = split(all, list_separator);
  return {parts.begin(), parts.end()};
}

Engine::Engine(const std::vector<Path>& files, const std::vector<Path>& users_files)
    : host_(users_files.empty() ? make_interpreter() : make_sandbox()) {
  for (const auto* group : {&files, &users_files}) {
    for (const Path& file : *group) host_->serve({Request::Kind::load, file});
  }
  host_->serve({Request::Kind::reset});
}

Engine::~Engine() = default;

void Engine::add(const std::string& type, const Fact& fact) { host_->serve({Request::Kind::add, type, fact}); }
void Engine::clear(const std::string& type) { host_->serve({Request::Kind::clear, type}); }
void Engine::run() { host_->serve({Request::Kind::run}); }
std::vector<Fact> Engine::facts(const std::string& type) const { return host_->serve({Request::Kind::facts, type}); }
double Engine::global(const std::string& name) const {
  return host_->serve({Request::Kind::global, name}).front().number("value");
}

}  // namespace culprit::rules
