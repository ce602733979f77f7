#include "report/devices.hpp"

#include <fmt/format.h>

#include <ranges>

#include "base/sort.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace culprit::report {
namespace {

constexpr std::size_t most_devices = 4;
constexpr std::size_t most_kernels = 5;
constexpr std::size_t most_changes = 8;
constexpr std::size_t widest_kernel = 76;
/// Of a device's span. A smaller cause is only in the JSON.
constexpr double least_idle_share = 0.005;

double busy_share(const diagnosis::Device* device) { return device->span_s > 0 ? device->busy_s / device->span_s : 1; }

void write_device(Page& page, const diagnosis::Device& device) {
  std::vector<std::string> causes;
  for (const diagnosis::NamedTime& one : device.idle) {
    if (one.seconds >= least_idle_share * device.span_s)
      causes.push_back(fmt::format("{} {}", one.name, format_share(one.seconds / device.span_s)));
  }
  page.paragraph(fmt::format("  {}: ", device.name),
                 fmt::format("busy for {} of {} ({}).{}", format_seconds(device.busy_s), format_seconds(device.span_s),
                             format_share(busy_share(&device)),
                             causes.empty() ? "" : fmt::format(" Idle for {}.", fmt::join(causes, ", "))));
}

void write_kernels(Page& page, const diagnosis::Device& device, double wall_s) {
  page.heading(fmt::format("{} is saturated. On the critical path:", device.name));
  for (const diagnosis::NamedTime& one : device.kernels | std::views::take(most_kernels))
    page.line(fmt::format("  {:>4}  {}", format_share(one.seconds / wall_s), shorten(one.name, widest_kernel)));
  const double gain_s = device.halving_gain_s.value_or(0);
  page.paragraph(
      "  ",
      fmt::format("Halving the first would save about {} ({}).", format_seconds(gain_s), format_share(gain_s / wall_s)),
      Ink::gain);
}

}  // namespace

void write_step_gain(Page& page, std::string_view lead, const diagnosis::Finding& finding) {
  if (!finding.step) return;
  page.paragraph(lead,
                 fmt::format("A step would go from {} to about {}.", format_seconds(finding.step->now_s),
                             format_seconds(finding.step->fixed_s)),
                 Ink::gain);
}

void write_devices(Page& page, const diagnosis::Diagnosis& diagnosis) {
  std::vector<const diagnosis::Device*> shown;
  shown.reserve(diagnosis.devices.size());
  for (const diagnosis::Device& device : diagnosis.devices) shown.push_back(&device);
  if (shown.empty()) return;
  if (shown.size() > most_devices) sort_by(shown, busy_share);
  page.heading(shown.size() > most_devices ? fmt::format("The {} least busy of {} GPUs:", most_devices, shown.size())
               : shown.size() > 1          ? "The GPUs:"
                                           : "The GPU:");
  for (const diagnosis::Device* device : shown | std::views::take(most_devices)) write_device(page, *device);
  if (const std::optional<diagnosis::Steps>& steps = diagnosis.steps) {
    page.paragraph("  ",
                   fmt::format("A step takes {}, as the median of {}{}.", format_seconds(steps->median_s), steps->count,
                               steps->warm_up > 0 ? fmt::format(" after {} of warm-up", steps->warm_up) : ""));
  }
  const auto saturated =
      std::ranges::find_if(diagnosis.devices, [](const diagnosis::Device& one) { return !one.kernels.empty(); });
  if (saturated != diagnosis.devices.end()) write_kernels(page, *saturated, diagnosis.run.wall_s);
}

void write_device_changes(Page& page, const diagnosis::Comparison& result) {
  if (result.before.devices.empty() || result.after.devices.empty()) return;
  const std::optional<diagnosis::Steps>& before = result.before.steps;
  const std::optional<diagnosis::Steps>& after = result.after.steps;
  if (before && after)
    page.paragraph("", fmt::format("The median step goes from {} to {}.", format_seconds(before->median_s),
                                   format_seconds(after->median_s)));
  if (result.device_changes.empty()) return page.paragraph("", "No kernel or gap has changed notably.");
  page.heading(before && after ? "What has changed on a GPU, in each step:" : "What has changed on a GPU:");
  for (const diagnosis::DeviceChange& one : result.device_changes | std::views::take(most_changes)) {
    page.line(fmt::format("  {:>8} -> {:<8}  {}{}", format_seconds(one.before_s), format_seconds(one.after_s),
                          one.is_gap ? "idle for " : "", shorten(one.name, widest_kernel)));
  }
}

}  // namespace culprit::report
