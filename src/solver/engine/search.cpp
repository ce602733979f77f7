#include "solver/engine/search.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "base/error.hpp"
#include "base/sort.hpp"
#include "base/text.hpp"
#include "solver/engine/partner.hpp"

namespace culprit::solver {
namespace {

using rules::Fact;

constexpr std::size_t most_goals = 2000;
constexpr int deepest_goal = 50;

const std::map<std::string_view, Transformation*> library{{"configure", configure},
                                                          {"reuse-run", reuse_run},
                                                          {"run-program", run_program},
                                                          {"search-online", search_online},
                                                          {"adopt-run", adopt_run},
                                                          {"read", read_trace},
                                                          {"analyse", analyse_waits},
                                                          {"list-waits", list_waits},
                                                          {"describe-run", describe_run},
                                                          {"replay-proposals", replay_proposals},
                                                          {"find-fix-sets", find_fix_sets},
                                                          {"classify", classify_candidates},
                                                          {"pose-hypotheses", pose_hypotheses},
                                                          {"test-hypothesis", test_hypothesis},
                                                          {"refine-hypothesis", refine_hypothesis},
                                                          {"sum-up-search", sum_up_search},
                                                          {"compare-runs", compare_runs},
                                                          {"weigh-time", weigh_time},
                                                          {"choose-sites", choose_sites},
                                                          {"report-sites", report_sites},
                                                          {"recognise-pattern", recognise_pattern},
                                                          {"take-pattern", take_pattern},
                                                          {"infer-level", infer_level},
                                                          {"show-inference", show_inference},
                                                          {"test-claims", test_claims},
                                                          {"check-perturbation", check_perturbation},
                                                          {"place-in-phases", place_in_phases},
                                                          {"model-states", model_states},
                                                          {"verify-causes", verify_causes},
                                                          {"run-on-one-core", run_on_one_core},
                                                          {"offer-remedies", offer_remedies},
                                                          {"try-remedies", try_remedies},
                                                          {"pose-views", pose_views},
                                                          {"trace-view", trace_view},
                                                          {"sample-view", sample_view},
                                                          {"evaluate-views", evaluate_views}};

struct Goal {
  std::string name;
  std::string subject;
  int parent = -1;
  int step = -1;  ///< Once it is taken up.
};

/// What the control rules say of one option.
struct Vote {
  double weight = 0;
  std::string rule;
};

class Search {
 public:
  explicit Search(Workspace& work)
      : work_(work), engine_(work.engine), is_interactive_(work.request.search.is_interactive) {}

  std::string run(const std::string& name) { return solve(post(name, "", -1), "", 0) ? "" : failure_; }

 private:
  int post(const std::string& name, const std::string& subject, int parent) {
    if (goals_.size() >= most_goals)
      throw Error(fmt::format("the rules have posted {} goals, the last being '{}'. Mend the rule that posts it.",
                              most_goals, name));
    goals_.push_back({name, subject, parent});
    const int id = static_cast<int>(goals_.size()) - 1;
    engine_.add("goal", {{{"id", 1.0 * id}, {"name", name}, {"subject", subject}}});
    return id;
  }

  /// Lets the rules react, and takes up the goals that they post.
  void think() {
    for (bool has_more = true; has_more;) {
      engine_.run();
      for (const Fact& refusal : engine_.facts("refusal")) throw Error(refusal.text("text"));
      const std::vector<Fact> posts = engine_.facts("post");
      has_more = posts_seen_ < posts.size();
      for (; posts_seen_ < posts.size(); ++posts_seen_) {
        const Fact& fact = posts[posts_seen_];
        const int parent =
            static_cast<int>(std::clamp<double>(fact.number("parent"), 0, static_cast<double>(goals_.size() - 1)));
        agenda_.push_back(post(fact.text("name"), fact.text("subject"), parent));
      }
    }
  }

  /// The heaviest assertion of a type for each value of one slot.
  template <class Key>
  std::map<Key, Vote> votes(const char* type, const char* slot) const {
    std::map<Key, Vote> all;
    for (const Fact& fact : engine_.facts(type)) {
      Key key{};
      if constexpr (std::is_same_v<Key, int>) {
        key = static_cast<int>(fact.number(slot));
      } else {
        key = fact.text(slot);
      }
      const Vote vote{fact.number("weight"), fact.text("rule")};
      if (const auto [entry, is_new] = all.try_emplace(key, vote); vote.weight > entry->second.weight)
        entry->second = vote;
    }
    return all;
  }

