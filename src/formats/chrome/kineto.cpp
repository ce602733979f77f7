#include "formats/chrome/kineto.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "formats/chrome/file.hpp"
#include "formats/gpu/names.hpp"
#include "formats/text/numbers.hpp"

namespace culprit::formats::chrome {
namespace {

/// The number that ends the text, as in "7", "7.0" or "stream 7". A negative one, or none, gives -1.
std::int64_t number_in(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);
  const std::size_t start = text.find_last_not_of("0123456789") + 1;
  if (start > 0 && text[start - 1] == '-') return -1;
  text.remove_prefix(start);
  const std::optional<std::uint64_t> number = text::take_number(text);
  return number && *number <= std::numeric_limits<std::int64_t>::max() ? static_cast<std::int64_t>(*number) : -1;
}

std::uint32_t correlation_in(std::string_view text) {
  return static_cast<std::uint32_t>(std::max<std::int64_t>(number_in(text), 0));
}

/// A send names its peer by its place in the group, whose ranks are listed as "[0, 1]" unless they are many.
int peer_of(const Fields& fields) {
  const std::int64_t place = number_in(fields.collective == "send"   ? fields.destination
                                       : fields.collective == "recv" ? fields.source
                                                                     : "");
  const std::vector<std::string_view> ranks = split(fields.group_ranks.substr(0, fields.group_ranks.find(']')), ',');
  const bool is_listed =
      place >= 0 && place < std::ssize(ranks) && !contains(fields.group_ranks, "...") && number_in(ranks[place]) >= 0;
  return static_cast<int>(is_listed ? number_in(ranks[place]) : place);
}

/// A file's GPUs have process ids of their own. Where it has several hosts, a stream belongs to the one that launches
/// on it.
std::string host_of(const gpu::Stream& stream, const std::map<std::string, gpu::Process>& hosts) {
  if (hosts.size() < 2) return hosts.empty() ? "" : hosts.begin()->first;
  const gpu::Operation& last = stream.operations.back();
  std::pair<Ns, std::string> best{-events::latest_time, hosts.begin()->first};
  for (const auto& [pid, host] : hosts) {
    for (const gpu::Thread& thread : host.threads) {
      for (const gpu::Range& range : thread.ranges) {
        if (range.correlation == last.correlation && range.begin <= last.end && range.begin > best.first)
          best = {range.begin, pid};
      }
    }
  }
  return best.second;
}

}  // namespace

Tag::Kind kind_of(std::string_view category) {
  using enum Tag::Kind;
  // Those with capitals are from before PyTorch 1.12. The last is Bazel's.
  static constexpr std::array<std::pair<std::string_view, Tag::Kind>, 11> kinds{{{"kernel", operation},
                                                                                 {"gpu_memcpy", operation},
                                                                                 {"gpu_memset", operation},
                                                                                 {"Kernel", operation},
                                                                                 {"Memcpy", operation},
                                                                                 {"Memset", operation},
                                                                                 {"cuda_sync", overlay},
                                                                                 {"gpu_user_annotation", overlay},
                                                                                 {"Trace", span},
                                                                                 {"overhead", span},
                                                                                 {"critical path component", span}}};
  const auto* found = std::ranges::find(kinds, category, &std::pair<std::string_view, Tag::Kind>::first);
  return found == kinds.end() ? host : found->second;
}

bool has_arguments(std::string_view category) {
  return category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime" || category == "Operator" ||
         category == "cuda_sync" || kind_of(category) == Tag::Kind::operation;
}

Tag Kineto::tag(const Fields& fields, Tag::Kind kind) {
  Tag tag{.correlation = correlation_in(fields.correlation), .kind = kind};
  has_launches_ |= kind == Tag::Kind::operation && !fields.correlation.empty();
  if (fields.category == "cuda_sync")
    synchronisations_[tag.correlation] = {number_in(fields.tid), number_in(fields.event_stream),
                                          correlation_in(fields.event_record)};
  if (kind != Tag::Kind::operation || (fields.collective.empty() && fields.group.empty())) return tag;
  const gpu::ExchangeKind exchange{std::string(fields.collective),
                                   fmt::format("{} {}", fields.group, fields.group_ranks), peer_of(fields)};
  exchanges_.push_back({kinds_.try_emplace(exchange, kinds_.size()).first->second,
                        static_cast<std::uint32_t>(number_in(fields.sequence) + 1)});
  tag.exchange = exchanges_.size();
  return tag;
}

std::vector<gpu::Process> Kineto::make_processes(File& file, events::Shard& shard) const {
  std::map<std::string, gpu::Process> hosts;
  std::vector<gpu::Stream> streams;
  std::vector<std::string> tracers_rows;
  for (FileThread& thread : file.threads) {
    Column<Slice> slices = std::move(thread.events.slices);
    const Column<Tag> tags = std::move(thread.tags);
    pair_up(slices, shard.damages);
    Ns last = -events::latest_time;
    for (const Slice& slice : slices)
      last = std::max(last, slice.kind == Slice::Kind::unclosed ? slice.begin : slice.end);
    gpu::Thread host{thread.name, thread.is_main};
    gpu::Stream stream{std::max<std::int64_t>(number_in(thread.pid), 0), number_in(thread.tid)};
    for (const Slice& slice : slices) {
      const Tag tag = slice.order < tags.size() ? tags[slice.order] : Tag();
      const events::RegionId region(slice.region);
      const Ns begin = slice.begin + file.base;
      const Ns end = std::min(slice.end, last) + file.base;
      shard.damages[events::Damage::unclosed] += slice.kind == Slice::Kind::unclosed ? 1 : 0;
      if (tag.kind == Tag::Kind::host) {
        host.ranges.push_back({begin, end, region, tag.correlation});
      } else if (tag.kind == Tag::Kind::operation) {
        const Exchange exchange = tag.exchange == 0 ? Exchange() : exchanges_[tag.exchange - 1];
        stream.operations.push_back(
            {begin, end, region, tag.correlation, tag.exchange == 0 ? 0 : exchange.kind + 1, exchange.sequence});
      } else {
        gpu::count_call(shard.catalogue, region, end - begin, false);
      }
    }
    if (host.ranges.empty() && stream.operations.empty())
      tracers_rows.push_back(thread.name.empty() ? "the profiler" : thread.name);
    if (!stream.operations.empty()) streams.push_back(std::move(stream));
    if (host.ranges.empty()) continue;
    hosts[thread.pid].name = fmt::format("process {}", printable(thread.pid));
    hosts[thread.pid].threads.push_back(std::move(host));
  }
  for (gpu::Stream& stream : streams) hosts[host_of(stream, hosts)].streams.push_back(std::move(stream));
  std::vector<gpu::Process> all;
  for (auto& [pid, process] : hosts) {
    if (!process.streams.empty()) {
      process.synchronisations = synchronisations_;
      process.exchanges.resize(kinds_.size());
      for (const auto& [kind, index] : kinds_) process.exchanges[index] = kind;
    }
    all.push_back(std::move(process));
  }
  std::ranges::stable_partition(all, [](const gpu::Process& one) { return !one.streams.empty(); });
  if (!all.empty()) all.front().tracers_rows = std::move(tracers_rows);
  return all;
}

events::RegionId region_with_line(const Fields& fields, events::Catalogue& catalogue) {
  for (const std::string_view text : split(fields.call_stack, ';')) {
    if (const auto frame = gpu::python_frame(text); frame && frame->is_users)
      return catalogue.intern(
          events::Region{printable(fields.name), events::Role::user, true, printable(frame->file), frame->line});
  }
  return {};
}

}  // namespace culprit::formats::chrome
