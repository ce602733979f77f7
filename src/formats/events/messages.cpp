#include <deque>

#include "base/slabs.hpp"
#include "formats/eager.hpp"
#include "formats/events/assembly.hpp"
#include "formats/events/channels.hpp"
#include "formats/traffic_sums.hpp"

namespace culprit::formats::events {
namespace {

using Link = End::Link;

constexpr Ns notable_lead = 20 * microsecond;
constexpr std::size_t ends_probed = 16;

Ns time_of(const Strand& strand, const End& end) {
  const Column<trace::CallRow>& rows = strand.timeline.calls.rows;
  return end.link == Link::flow && !end.is_send ? rows[end.done].end : rows[end.posted].begin;
}

LocationId receiver_of(const Ticket& ticket) { return LocationId(ticket.channel[0]); }

Ticket ticket_for(const Assembly& assembly, const Strand& strand, std::size_t index) {
  End end = strand.ends[index];
  end.object = assembly.objects[ObjectId(end.object)].index;
  const trace::Calls& calls = strand.timeline.calls;
  const trace::CallRow& posted = calls.rows[end.posted];
  const trace::CallRow& done = end.done == no_call ? posted : calls.rows[end.done];
  Ticket ticket{{word_of(end.peer, end.tag), word_of(end.link == Link::flow ? no_call : end.object, 0)},
                time_of(strand, end),
                posted.end,
                done.begin,
                done.end,
                end,
                strand.summary.id,
                calls.shapes[posted.shape].stack,
                static_cast<std::uint32_t>(index)};
  if (end.link != Link::message) return ticket;
  const std::uint32_t own = assembly.main_of(strand.summary.id).index;
  ticket.channel = {end.is_send ? word_of(own, end.peer) : word_of(end.peer, own), word_of(end.object, end.tag)};
  return ticket;
}

std::size_t owner_of(const Assembly& assembly, const Ticket& ticket) {
  if (ticket.end.link == Link::message) return assembly.holder_of(receiver_of(ticket));
  return WordHash()(ticket.channel) % assembly.exchange.size();
}

auto order_of(const Ticket& ticket) { return std::tuple(ticket.time, ticket.location, ticket.index); }

class Matcher {
 public:
  explicit Matcher(Assembly& assembly)
      : assembly_(assembly), damages_(assembly.shard.damages), is_vague_(assembly.trace.locations.size()) {
    for (const Summary& summary : assembly.summaries)
      is_vague_[assembly.main_of(summary.id).index] =
          is_vague_[assembly.main_of(summary.id).index] || summary.has_vague_receives;
  }

  void run() {
    std::vector<Strand>& strands = assembly_.shard.strands;
    SlabCutter cutter(assembly_.exchange, items_in_slab(assembly_.trace.locations.size()));
    for (const Strand& strand : strands)
      cutter.add(strand.summary.id.index, strand.ends.size(),
                 [&](std::size_t i) { return time_of(strand, strand.ends[i]); });
    const std::vector<Ns> slabs = cutter.cut();
    std::vector<std::size_t> next(strands.size());
    for (std::size_t slab = 1; slab < slabs.size(); ++slab) {
      for (std::size_t i = 0; i < strands.size(); ++i) post(strands[i], next[i], slabs[slab]);
      mail_.deliver([&](const Ticket& ticket, std::size_t /*sender*/) { take(ticket); });
      match_in_order();
      results_.deliver();
    }
    for (Strand& strand : strands) strand.ends = {};
    match_vague();
    channels_.for_each_left([&](const Ticket& ticket) { leave_unmatched(ticket); });
    for (const auto& [channel, flow] : flows_) damages_[Damage::dangling_flow] += flow.is_taken ? 0 : 1;
    results_.finish();
  }

 private:
  struct Flow {
    Ticket start;
    bool is_taken = false;
  };

  void post(Strand& strand, std::size_t& next, Ns until) {
    constexpr std::size_t batch = 4096;
    for (; next < strand.ends.size() && time_of(strand, strand.ends[next]) <= until; ++next) {
      if (next % batch == 0 && next > 0) strand.ends.discard(next - batch, next);
      const End& end = strand.ends[next];
      if (end.is_void) continue;
      const Ticket ticket = ticket_for(assembly_, strand, next);
      if (const std::size_t owner = owner_of(assembly_, ticket); owner != assembly_.exchange.rank()) {
        mail_.send(owner, ticket);
      } else {
        take(ticket);
      }
    }
  }

  void take(const Ticket& ticket) {
    if (ticket.end.link == Link::message && is_vague_[receiver_of(ticket).index]) return vague_.push_back(ticket);
    if (ticket.end.link != Link::message || assembly_.has_mpi_threads) return unordered_.push_back(ticket);
    add(ticket);
  }

  void add(const Ticket& ticket) {
    channels_.add(ticket, [&](const Ticket& send, const Ticket& receive) { pair(send, receive); });
  }

  /// For the channels that several locations can use.
  void match_in_order() {
    std::ranges::sort(unordered_, {}, [](const Ticket& ticket) {
      return std::tuple(ticket.time, bool{ticket.end.is_synchronous && ticket.end.link == Link::flow},
                        !ticket.end.is_send, order_of(ticket));
    });
    for (const Ticket& ticket : unordered_) {
      if (ticket.end.link == Link::flow) {
        follow(ticket);
      } else {
        add(ticket);
      }
    }
    unordered_.clear();
  }

