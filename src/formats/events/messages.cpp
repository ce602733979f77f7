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
/// A receive that takes this long, and longer than its send, has waited, and so ends just after the send begins.
constexpr Ns shortest_waiting_receive = 100 * microsecond;

Ns time_of(const LocationEvents& own_events, const End& end) {
  const Column<trace::CallRow>& rows = own_events.timeline.calls.rows;
  return end.link == Link::flow && !end.is_send ? rows[end.done].end : rows[end.posted].begin;
}

LocationId receiver_of(const MessageEnd& ticket) { return LocationId(ticket.channel[0]); }

MessageEnd ticket_for(const Assembly& assembly, const LocationEvents& own_events, std::size_t index) {
  End end = own_events.ends[index];
  end.object = assembly.objects[ObjectId(end.object)].index;
  const trace::Calls& calls = own_events.timeline.calls;
  const trace::CallRow& posted = calls.rows[end.posted];
  const trace::CallRow& done = end.done == no_call ? posted : calls.rows[end.done];
  MessageEnd ticket{{word_of(end.peer, end.tag), word_of(end.link == Link::flow ? no_call : end.object, 0)},
                    time_of(own_events, end),
                    posted.end,
                    done.begin,
                    done.end,
                    end,
                    own_events.summary.id,
                    calls.shapes[posted.shape].stack,
                    static_cast<std::uint32_t>(index)};
  if (end.link != Link::message) return ticket;
  const std::uint32_t own = assembly.main_of(own_events.summary.id).index;
  ticket.channel = {end.is_send ? word_of(own, end.peer) : word_of(end.peer, own), word_of(end.object, end.tag)};
  return ticket;
}

std::size_t owner_of(const Assembly& assembly, const MessageEnd& ticket) {
  if (ticket.end.link == Link::message) return assembly.holder_of(receiver_of(ticket));
  return WordHash()(ticket.channel) % assembly.exchange.size();
}

auto order_of(const MessageEnd& ticket) { return std::tuple(ticket.time, ticket.location, ticket.index); }

class Matcher {
 public:
  explicit Matcher(Assembly& assembly)
      : assembly_(assembly), damages_(assembly.shard.damages), is_vague_(assembly.trace.locations.size()) {
    for (const Summary& summary : assembly.summaries)
      is_vague_[assembly.main_of(summary.id).index] =
          is_vague_[assembly.main_of(summary.id).index] || summary.has_vague_receives;
  }

  void run() {
    std::vector<LocationEvents>& by_location = assembly_.shard.by_location;
    SlabCutter cutter(assembly_.exchange, items_in_slab(assembly_.trace.locations.size()));
    for (const LocationEvents& own_events : by_location)
      cutter.add(own_events.summary.id.index, own_events.ends.size(),
                 [&](std::size_t i) { return time_of(own_events, own_events.ends[i]); });
    const std::vector<Ns> slabs = cutter.cut();
    std::vector<std::size_t> next(by_location.size());
    for (std::size_t slab = 1; slab < slabs.size(); ++slab) {
      for (std::size_t i = 0; i < by_location.size(); ++i) post(by_location[i], next[i], slabs[slab]);
      mail_.deliver([&](const MessageEnd& ticket, std::size_t /*sender*/) { take(ticket); });
      match_in_order();
      results_.deliver();
    }
    for (LocationEvents& own_events : by_location) own_events.ends = {};
    match_vague();
    channels_.for_each_left([&](const MessageEnd& ticket) { leave_unmatched(ticket); });
    for (const auto& [channel, flow] : flows_) damages_[Damage::dangling_flow] += flow.is_taken ? 0 : 1;
    results_.finish();
  }

 private:
  struct Flow {
    MessageEnd start;
    bool is_taken = false;
  };

  void post(LocationEvents& own_events, std::size_t& next, Ns until) {
    constexpr std::size_t batch = 4096;
    for (; next < own_events.ends.size() && time_of(own_events, own_events.ends[next]) <= until; ++next) {
      if (next % batch == 0 && next > 0) own_events.ends.discard(next - batch, next);
      const End& end = own_events.ends[next];
      if (end.is_void) continue;
      const MessageEnd ticket = ticket_for(assembly_, own_events, next);
      if (const std::size_t owner = owner_of(assembly_, ticket); owner != assembly_.exchange.rank()) {
        mail_.send(owner, ticket);
      } else {
        take(ticket);
      }
    }
  }

  void take(const MessageEnd& ticket) {
    if (ticket.end.link == Link::message && is_vague_[receiver_of(ticket).index]) return vague_.push_back(ticket);
    if (ticket.end.link != Link::message || assembly_.has_mpi_threads) return unordered_.push_back(ticket);
    add(ticket);
  }

  void add(const MessageEnd& ticket) {
    channels_.add(ticket, [&](const MessageEnd& send, const MessageEnd& receive) { pair(send, receive); });
  }

  /// For the channels that several locations can use.
  void match_in_order() {
    std::ranges::sort(unordered_, {}, [](const MessageEnd& ticket) {
      return std::tuple(ticket.time, bool{ticket.end.is_synchronous && ticket.end.link == Link::flow},
                        !ticket.end.is_send, order_of(ticket));
    });
    for (const MessageEnd& ticket : unordered_) {
      if (ticket.end.link == Link::flow) {
        follow(ticket);
      } else {
        add(ticket);
      }
    }
    unordered_.clear();
  }

