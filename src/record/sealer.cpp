#include "record/sealer.hpp"

#include <bit>
#include <csignal>
#include <cstring>

#include <fmt/format.h>
#include <netdb.h>
#include <sys/un.h>
#include "record/bursts.hpp"
#include "symbols/operands.hpp"

namespace culprit::record {
namespace {

using Bytes = std::span<const std::byte>;

/// A program can overwrite the arena, and a leftover one may be damaged, so no size in it is trusted.
template <class Visit, class VisitRepeat>
void for_each_record(Bytes records, std::size_t offset, Visit visit, VisitRepeat visit_repeat) {
  wire::RecordHeader header{};
  while (offset + sizeof header <= records.size()) {
    std::memcpy(&header, &records[offset], sizeof header);
    if (const auto repeat = std::bit_cast<wire::Repeat>(header); (repeat.word & wire::Repeat::mark) != 0) {
      visit_repeat(repeat, offset);
      offset += sizeof repeat;
      continue;
    }
    if (header.bytes < sizeof header || header.bytes > records.size() - offset) return;
    visit(header.kind, records.subspan(offset + sizeof header, header.bytes - sizeof header), offset);
    offset += header.bytes;
  }
}

/// Calls `use(record, trailing bytes)` if the record is of this type.
template <class Record, class Use>
void on(wire::RecordKind kind, Bytes bytes, Use use) {
  if (kind != Record::kind || bytes.size() < sizeof(Record)) return;
  Record record;
  std::memcpy(&record, bytes.data(), sizeof record);
  use(record, bytes.subspan(sizeof record));
}

std::string text_of(Bytes bytes) {
  const auto* text = reinterpret_cast<const char*>(bytes.data());
  return {text, bytes.empty() ? 0 : strnlen(text, bytes.size())};
}

/// "10.0.0.7:5432", "[::1]:80", a path, or "@" and an abstract name.
std::string address_in(Bytes bytes) {
  sockaddr_storage address{};
  std::memcpy(&address, bytes.data(), std::min(bytes.size(), sizeof address - 1));
  if (address.ss_family == AF_UNIX) {
    const char* path = reinterpret_cast<const char*>(&address) + offsetof(sockaddr_un, sun_path);
    return path[0] != '\0' ? std::string(path) : fmt::format("@{}", path + 1);
  }
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return address.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                       : fmt::format("{}:{}", host.data(), port.data());
}

std::uint64_t file_object(std::uint64_t identity) { return identity == 0 ? 0 : identity | wire::global_object; }

}  // namespace

Sealer::Sealer() : spaces_(modules_, rows_, true), stacks_(spaces_, generated_, rows_, {}), live_(true) {}

Sealer::Sealer(const wire::Rows& sealed)
    : spaces_(modules_, rows_, false), stacks_(spaces_, generated_, rows_, sealed.stacks), live_(false) {
  modules_.restore(sealed.modules);
  for (const wire::MappingRow& row : sealed.mappings) {
    spaces_.map_module(row.process, modules_.find(row.module), row.bias, row.time_ns);
  }
  for (const wire::LifeRow& life : sealed.lives) add_life(life);
  rows_ = {};
}

void Sealer::add_life(const wire::LifeRow& life) {
  if (life.event == wire::Life::fork) spaces_.forked(life.process, life.parent, life.time_ns);
  if (life.event == wire::Life::image) awaiting_program_.insert(life.process);
  if (life.event == wire::Life::process_end) ended_[life.process] = life.time_ns;
  if (life.event == wire::Life::gone || life.event == wire::Life::thread_end) ended_[life.thread] = life.time_ns;
  // The id has been given out again.
  if (const auto old = ended_.find(life.thread);
      old != ended_.end() && old->second < life.time_ns &&
      (life.event == wire::Life::seen || life.event == wire::Life::thread_start))
    ended_.erase(old);
  rows_.lives.push_back(life);
}

void Sealer::forget_ended(Ns now_ns) {
  constexpr Ns longest_record_lag = 500 * millisecond;
  std::erase_if(ended_, [&](const auto& entry) {
    const auto [thread, time_ns] = entry;
    // A main thread can end before its process does.
    if (now_ns - time_ns < longest_record_lag || kill(static_cast<pid_t>(thread), 0) == 0 || !spaces_.forget(thread))
      return false;
    thread_stacks_.erase(thread);
    last_ticks_.erase(thread);
    stacks_.forget(thread);
    owners_.forget(thread);
    generated_.forget(thread);
    return true;
  });
}

void Sealer::survey(const std::vector<ChunkView>& chunks) {
  for (const ChunkView& chunk : chunks) {
    for_each_record(
        chunk.records, chunk.fresh,
        [&](wire::RecordKind kind, Bytes bytes, std::size_t /*offset*/) {
          on<wire::LifeRecord>(kind, bytes, [&](const auto& life, Bytes /*tail*/) {
            add_life({life.time_ns, chunk.process, chunk.thread, life.event, life.parent, life.ticket, life.handle});
          });
          on<wire::ManagedStackRecord>(kind, bytes, [&](const auto& stack, Bytes /*keys*/) {
            if (stack.language == wire::Language::java) stacks_.note_java(chunk.process);
          });
          on<wire::AllocationRecord>(kind, bytes,
                                     [&](const auto& block, Bytes stack) { owners_.add(chunk.process, block, stack); });
          on<wire::ModuleRecord>(kind, bytes, [&](const auto& module, Bytes path) {
            if (path.empty()) return spaces_.unmap(chunk.process, module.begin, module.time_ns);
            // The loader lists the program first.
            const bool is_program = awaiting_program_.erase(chunk.process) > 0;
            Module* opened = modules_.open(text_of(path), rows_);
            // A file of another size is not the one that was loaded.
            if (opened != nullptr && opened->binary->end_address() != module.end - module.bias) return;
            spaces_.map_module(chunk.process, opened, module.bias, module.time_ns, is_program);
          });
        },
        [](wire::Repeat /*repeat*/, std::size_t /*offset*/) {});
  }
}

void Sealer::add_record(const ChunkView& chunk, wire::RecordKind kind, Bytes bytes) {
  on<wire::CallRecord>(kind, bytes, [&](const auto& call, Bytes /*tail*/) { add_call(chunk, call); });

  on<wire::DefinitionRecord>(kind, bytes, [&](const auto& d, Bytes name) {
    rows_.definitions.push_back({d.time_ns, chunk.process, chunk.thread, d.what, d.flags, d.handle, d.parent, d.rank,
                                 d.size, d.tag, d.members, d.remote_members, text_of(name)});
  });
  on<wire::MarkRecord>(kind, bytes, [&](const auto& mark, Bytes name) {
    rows_.marks.push_back({mark.time_ns, chunk.process, chunk.thread, mark.mark, mark.count, text_of(name)});
  });
  on<wire::SampleRecord>(kind, bytes, [&](const auto& sample, Bytes stack) {
    if (sample.faults != wire::SampleRecord::beside_perf) last_ticks_[chunk.process] = sample.time_ns;
    const auto frames = sampled_frames_.extract(chunk.number);
    const StackTable::Frame leaf = add_sample(
        {sample.time_ns, chunk.process, chunk.thread, wire::SampleKind::running, 0, sample.weight_ns},
        {sample.registers, sample.registers[wire::stack_pointer], stack}, 0, frames ? &frames.mapped() : nullptr);
    if (sample.faults <= 0) return;
    rows_.samples.push_back({sample.time_ns, chunk.process, chunk.thread, wire::SampleKind::faults,
                             rows_.samples.back().stack, sample.faults});
    accesses_.add(rows_.samples.back(), leaf, sample.registers, 0);
  });
  on<wire::LifeRecord>(kind, bytes, [&](const auto& life, Bytes /*tail*/) {
    if (life.event == wire::Life::thread_end) thread_stacks_.erase(chunk.thread);
  });
  on<wire::FrameNameRecord>(kind, bytes, [&](const auto& frame, Bytes texts) {
    if (!managed_.needs_name(frame.key)) return;
    const std::string function = text_of(texts);
    managed_.name(chunk.process, frame, function, text_of(texts.subspan(std::min(function.size() + 1, texts.size()))));
  });
  on<wire::UsageRecord>(kind, bytes, [&](const auto& usage, Bytes /*tail*/) {
    rows_.usages.push_back({usage.time_ns, chunk.process, chunk.thread, usage.cpu_ns, usage.system_ns, usage.faults,
                            usage.blocks, usage.preemptions});
  });
  on<wire::FileRecord>(kind, bytes, [&](const auto& file, Bytes path) {
    if (file.other_end == 0 && !files_.insert(file.identity).second) return;
    rows_.objects.push_back({0, file_object(file.identity), file.object_kind,
                             wire::has_address(file.object_kind) ? address_in(path) : text_of(path),
                             file_object(file.other_end)});
  });
}

void Sealer::seal(const std::vector<ChunkView>& chunks, Ns now_ns) {
  std::uint32_t thread = 0;
  BurstPacker packer([&](std::uint32_t key) { return thread_stacks_[thread].by_key[key]; });
  for (const ChunkView& chunk : chunks) {
    thread = chunk.thread;
    const auto add = [&](wire::RecordKind kind, Bytes bytes, std::size_t offset) {
      const bool is_fresh = offset >= chunk.fresh;
      on<wire::MessageRecord>(kind, bytes, [&](const auto& message, Bytes /*tail*/) { packer.add(message, is_fresh); });
      // After a kill, the stacks in a chunk's sealed part are needed again.
      if (is_fresh || !live_) {
        on<wire::StackRecord>(kind, bytes, [&](const auto& stack, Bytes tail) { add_stack(chunk, stack, tail); });
        on<wire::ManagedStackRecord>(kind, bytes,
                                     [&](const auto& stack, Bytes keys) { add_managed_stack(chunk, stack, keys); });
      }
      if (is_fresh) add_record(chunk, kind, bytes);
    };
    for_each_record(chunk.records, 0, add,
                    [&](wire::Repeat repeat, std::size_t offset) { packer.add(repeat, offset >= chunk.fresh); });
    if (wire::CallRecord pending = chunk.pending; pending.op != wire::Op::none) {
      pending.flags |= wire::unfinished;
      pending.end_ns = std::max(now_ns, pending.begin_ns);
      pending.count = 1;
      add_call(chunk, pending);
    }
    if (wire::MessageRecord pending = chunk.pending_message; pending.role != wire::Role::none) {
      pending.flags |= wire::message_flags::never_returned;
      pending.end_ns = std::max(now_ns, pending.begin_ns);
      packer.add(pending, true);
    }
    packer.finish(chunk.process, chunk.thread, rows_);
  }
}

StackTable::Frame Sealer::add_sample(wire::SampleRow sample, const symbols::Snapshot& snapshot, std::uint32_t core,
                                     const ManagedFrames* frames) {
  stacks_.describe(sample, snapshot);
  wire::SampleRow& whole = rows_.samples.emplace_back(sample);
  if (frames != nullptr) whole.stack = managed_.merge(whole.stack, frames->first, frames->second);
  const StackTable::Frame leaf = stacks_.frames().front();
  if (leaf.module == nullptr || leaf.module->is_managed) {
    if (live_) accesses_.add_generated(whole, snapshot.registers, core);
    return {};
  }
  if (sample.kind == wire::SampleKind::spinning && spins_.emplace(sample.process, sample.stack).second)
    add_spin(sample, leaf, snapshot.registers);
  accesses_.add(sample, leaf, snapshot.registers, core);
  return leaf;
}

void Sealer::add_spin(const wire::SampleRow& sample, const StackTable::Frame& leaf, const wire::Registers& registers) {
  const symbols::Binary& binary = *leaf.module->binary;
  const symbols::SpinLoop loop = symbols::describe_spin(binary, leaf.address);
  std::uint64_t word = 0;
  for (const symbols::Operand& operand : symbols::operands_at(binary, loop.load))
    word = operand.address(registers, registers[wire::program_counter] - leaf.address);
  rows_.spins.push_back({sample.process, sample.stack,
                         loop.load != 0 ? object_at(sample.process, word, sample.time_ns) : 0, loop.takes_lock});
}

bool Sealer::samples_itself(std::uint32_t process, Ns time_ns) const {
  // A thread's next tick may be still to come. A program that has replaced itself by a static one sends no more.
  constexpr Ns longest_between_ticks = 100 * millisecond;
  const auto last = last_ticks_.find(process);
  return last != last_ticks_.end() && time_ns - longest_between_ticks < last->second;
}

void Sealer::add_stack(const ChunkView& chunk, const wire::StackRecord& record, Bytes bytes) {
  ThreadStacks& known = thread_stacks_[chunk.thread];
  std::uint32_t& stack = known.by_key[record.key];
  if (record.fold_slot != 0) {
    known.by_fold_slot[record.fold_slot] = stack;
    return;
  }
  stack = stacks_.of_call(chunk.process, record.time_ns, record.wrapper, caller_of(record, bytes));
  owners_.add_frames(chunk.process, record.time_ns);
}

void Sealer::add_managed_stack(const ChunkView& chunk, const wire::ManagedStackRecord& record, Bytes bytes) {
  std::vector<std::uint64_t> keys(std::min<std::size_t>(record.count, bytes.size() / sizeof(std::uint64_t)));
  std::ranges::copy(bytes.first(std::span(keys).size_bytes()), std::as_writable_bytes(std::span(keys)).begin());
  if (record.key == 0) {
    sampled_frames_[chunk.number] = {record.language, std::move(keys)};
    return;
  }
  auto& by_key = thread_stacks_[chunk.thread].by_key;
  const std::uint32_t stack = managed_.merge(by_key[record.native_key], record.language, keys);
  by_key[record.key] = stack;
}

std::uint32_t Sealer::stack_of(const ChunkView& chunk, const wire::CallRecord& record) {
  ThreadStacks& known = thread_stacks_[chunk.thread];
  const std::uint32_t stack =
      record.fold_slot != 0 ? known.by_fold_slot[record.fold_slot] : known.by_key[record.stack_key];
  if (stack != 0 || record.caller == 0) return stack;
  symbols::Snapshot caller_only;
  caller_only.registers[wire::program_counter] = record.caller;
  return stacks_.of_call(chunk.process, record.begin_ns, 0, caller_only);
}

std::uint64_t Sealer::object_at(std::uint32_t process, std::uint64_t address, Ns time_ns) {
  if (address == 0) return 0;
  constexpr std::size_t most_remembered = 1U << 18U;
  if (objects_.size() > most_remembered) objects_.clear();
  const auto [entry, is_new] = objects_.try_emplace(address ^ std::uint64_t{process} << 42U, address);
  if (!is_new) return entry->second;
  if (const Mapping* mapping = spaces_.find(process, address, time_ns, false)) {
    rows_.objects.push_back(
        {process, address, wire::ObjectKind::memory, "", 0, mapping->module->id, address - mapping->bias});
    return address;
  }
  return entry->second = spaces_.identify(process, address);
}

void Sealer::add_call(const ChunkView& chunk, const wire::CallRecord& record) {
  std::uint64_t object = record.object;
  const wire::System system = wire::system_of(record.flags);
  const bool is_in_memory = system == wire::System::memory || system == wire::System::try_lock;
  if (wire::uses_descriptor(record.op) || (wire::is_transactional(record.op) && !is_in_memory)) {
    object = file_object(object);
  } else if (!wire::counts_objects(record.op) && system != wire::System::memory) {
    object = object_at(chunk.process, object, record.begin_ns);
  }
  std::uint64_t value = record.value;
  if (record.op == wire::Op::condition_wait) value = object_at(chunk.process, value, record.begin_ns);
  if (record.op == wire::Op::connect) value = file_object(value);
  const auto duration_ns = static_cast<Ns>(static_cast<std::uint64_t>(record.end_ns) - record.begin_ns);
  rows_.calls.push_back({record.begin_ns, chunk.process, chunk.thread, record.op, record.flags, stack_of(chunk, record),
                         duration_ns, object, value, record.peer, record.count, record.inside_ns, record.lag_ns,
                         record.held_ns});
}

}  // namespace culprit::record
