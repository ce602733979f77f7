// The chain of hypotheses in the store.

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "cli/common.hpp"

namespace culprit::cli {
namespace {

std::vector<store::StoredClaim> stored_claims() {
  const Path folder = store::Store::default_folder();
  return store::Store::exists(folder) ? store::Store(folder).claims() : std::vector<store::StoredClaim>();
}

/// Takes these options out of the words before "--", and returns their values.
std::vector<std::string> take_options(std::vector<std::string>& words, std::initializer_list<std::string_view> names) {
  std::vector<std::string> values;
  for (auto word = words.begin(); word != words.end() && *word != "--";) {
    const auto is_named = [&](std::string_view name) {
      return word->starts_with(name) &&
             (name.size() == 2 || word->size() == name.size() || (*word)[name.size()] == '=');
    };
    const auto* name = std::ranges::find_if(names, is_named);
    if (name == names.end()) {
      ++word;
      continue;
    }
    const bool is_apart = *word == *name && word + 1 != words.end();
    values.push_back(is_apart ? word[1] : word->substr(word->find('=') + 1));
    word = words.erase(word, word + (is_apart ? 2 : 1));
  }
  return values;
}

/// Where the results went is no part of the test.
void drop_outputs(std::vector<std::string>& words) { take_options(words, {"--json", "--html", "--output", "-o"}); }

/// A store can come with a folder from anyone, and rules can run scripts. So only this command line can name them.
void replace_rules(const store::StoredClaim& claim, const Arguments& arguments, std::vector<std::string>& words) {
  std::vector<std::string> named{"culprit", "runs", "retry", claim.id};
  const std::vector<std::string> stored = take_options(words, {"--knowledge"});
  for (const std::string& file : stored) named.insert(named.end(), {"--knowledge", claim.folder / file});
  if (!stored.empty() && arguments.knowledge.empty())
    throw Error(fmt::format(
        "hypothesis {} was tested with added rules, and those run only when you name them. If you trust them, run: {}",
        claim.id, shell_join(named)));
  for (const std::string& file : arguments.knowledge)
    words.insert(words.begin() + 1, {"--knowledge", std::filesystem::absolute(file)});
}

}  // namespace

void keep_claim(const Arguments& arguments, store::StoredClaim claim) {
  claim.arguments = masked(arguments.line);
  drop_outputs(claim.arguments);
  if (claim.kind == "weak" && !claim.run.empty())
    std::replace(claim.arguments.begin(), std::ranges::find(claim.arguments, "--"), std::string("last"), claim.run);
  std::tie(claim.folder, claim.parent) = std::pair(std::filesystem::current_path(), arguments.retried);
  try {
    store::Store(store::Store::default_folder()).add_claim(claim);
  } catch (const Error& error) {
    announce(fmt::format("The hypothesis was not stored: {}", error.what()));
  }
}

int list_claims(const Arguments& arguments) {
  const Outputs outputs(arguments.json);
  const std::vector<store::StoredClaim> claims = stored_claims();
  report::Page page(report::style_for(STDOUT_FILENO));
  for (const store::StoredClaim& claim : claims) {
    page.paragraph(fmt::format("{:>3}. ", claim.id),
                   fmt::format("{}: {} ({}{})", claim.verdict, claim.statement, claim.kind,
                               claim.parent.empty() ? "" : ", after " + claim.parent),
                   report::Ink::strong);
    if (!claim.estimate.empty()) page.paragraph("     ", claim.estimate);
    page.paragraph("     ", "Measured with " + claim.instrumentation, report::Ink::faint);
    // A store can come with a folder from anyone, so say what `retry` would run.
    page.line("     culprit " + shell_join(claim.arguments), report::Ink::faint);
  }
  page.line(claims.empty() ? "No hypotheses yet. Test one with 'culprit diagnose --hypothesis' or 'culprit compare'."
                           : "Try one again:  culprit runs retry NUMBER [-- PROGRAM]");
  outputs.print(page.text(), report::to_json(claims));
  return 0;
}

int retry_claim(const Arguments& arguments) {
  const std::vector<store::StoredClaim> claims = stored_claims();
  const auto claim = std::ranges::find(claims, arguments.words[1], &store::StoredClaim::id);
  if (claim == claims.end() || claim->arguments.empty() ||
      (claim->arguments.front() != "diagnose" && claim->arguments.front() != "compare"))
    throw Error(
        fmt::format("there is no hypothesis '{}'. Take a number from 'culprit runs hypotheses'.", arguments.words[1]));
  std::vector<std::string> words = claim->arguments;
  drop_outputs(words);
  replace_rules(*claim, arguments, words);
  if (arguments.keeps_command && std::ranges::count(words, "--keep-command") == 0)
    words.insert(words.begin() + 1, "--keep-command");
  const auto stored_end = arguments.command.empty() ? words.end() : std::ranges::find(words, "--");
  if (std::ranges::count(claim->arguments, "--keep-command") == 0 && is_masked({words.begin(), stored_end}))
    throw Error(fmt::format(
        "the secrets in the command of hypothesis {} were not kept. Run it with them in place of {}: culprit {}",
        claim->id, secret_mask, shell_join(claim->arguments)));
  if (!arguments.command.empty()) {
    if (std::ranges::count(words, "--") == 0)
      throw Error(
          fmt::format("hypothesis {} is not about one program, so it takes no other. Leave out '--'.", claim->id));
    words.erase(std::ranges::find(words, "--") + 1, words.end());
    words.insert(words.end(), arguments.command.begin(), arguments.command.end());
  }
  if (!arguments.json.empty())
    words.insert(words.begin() + 1,
                 {"--json", arguments.json == "-" ? "-" : std::filesystem::absolute(arguments.json).string()});
  if (arguments.command.empty() && claim->folder != std::filesystem::current_path()) {
    setenv("CULPRIT_STORE", std::filesystem::absolute(store::Store::default_folder()).c_str(), 1);
    if (chdir(claim->folder.c_str()) != 0)
      throw Error(fmt::format("hypothesis {} was tested in {}: {}. Give its program after '--'.", claim->id,
                              claim->folder.string(), system_cause()));
  }
  announce("Trying again:  culprit " + shell_join(masked(words)));
  return run(words, claim->id);
}

}  // namespace culprit::cli