  [[nodiscard]] std::string label(int id) const {
    const Goal& goal = goals_[id];
    const std::vector<diagnosis::Hypothesis>& hypotheses = work_.diagnosis.search.hypotheses;
    const std::size_t number =
        std::strtoul(goal.subject.c_str() + (goal.subject.starts_with('h') ? 1 : 0), nullptr, 10);
    if (goal.subject != fmt::format("h{}", number) || number >= hypotheses.size()) return goal.subject;
    const diagnosis::Hypothesis& one = hypotheses[number];
    const std::string when = work_.nodes[number].spans.empty()
                                 ? ""
                                 : fmt::format(", {} to {}", format_seconds(one.from_s), format_seconds(one.to_s));
    return fmt::format("{}: {}{}{}{}", goal.subject, one.why, one.where.empty() ? "" : " at ", one.where, when);
  }

  diagnosis::Step& step_of(int id) {
    std::vector<diagnosis::Step>& steps = work_.diagnosis.search.steps;
    Goal& goal = goals_[id];
    if (goal.step < 0) {
      goal.step = static_cast<int>(steps.size());
      steps.push_back(
          {.goal = goal.name, .subject = label(id), .parent = goal.parent < 0 ? -1 : goals_[goal.parent].step});
    }
    return steps[goal.step];
  }

  /// Returns which option to take. What else the user does makes it none, so that the choice is made afresh.
  std::optional<std::size_t> confer(int id, const std::string& question, const std::vector<std::string>& options) {
    if (!is_interactive_) return 0;
    hide_progress();
    if (options.size() == 1) {
      write_all(STDERR_FILENO, printable(fmt::format("{} {}", question, options.front())) + "\n");
      return 0;
    }
    const Reply reply = consult(question, options);
    if (reply.kind == Reply::Kind::choice) return reply.choice;
    if (reply.kind == Reply::Kind::goal) agenda_.push_back(post(reply.goal, reply.subject, id));
    if (reply.kind == Reply::Kind::goal) engine_.add("users-goal", {{{"goal", 1.0 * agenda_.back()}}});
    if (reply.kind == Reply::Kind::intervals) work_.chosen_intervals = reply.intervals;
    if (reply.kind == Reply::Kind::accept) work_.have("acceptance");
    is_interactive_ = reply.kind != Reply::Kind::accept && reply.kind != Reply::Kind::leave;
    return std::nullopt;
  }

  std::optional<Fact> choose_method(int id, const std::set<std::string>& tried) {
    for (const char* type : {"deciding", "option", "prefer", "reject"}) engine_.clear(type);
    engine_.add("deciding", {{{"goal", 1.0 * id}, {"name", goals_[id].name}, {"subject", goals_[id].subject}}});
    think();
    const auto options = votes<std::string>("option", "method");
    const auto rejections = votes<std::string>("reject", "method");
    auto preferences = votes<std::string>("prefer", "method");
    std::vector<Fact> methods = engine_.facts("method");
    std::erase_if(methods, [&](const Fact& one) {
      return one.text("goal") != goals_[id].name || !options.contains(one.text("name"));
    });
    const auto is_out = [&](const Fact& one) {
      return tried.contains(one.text("name")) || rejections.contains(one.text("name"));
    };
    std::vector<std::string> others;
    for (const Fact& one : methods) {
      const std::string name = one.text("name");
      if (is_out(one))
        others.push_back(fmt::format("{} ({})", name, tried.contains(name) ? "failed" : rejections.at(name).rule));
    }
    std::erase_if(methods, is_out);
    if (methods.empty()) return std::nullopt;
    rank_by(methods, [&](const Fact& one) { return preferences[one.text("name")].weight; });
    std::vector<std::string> offers;
    offers.reserve(methods.size());
    for (const Fact& one : methods)
      offers.push_back(fmt::format("{} ({})", one.text("name"), preferences[one.text("name")].rule));
    const std::optional<std::size_t> choice =
        confer(id, fmt::format("How to {}:", trim(goals_[id].name + " " + label(id))), offers);
    if (!choice) return choose_method(id, tried);
    for (std::size_t i = 0; i < methods.size(); ++i) {
      if (i != *choice) others.push_back(methods[i].text("name"));
    }
    diagnosis::Step& step = step_of(id);
    step.method = methods[*choice].text("name");
    step.rule = *choice == 0 ? preferences[step.method].rule : "user";
    step.rejected = fmt::format("{}", fmt::join(others, ", "));
    return methods[*choice];
  }

  bool holds(const char* type, int id) {
    think();
    return std::ranges::any_of(engine_.facts(type), [&](const Fact& fact) { return fact.number("goal") == id; });
  }