  /// A flow's id can be used again, so each end belongs to the latest start before it.
  void follow(const Ticket& ticket) {
    const auto flow = flows_.find(ticket.channel);
    const bool dangles = ticket.end.is_send ? flow != flows_.end() && !flow->second.is_taken : flow == flows_.end();
    damages_[Damage::dangling_flow] += dangles ? 1 : 0;
    if (ticket.end.is_send) {
      flows_[ticket.channel] = {ticket, ticket.end.is_synchronous};
    } else if (!dangles) {
      flow.value().is_taken = true;
      pair(flow->second.start, ticket);
    }
  }

  /// A receive from an unknown sender takes the earliest send that is left.
  void match_vague() {
    std::ranges::sort(vague_, {}, [](const Ticket& ticket) {
      return std::tuple(receiver_of(ticket), !ticket.end.is_send, order_of(ticket));
    });
    for (Ticket* first = vague_.begin(); first != vague_.end();) {
      Ticket* last = std::find_if(first, vague_.end(),
                                  [&](const Ticket& ticket) { return receiver_of(ticket) != receiver_of(*first); });
      Ticket* receives = std::find_if(first, last, [](const Ticket& ticket) { return !ticket.end.is_send; });
      const bool is_even = receives - first == last - receives;
      std::map<Words<2>, std::deque<Ticket*>> by_channel;
      for (Ticket* send = first; send != receives; ++send) by_channel[send->channel].push_back(send);
      for (Ticket* receive = receives; receive != last; ++receive) {
        while (first != receives && first->end.is_void) ++first;
        const bool may_guess =
            receive->end.is_vague && first != receives && (is_even || first->time <= receive->done_end);
        std::deque<Ticket*>& queue = by_channel[may_guess ? first->channel : receive->channel];
        if (queue.empty() || (receive->end.is_vague && !may_guess)) {
          leave_unmatched(*receive);
          continue;
        }
        damages_[Damage::guessed_receive] += may_guess ? 1 : 0;
        pair(*queue.front(), *receive);
        queue.front()->end.is_void = true;
        queue.pop_front();
      }
      damages_[Damage::unmatched_send] +=
          std::count_if(first, receives, [](const Ticket& send) { return !send.end.is_void; });
      first = last;
    }
  }

  void leave_unmatched(const Ticket& ticket) {
    const End& end = ticket.end;
    if (end.link == Link::message) ++damages_[end.is_send ? Damage::unmatched_send : Damage::unmatched_receive];
    if (end.is_send || end.link == Link::birth) return;
    if (end.link == Link::stated)
      return results_.add(ticket.location, {ticket.done_end, end.done, ObjectId(end.object)});
    if (!assembly_.shard.layout.states_waits) results_.add_orphan(ticket.location, end.done);
  }

  void pair(const Ticket& send, const Ticket& receive) {
    const End& end = receive.end;
    if (end.link == Link::message) traffic_.add(send.location, receive.location, send.end.bytes);
    if (end.link == Link::message && assembly_.lists_messages)
      assembly_.trace.message_list.push_back(
          {send.location, receive.location, send.time, receive.done_end, send.end.bytes, send.end.tag});
    const bool is_stated = end.link == Link::stated;
    if (!is_stated && (send.location == receive.location || assembly_.shard.layout.states_waits)) return;
    const bool waited_earlier = end.is_either && send.time <= receive.posted_end;
    const trace::Dependency dependency{is_stated ? receive.done_end : send.time,
                                       waited_earlier ? end.posted : end.done,
                                       ObjectId(end.object),
                                       send.location,
                                       send.stack,
                                       send.end.posted};
    results_.add(receive.location, dependency);
    if (end.link == Link::birth) results_.add_birth(receive.location, dependency);
    if (end.link != Link::message) return;
    if (send.time > receive.done_end + notable_lead) ++damages_[Damage::early_receive];

    const Ns posted = end.is_either ? receive.done_begin : receive.time;
    const bool needs_receiver =
        posted > send.done_begin || send.end.is_synchronous || send.end.bytes > most_eager_bytes;
    if (send.end.done == no_call || posted >= send.done_end || !needs_receiver) return;
    results_.add(send.location, {posted, send.end.done, ObjectId(send.end.object + 1U), receive.location, receive.stack,
                                 end.is_either ? end.done : end.posted});
  }

  Assembly& assembly_;
  Damages& damages_;
  std::vector<bool> is_vague_;
  Mail<Ticket> mail_{assembly_.exchange};
  Results results_{assembly_};
  TrafficSums traffic_{assembly_.trace};
  Channels channels_;
  std::vector<Ticket> unordered_;
  Column<Ticket> vague_;
  FlatMap<Words<2>, Flow> flows_;
};

}  // namespace

void probe_messages(Assembly& assembly, std::vector<Constraint>& constraints) {
  Mail<Ticket> mail(assembly.exchange);
  for (const Strand& strand : assembly.shard.strands) {
    for (std::size_t i = 0; i < std::min(strand.ends.size(), ends_probed) && !strand.summary.has_vague_receives; ++i) {
      if (strand.ends[i].link != Link::message || strand.ends[i].is_void) continue;
      const Ticket ticket = ticket_for(assembly, strand, i);
      mail.send(owner_of(assembly, ticket), ticket);
    }
  }
  const auto process_of = [&](const Ticket& ticket) { return assembly.trace.locations[ticket.location].process.index; };
  Channels channels;
  for (const Ticket& ticket : mail.deliver()) {
    channels.add(ticket, [&](const Ticket& send, const Ticket& receive) {
      constraints.push_back({process_of(send), process_of(receive), send.time - receive.done_end});
    });
  }
}

void match_messages(Assembly& assembly) { Matcher(assembly).run(); }

}  // namespace culprit::formats::events
