// The chain of hypotheses in the store.

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common.hpp"

namespace culprit::cli {
namespace {

std::vector<store::StoredClaim> stored_claims() {
  const Path folder = store::Store::default_folder();
  return store::Store::exists(folder) ? store::Store(folder).claims() : std::vector<store::StoredClaim>();
}

}  // namespace

void keep_claim(const Arguments& arguments, store::StoredClaim claim) {
  // Where the results went is no part of the test.
  bool is_programs = false;
  for (std::size_t i = 0; i < arguments.line.size(); ++i) {
    const std::string& word = arguments.line[i];
    is_programs |= word == "--";
    if (!is_programs && (word == "--json" || word == "--html" || word == "-o" || word == "--output")) {
      ++i;
    } else if (is_programs || !starts_with_any(word, {"--json=", "--html=", "--output="})) {
      claim.arguments.push_back(word == "last" && !is_programs && claim.kind == "weak" && !claim.run.empty() ? claim.run
                                                                                                             : word);
    }
  }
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
  }
  page.line(claims.empty() ? "No hypotheses yet. Test one with 'culprit diagnose --hypothesis' or 'culprit compare'."
                           : "Try one again:  culprit runs retry NUMBER [-- PROGRAM]");
  outputs.print(page.text(), report::to_json(claims));
  return 0;
}

int retry_claim(const Arguments& arguments) {
  const std::vector<store::StoredClaim> claims = stored_claims();
  const auto claim = std::ranges::find(claims, arguments.words[1], &store::StoredClaim::id);
  if (claim == claims.end() || (claim->arguments.front() != "diagnose" && claim->arguments.front() != "compare"))
    throw Error(
        fmt::format("there is no hypothesis '{}'. Take a number from 'culprit runs hypotheses'.", arguments.words[1]));
  std::vector<std::string> words = claim->arguments;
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
  return run(words, claim->id);
}

}  // namespace culprit::cli