  bool solve(int id, const std::string& order, int depth) {
    if (depth > deepest_goal)
      throw Error(fmt::format("the goal '{}' keeps posting itself. Mend its method.", goals_[id].name));
    if (holds("achieved", id)) return true;
    const auto abandoned = votes<int>("abandon", "goal");
    if (abandoned.contains(id)) {
      std::tie(step_of(id).rule, step_of(id).outcome) = std::pair(abandoned.at(id).rule, "abandoned");
      return false;
    }
    step_of(id).order = order;
    std::set<std::string> tried;
    while (const std::optional<Fact> method = choose_method(id, tried)) {
      tried.insert(method->text("name"));
      engine_.add("chosen", {{{"goal", 1.0 * id}, {"method", method->text("name")}, {"subject", goals_[id].subject}}});
      if (!std::ranges::all_of(method->list("steps"),
                               [&](const std::string& step) { return take_step(id, step, depth); }))
        continue;
      engine_.add("carried-out", {{{"goal", 1.0 * id}}});
      if (!holds("achieved", id)) continue;
      step_of(id).outcome = "achieved";
      failure_.clear();
      return true;
    }
    step_of(id).outcome = "failed";
    if (failure_.empty()) failure_ = fmt::format("no method achieves the goal '{}'", goals_[id].name);
    return false;
  }

  /// "goal NAME [SUBJECT]", the same with "try" for one that may fail or "do" for a transformation, or "pursue".
  bool take_step(int id, const std::string& step, int depth) {
    const std::vector<std::string_view> words = split(step, ' ');
    if (step == "pursue") {
      while (const auto next = choose_goal(id)) solve(next->first, next->second, depth + 1);
      return true;
    }
    if (words.size() < 2 || words.size() > 3 || (words[0] != "goal" && words[0] != "try" && words[0] != "do")) {
      throw Error(
          fmt::format("the method '{}' has the step '{}'. Write 'goal NAME', 'try NAME', 'do NAME' or 'pursue'.",
                      step_of(id).method, step));
    }
    const std::string name(words[1]);
    const std::string subject = words.size() > 2 ? std::string(words[2]) : goals_[id].subject;
    return words[0] == "do" ? transform(name, subject)
                            : solve(post(name, subject, id), "", depth + 1) || words[0] == "try";
  }

  /// The next of the goals that rules or the user have posted, and the rule that says so.
  std::optional<std::pair<int, std::string>> choose_goal(int asker) {
    think();
    const auto abandoned = votes<int>("abandon", "goal");
    auto search = votes<int>("pursue", "goal");
    if (agenda_.empty()) return std::nullopt;
    sort_by(agenda_, [&](int id) { return std::tuple(!abandoned.contains(id), -search[id].weight, id); });
    std::vector<std::string> offers;
    for (std::size_t i = 0; is_interactive_ && i < agenda_.size(); ++i) {
      if (search[agenda_[i]].weight > 0)
        offers.push_back(
            fmt::format("{} {} ({})", goals_[agenda_[i]].name, label(agenda_[i]), search[agenda_[i]].rule));
    }
    const std::optional<std::size_t> choice =
        offers.empty() || abandoned.contains(agenda_.front()) ? 0 : confer(asker, "Next:", offers);
    if (!choice) return choose_goal(asker);
    const int id = agenda_[*choice];
    agenda_.erase(agenda_.begin() + static_cast<std::ptrdiff_t>(*choice));
    return std::pair(id, *choice == 0 ? search[id].rule : "user");
  }

  bool transform(const std::string& name, const std::string& subject) {
    think();
    const std::vector<Fact> all = engine_.facts("transformation");
    const auto declared = std::ranges::find(all, name, [](const Fact& fact) { return fact.text("name"); });
    if (declared == all.end())
      throw Error(
          fmt::format("the rules ask for the transformation '{}', which none of them declares. Declare it.", name));
    const std::vector<Fact> had = engine_.facts("have");
    for (const std::string& need : declared->list("needs")) {
      if (std::ranges::any_of(had, [&](const Fact& fact) { return fact.text("what") == need; })) continue;
      failure_ = fmt::format("the transformation '{}' needs '{}', which nothing has made", name, need);
      return false;
    }
    const auto own = library.find(name);
    const bool is_done = work_.request.search.only_plans && declared->number("is-planning") == 0 ? true
                         : own != library.end() ? own->second(work_, subject)
                                                : run_users_transformation(work_, *declared, subject);
    if (is_done && !declared->text("makes").empty()) work_.have(declared->text("makes"), subject);
    return is_done;
  }

  Workspace& work_;
  rules::Engine& engine_;
  bool is_interactive_;
  std::vector<Goal> goals_;
  std::vector<int> agenda_;
  std::size_t posts_seen_ = 0;
  std::string failure_;
};

}  // namespace

std::string pursue(Workspace& work, const std::string& goal) { return Search(work).run(goal); }

}  // namespace culprit::solver
