#include "analysis/causes/chains.hpp"

namespace culprit::analysis {
namespace {

/// A wait, and the cost that later waits have passed back to it.
struct Account {
  Ns begin = 0;
  Ns until = 0;
  Ns passed = 0;
  LocationId location;
};

/// The final cost of a share, in the parts that stay and that pass to earlier slabs.
struct Settlement {
  Ns kept = 0;
  Ns outer = 0;
};

/// Settles each wait of a slab once nothing more can pass to it.
class Solver {
 public:
  explicit Solver(std::size_t locations) : bases_(locations) {}

  std::vector<Account> accounts;
  std::vector<Division> divisions;
  std::vector<Run> runs;
  std::vector<Settlement> settlements;
  Ns idle = 0;

  void solve() {
    link();
    for (std::uint32_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].awaited == 0) ready_.push_back(i);
    }
    if (drain() == nodes_.size()) return;
    // Only equal or damaged times can make a loop. It is cut in an order that all partitionings share.
    std::vector<std::uint32_t> left;
    for (std::uint32_t i = 0; i < nodes_.size(); ++i) {
      if (!nodes_[i].is_settled) left.push_back(i);
    }
    std::ranges::sort(left, {}, [&](std::uint32_t i) { return std::pair(-accounts[i].until, accounts[i].location); });
    for (const std::uint32_t i : left) {
      if (!nodes_[i].is_settled) ready_.push_back(i);
      drain();
    }
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};
  struct Node {
    std::int32_t awaited = 0;
    std::uint32_t division = none;
    bool is_settled = false;
  };
  struct Extra {
    std::uint32_t next;  ///< Of the same wait.
    std::uint32_t first_run;
  };

  void link() {
    for (auto i = static_cast<std::uint32_t>(accounts.size()); i-- > 0;) bases_[accounts[i].location] = i;
    nodes_.assign(accounts.size() + 1, {});
    extras_.resize(divisions.size());
    settlements.resize(divisions.size());
    std::uint32_t first_run = 0;
    for (std::uint32_t i = 0; i < divisions.size(); ++i) {
      extras_[i] = {std::exchange(nodes_[bases_[divisions[i].waiter] + divisions[i].wait].division, i), first_run};
      first_run += divisions[i].runs;
    }
    for (Run& run : runs) {
      ++nodes_[run.first += bases_[run.location]].awaited;
      --nodes_[run.last += bases_[run.location]].awaited;
    }
    nodes_.pop_back();
    for (std::size_t i = 1; i < nodes_.size(); ++i) nodes_[i].awaited += nodes_[i - 1].awaited;
  }

  std::size_t drain() {
    std::size_t count = 0;
    for (; !ready_.empty(); ++count) {
      const std::uint32_t index = ready_.back();
      ready_.pop_back();
      nodes_[index].is_settled = true;
      const Ns own = accounts[index].until - accounts[index].begin;
      const Ns whole = own + accounts[index].passed;
      const auto part = [&](Ns time) { return time == 0 ? 0 : time == own ? whole : portion(whole, time, own); };
      idle += whole;
      for (std::uint32_t i = nodes_[index].division; i != none; i = extras_[i].next) {
        const Ns cost = part(divisions[i].before + divisions[i].cost) - part(divisions[i].before);
        idle -= cost;
        divide(i, cost);
      }
    }
    return count;
  }

  void divide(std::uint32_t index, Ns cost) {
    const Division& division = divisions[index];
    const Ns passed = std::min(scaled(cost, division.passes), cost);
    const Ns inner =
        division.outer == 0 ? passed : Spreader(passed, division.inner + division.outer).take(division.inner);
    Settlement& settlement = settlements[index] = {cost - passed, passed - inner};
    if (division.runs == 0) return;
    Spreader spreader(inner, division.inner);
    for (const Run& run : std::span(runs).subspan(extras_[index].first_run, division.runs)) {
      for (std::uint32_t i = run.first; i < run.last; ++i) {
        const Ns share = spreader.take(overlap(accounts[i].begin, accounts[i].until, run.from, run.to));
        (nodes_[i].is_settled ? settlement.kept : accounts[i].passed) += share;
        if (--nodes_[i].awaited == 0 && !nodes_[i].is_settled) ready_.push_back(i);
      }
    }
  }

  Table<LocationId, std::uint32_t> bases_;
  std::vector<Node> nodes_;
  std::vector<Extra> extras_;
  std::vector<std::uint32_t> ready_;
};

/// One lane's waits.
struct Book {
  std::uint32_t first = 0;  ///< Of the open slab.
  std::uint32_t last = 0;
  Column<Ns> passed;  ///< From the last wait backward, as far as any cost has got.
};