  /// A flow's id can be used again, so each end belongs to the latest start before it.
  void follow(const MessageEnd& ticket) {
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
    std::ranges::sort(vague_, {}, [](const MessageEnd& ticket) {
      return std::tuple(receiver_of(ticket), !ticket.end.is_send, order_of(ticket));
    });
    for (MessageEnd* first = vague_.begin(); first != vague_.end();) {
      MessageEnd* last = std::find_if(
          first, vague_.end(), [&](const MessageEnd& ticket) { return receiver_of(ticket) != receiver_of(*first); });
      MessageEnd* receives = std::find_if(first, last, [](const MessageEnd& ticket) { return !ticket.end.is_send; });
      const bool is_even = receives - first == last - receives;
      std::map<Words<2>, std::deque<MessageEnd*>> by_channel;
      for (MessageEnd* send = first; send != receives; ++send) by_channel[send->channel].push_back(send);
      for (MessageEnd* receive = receives; receive != last; ++receive) {
        while (first != receives && first->end.is_void) ++first;
        const bool may_guess =
            receive->end.is_vague && first != receives && (is_even || first->time <= receive->done_end);
        std::deque<MessageEnd*>& queue = by_channel[may_guess ? first->channel : receive->channel];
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
          std::count_if(first, receives, [](const MessageEnd& send) { return !send.end.is_void; });
      first = last;
    }
  }

  void leave_unmatched(const MessageEnd& ticket) {
    const End& end = ticket.end;
    if (end.link == Link::message) ++damages_[end.is_send ? Damage::unmatched_send : Damage::unmatched_receive];
    if (end.is_send || end.link == Link::birth) return;
    if (end.link == Link::stated)
      return results_.add(ticket.location, {ticket.done_end, end.done, ObjectId(end.object)});
    if (!assembly_.shard.layout.states_waits) results_.add_orphan(ticket.location, end.done);
  }

  void pair(const MessageEnd& send, const MessageEnd& receive) {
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
  Mail<MessageEnd> mail_{assembly_.exchange};
  Results results_{assembly_};
  TrafficSums traffic_{assembly_.trace};
  Channels channels_;
  std::vector<MessageEnd> unordered_;
  Column<MessageEnd> vague_;
  FlatMap<Words<2>, Flow> flows_;
};

}  // namespace

void probe_messages(Assembly& assembly, std::vector<Constraint>& constraints) {
  Mail<MessageEnd> mail(assembly.exchange);
  for (const LocationEvents& own_events : assembly.shard.by_location) {
    for (std::size_t i = 0; i < std::min(own_events.ends.size(), ends_probed) && !own_events.summary.has_vague_receives;
         ++i) {
      if (own_events.ends[i].link != Link::message || own_events.ends[i].is_void) continue;
      const MessageEnd ticket = ticket_for(assembly, own_events, i);
      mail.send(owner_of(assembly, ticket), ticket);
    }
  }
  const auto process_of = [&](const MessageEnd& ticket) {
    return assembly.trace.locations[ticket.location].process.index;
  };
  Channels channels;
  for (const MessageEnd& ticket : mail.deliver()) {
    channels.add(ticket, [&](const MessageEnd& send, const MessageEnd& receive) {
      constraints.push_back({process_of(send), process_of(receive), send.time - receive.done_end});
    });
  }
}

std::vector<Reading> read_messages(Assembly& assembly) {
  Mail<MessageEnd> mail(assembly.exchange);
  for (const LocationEvents& own_events : assembly.shard.by_location) {
    FlatMap<Words<2>, std::uint32_t> counts;
    for (std::size_t i = 0; i < own_events.ends.size() && !own_events.summary.has_vague_receives; ++i) {
      const End& end = own_events.ends[i];
      // Tags often count the steps, so the series is of all that pass between two ranks.
      if (end.link != Link::message || end.is_void) continue;
      const std::uint32_t number = ++counts[{word_of(end.peer, end.is_send ? 1 : 0), end.object}];
      if (!is_read(number)) continue;
      MessageEnd ticket = ticket_for(assembly, own_events, i);
      ticket.channel[1] = WordHash()(Words<2>{ticket.channel[1], number});
      mail.send(owner_of(assembly, ticket), ticket);
    }
  }
  std::vector<Reading> readings;
  Channels channels;
  for (const MessageEnd& ticket : mail.deliver()) {
    channels.add(ticket, [&](const MessageEnd& send, const MessageEnd& receive) {
      const trace::ProcessId from = assembly.trace.locations[send.location].process;
      const trace::ProcessId to = assembly.trace.locations[receive.location].process;
      if (from != to &&
          receive.done_end - receive.done_begin > std::max(shortest_waiting_receive, send.done_end - send.done_begin))
        readings.push_back({from.index, to.index, send.time, receive.done_end - send.time});
    });
  }
  return readings;
}

void match_messages(Assembly& assembly) { Matcher(assembly).run(); }

}  // namespace culprit::formats::events
