#include <fmt/format.h>

#include <cstdlib>
#include <ranges>

#include "base/text.hpp"
#include "base/units.hpp"
#include "report/core_time.hpp"
#include "report/pattern.hpp"
#include "report/search.hpp"
#include "report/table.hpp"
#include "report/text.hpp"
#include "report/words.hpp"

namespace culprit::report {
namespace {

using diagnosis::Diagnosis;

constexpr std::size_t most_rows = 8;
/// More names than this are harder to read than their count.
constexpr std::size_t most_named_locations = 3;
/// An effect that costs less than one part in this many of the run is not worth its lines.
constexpr double run_over_shown_effect = 100;

void write_stack(Page& page, std::string_view title, const diagnosis::Site& site) {
  if (site.function.empty()) return;
  page.heading(title);
  page.line("  " + label(site));
  page.quote(4, site);
  for (std::size_t i = 1; i < std::min(site.stack.size(), most_rows); ++i) page.line("  called from " + site.stack[i]);
}

void write_times(Page& page, std::string_view title, const std::vector<diagnosis::Share>& shares) {
  if (!shares.empty()) page.heading(title);
  for (std::size_t i = 0; i < std::min(shares.size(), most_rows); ++i) {
    page.line(fmt::format("  {:>8}  {}", format_seconds(shares[i].seconds), label(shares[i].site)));
  }
}

std::string name_all(const Diagnosis& diagnosis, const std::vector<int>& locations) {
  if (locations.size() > most_named_locations) return fmt::format("{} threads", locations.size());
  std::string names;
  for (const int id : locations) names += (names.empty() ? "" : ", ") + diagnosis.run.location_names[id];
  return names;
}

void write_effect(Page& page, const Diagnosis& diagnosis, const diagnosis::Effect& effect) {
  const std::string counts =
      effect.kind == "abort"
          ? fmt::format("; {} aborts, {} retries in all, {} of work thrown away", format_count(effect.aborts),
                        format_count(effect.retries), format_seconds(effect.undone_s))
          : "";
  page.heading(fmt::format("{}: {}, {}, {}{}", effect.object, in_words(effect.kind), effect.pattern,
                           format_seconds(effect.seconds), counts));
  for (const diagnosis::Effect::Use& use : effect.uses | std::views::take(most_rows))
    page.line(fmt::format("  {} is {} by {} in {}", use.part, use.writes ? "written" : "read",
                          name_all(diagnosis, use.locations), label(use.site)));
  for (const diagnosis::Effect::Link& link : effect.links | std::views::take(effect.uses.empty() ? most_rows : 0)) {
    page.line(fmt::format("  {:>8}  {} times in {}: {}", format_seconds(link.seconds), format_count(link.count),
                          label(link.victim), link.reason));
    if (!link.causers.empty())
      page.line(fmt::format("            with {} in {}", name_all(diagnosis, link.causers), label(link.cause)));
  }
}

void write_measures(Page& page, const diagnosis::Finding& finding) {
  constexpr int digits = 4;
  std::string measures;
  for (const auto& [name, value] : finding.evidence) {
    char* end = nullptr;
    const double number = std::strtod(value.c_str(), &end);
    measures += fmt::format("{}={} ", name, *end == '\0' ? format_number(number, digits) : value);
  }
  if (measures.empty()) return;
  page.paragraph("  ", measures);
  page.legend(
      "Times are seconds, shares are 0 to 1, and 1 or 0 can be yes or no. The names are those of a 'candidate' in "
      "share/culprit/knowledge/vocabulary.clp.");
}

void write_evidence(Page& page, const Diagnosis& diagnosis, std::size_t index) {
  const diagnosis::Finding& finding = diagnosis.findings[index];
  write_finding(page, diagnosis, index, true);
  write_stack(page, "Where the time is lost:", finding.symptom);
  write_stack(page, "What causes it:", finding.cause);
  if (finding.breakdown.size() > 1) write_times(page, "Time by function:", finding.breakdown);
  for (const diagnosis::Effect& effect : diagnosis.effects) {
    if (effect.kind != "wait" && !effect.object.empty() && contains(finding.object, effect.object))
      write_effect(page, diagnosis, effect);
  }
  page.heading(fmt::format("The rule {} made this {} finding from:", finding.rule, finding.kind));
  page.line(fmt::format("  {} lost over all threads, between {} and {} into the run", format_seconds(finding.lost_s),
                        format_seconds(finding.from_s), format_seconds(finding.to_s)));
  write_measures(page, finding);
}

void write_efficiency(Page& page, std::string_view part, const std::optional<diagnosis::Efficiency>& efficiency) {
  if (!efficiency || !efficiency->parallel) return;
  const auto share = [](std::optional<double> value) { return format_share(value.value_or(0)); };
  std::string text =
      fmt::format("  {:<7} {:>4} = load balance {} x communication {}", part, share(efficiency->parallel),
                  share(efficiency->load_balance), share(efficiency->communication));
  if (efficiency->transfer)
    text +=
        fmt::format(" (serialisation {} x transfer {})", share(efficiency->serialisation), share(efficiency->transfer));
  page.line(text);
}

void write_stuck_stacks(Page& page, const Diagnosis& diagnosis) {
  if (!diagnosis.hang) return;
  for (const diagnosis::StuckWait& wait : diagnosis.hang->waits | std::views::take(most_rows)) {
    write_stack(page, fmt::format("The wait of {}:", name_all(diagnosis, wait.locations)), wait.site);
    write_stack(page, fmt::format("The taking of {} that it waits for:", wait.object), wait.taken_at);
  }
  page.blank();
}

void write_overview(Page& page, const Diagnosis& diagnosis) {
  const diagnosis::Run& run = diagnosis.run;
  write_stuck_stacks(page, diagnosis);
  page.paragraph("",
                 fmt::format("{}: {}, {} threads, {:.1f} of {:g} cores busy, {} events.", shell_join(run.title()),
                             format_seconds(run.wall_s), run.location_names.size(), run.busy_cores, run.cores,
                             format_count(run.events)),
                 Ink::strong);
  if (diagnosis.efficiency.parallel) page.heading("Efficiency:");
  write_efficiency(page, "all", diagnosis.efficiency);
  write_efficiency(page, "MPI", diagnosis.efficiency.mpi);
  write_efficiency(page, "threads", diagnosis.efficiency.threads);
  if (diagnosis.efficiency.parallel)
    page.legend(
        "That is the share of the threads' time in useful work. Load balance is the mean work over the most, and "
        "communication is the busiest one's work over the run. Of that, serialisation is what waits for one another "
        "leave, and transfer what the calls themselves do.");
  write_processes(page, diagnosis);
  if (!diagnosis.waits.empty()) page.heading("Waits, summed over threads:");
  for (std::size_t i = 0; i < std::min(diagnosis.waits.size(), most_rows); ++i) {
    const diagnosis::Wait& wait = diagnosis.waits[i];
    page.line(fmt::format("  {:>8}  {:<14}  {}", format_seconds(wait.seconds), in_words(wait.kind),
                          wait.site.function.empty() ? "before a thread's start or after its end" : label(wait.site)));
  }
  write_times(page, "What they are blamed on:", diagnosis.blame);
  if (!diagnosis.blame.empty()) page.legend("That is what the others were doing while a thread waited for them.");
  write_times(page, "The critical path, the chain of work that sets the run time:", diagnosis.critical_path);
  for (const diagnosis::Effect& effect : diagnosis.effects) {
    const auto is_shown = [&](const diagnosis::Finding& finding) { return contains(finding.object, effect.object); };
    if (effect.kind != "wait" && (effect.kind == "abort" || effect.seconds * run_over_shown_effect > run.wall_s) &&
        std::ranges::none_of(diagnosis.findings, is_shown))
      write_effect(page, diagnosis, effect);
  }
  if (!diagnosis.has_dependencies) write_profile(page, diagnosis, most_rows * 5);
  write_core_time(page, diagnosis);
  write_dismissed(page, diagnosis, true);
  write_patterns(page, diagnosis);
  write_requested_tables(page, diagnosis);
  write_conclusions(page, diagnosis);
  write_search(page, diagnosis.search);
  for (std::size_t index = 0; index < diagnosis.findings.size(); ++index) write_evidence(page, diagnosis, index);
  page.blank();
  write_warnings(page, diagnosis);
}

}  // namespace

std::string evidence_report(const Diagnosis& diagnosis, std::optional<std::size_t> finding, Style style) {
  Page page(style);
  write_hang(page, diagnosis);
  if (finding) {
    write_evidence(page, diagnosis, *finding - 1);
    if (!diagnosis.findings[*finding - 1].explained_by.empty()) write_patterns(page, diagnosis);
    write_conclusions(page, diagnosis);
    write_search(page, diagnosis.search);
  } else {
    write_overview(page, diagnosis);
  }
  return page.text();
}

}  // namespace culprit::report