/// What a share passes to earlier slabs.
struct Outflow {
  Ns weight;
  std::size_t runs_end;
};

Ns time_of(const Lane& lane, const Run& run) {
  Ns time = 0;
  for (std::uint32_t i = run.first; i < run.last; ++i)
    time += overlap(lane.waits[i].begin, lane.waits[i].until, run.from, run.to);
  return time;
}

}  // namespace

struct Chains::State {
  Partition& partition;
  std::vector<Book> books{partition.lanes.size()};
  Solver solver{partition.trace.locations.size()};
  Mail<Account> accounts{partition.exchange};
  Mail<Division> divisions{partition.exchange};
  Mail<Run> runs{partition.exchange};
  Mail<Settlement> settlements{partition.exchange};
  std::vector<Outflow> outflows;
  std::vector<Run> outer_runs;
  std::vector<Ns> kept;

  void pass_out(Ns amount, Ns weight, std::span<const Run> earlier) {
    Spreader spreader(amount, weight);
    for (const Run& run : earlier) {
      const Column<Wait>& waits = partition.lane(run.location).waits;
      Column<Ns>& passed = books[partition.index_of(run.location)].passed;
      passed.resize(std::max(passed.size(), waits.size() - run.first));
      for (std::uint32_t i = run.first; i < run.last; ++i)
        passed[waits.size() - 1 - i] += spreader.take(overlap(waits[i].begin, waits[i].until, run.from, run.to));
    }
  }
};

Chains::Chains(Partition& partition) : state_(new State{partition}) {
  for (std::size_t i = 0; i < partition.lanes.size(); ++i) state_->books[i].first = partition.lanes[i].waits.size();
}

Chains::~Chains() = default;

void Chains::open_slab(Ns begin) {
  for (std::size_t index = 0; index < state_->books.size(); ++index) {
    const Lane& lane = state_->partition.lanes[index];
    Book& book = state_->books[index];
    book.last = std::exchange(book.first, lane.wait_after(begin));
    for (std::uint32_t i = book.first; i < book.last; ++i) {
      const std::size_t place = lane.waits.size() - 1 - i;
      state_->accounts.send_to_first(
          {lane.waits[i].begin, lane.waits[i].until, place < book.passed.size() ? book.passed[place] : 0, lane.id});
    }
  }
}

std::pair<std::uint32_t, std::uint32_t> Chains::waits_of(LocationId id) const {
  const Book& book = state_->books[state_->partition.index_of(id)];
  return {book.first, book.last};
}

void Chains::add(Division division, std::span<const Run> earlier) {
  State& state = *state_;
  for (const Run& run : earlier.first(division.passes > 0 ? earlier.size() : 0)) {
    const Lane& lane = state.partition.lane(run.location);
    const std::uint32_t base = waits_of(run.location).first;
    const Run outer{run.location, run.first, std::min(run.last, base), run.from, run.to};
    const Run inner{run.location, std::max(run.first, base), run.last, run.from, run.to};
    if (outer.first < outer.last) state.outer_runs.push_back(outer);
    division.outer += time_of(lane, outer);
    if (inner.first >= inner.last) continue;
    division.inner += time_of(lane, inner);
    ++division.runs;
    state.runs.send_to_first({run.location, inner.first - base, inner.last - base, run.from, run.to});
  }
  state.divisions.send_to_first(division);
  state.outflows.push_back({division.outer, state.outer_runs.size()});
}

const std::vector<Ns>& Chains::settle() {
  State& state = *state_;
  Solver& solver = state.solver;
  std::vector<std::size_t> counts(state.partition.exchange.size());
  state.accounts.deliver_into(solver.accounts);
  state.runs.deliver_into(solver.runs);
  solver.divisions.clear();
  state.divisions.deliver([&](const Division& division, std::size_t sender) {
    solver.divisions.push_back(division);
    ++counts[sender];
  });
  solver.solve();
  for (std::size_t sender = 0, next = 0; sender < counts.size(); ++sender) {
    for (std::size_t i = 0; i < counts[sender]; ++i) state.settlements.send(sender, solver.settlements[next++]);
  }

  state.kept.clear();
  std::size_t first_run = 0;
  state.settlements.deliver([&](const Settlement& settlement, std::size_t /*sender*/) {
    const Outflow& outflow = state.outflows[state.kept.size()];
    if (settlement.outer > 0)
      state.pass_out(settlement.outer, outflow.weight,
                     std::span(state.outer_runs).subspan(first_run, outflow.runs_end - first_run));
    first_run = outflow.runs_end;
    state.kept.push_back(settlement.kept);
  });
  state.outflows.clear();
  state.outer_runs.clear();
  return state.kept;
}

Ns Chains::idle() const { return state_->solver.idle; }

}  // namespace culprit::analysis
