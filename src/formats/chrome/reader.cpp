#include "formats/chrome/reader.hpp"

#include "base/parcel.hpp"
#include "formats/chrome/file.hpp"

namespace culprit::formats::chrome {
namespace {

struct Listed {
  std::size_t file = 0;
  int file_rank = -1;
  std::size_t holder = 0;
  std::size_t place = 0;  ///< Among the holder's threads of that file.
  FileThread thread;
};

std::vector<Listed> share_threads(const std::map<std::size_t, File>& files, Exchange& exchange) {
  Packer packer;
  for (const auto& [index, file] : files) {
    for (std::size_t place = 0; place < file.threads.size(); ++place) {
      const FileThread& one = file.threads[place];
      packer.put(index, file.rank, exchange.rank(), place, one.pid, one.name, one.process_name, one.number, one.rank,
                 one.has_mpi, one.is_profile_only, one.is_tracers, one.is_main);
    }
  }
  std::vector<Listed> all;
  for (const std::string& parcel : packer.share(exchange)) {
    for (Unpacker unpacker(parcel); !unpacker.empty();) {
      Listed& listed = all.emplace_back();
      FileThread& one = listed.thread;
      unpacker.get(listed.file, listed.file_rank, listed.holder, listed.place, one.pid, one.name, one.process_name,
                   one.number, one.rank, one.has_mpi, one.is_profile_only, one.is_tracers, one.is_main);
    }
  }
  events::check_locations(all.size());
  std::ranges::sort(all, [](const Listed& a, const Listed& b) {
    const auto key = [](const Listed& one) {
      return std::tuple(one.file_rank, one.file, one.thread.pid.size(), std::string_view(one.thread.pid),
                        one.thread.number);
    };
    return key(a) < key(b);
  });
  return all;
}

/// A rank is a process that calls MPI or, where each file is a rank's, that file's first.
void lay_out(const std::vector<Listed>& all, bool has_many_files, events::Layout& layout) {
  const bool has_mpi = std::ranges::any_of(all, [](const Listed& one) { return one.thread.has_mpi; });
  int ranks = 0;
  std::size_t ranked_file = ~std::size_t{0};
  for (auto first = all.begin(); first != all.end();) {
    const auto last = std::find_if(first, all.end(), [&](const Listed& one) {
      return one.file != first->file || one.thread.pid != first->thread.pid;
    });
    const auto claim = [](const Listed& one) {
      return std::tuple(one.thread.is_profile_only, !one.thread.has_mpi, !one.thread.is_main);
    };
    const auto main = std::ranges::min_element(first, last, {}, claim);
    const bool leads_file =
        (has_many_files || first->file_rank >= 0) && !main->thread.is_profile_only && ranked_file != first->file;
    trace::Process process{.name = first->thread.process_name, .rank = first->thread.rank};
    if (!layout.states_waits && (has_mpi ? main->thread.has_mpi : leads_file)) {
      process.rank = first->file_rank >= 0 && ranked_file != first->file ? first->file_rank : ranks;
      ranks = process.rank + 1;
      ranked_file = first->file;
    }
    const trace::ProcessId id = layout.processes.add(std::move(process));
    for (; first != last; ++first) {
      layout.locations.add({.process = id,
                            .name = first->thread.name,
                            .is_main = first == main,
                            .is_profile_only = first->thread.is_profile_only,
                            .is_tracers = first->thread.is_tracers});
      layout.holders.add(first->holder);
    }
  }
}

/// A file is a rank's. Its threads and streams stay on one partition, which links them.
void add_gpu_files(std::map<std::size_t, File>& files, bool has_many_files, Exchange& exchange, events::Shard& shard) {
  std::vector<gpu::Process> all;
  for (auto& [index, file] : files) {
    const std::size_t first = all.size();
    for (gpu::Process& process : file.kineto.make_processes(file, shard)) {
      process.order = word_of(index, all.size() - first);
      if (all.size() == first)
        process.rank = file.rank >= 0 ? file.rank : has_many_files ? static_cast<int>(index) : -1;
      all.push_back(std::move(process));
    }
    file = {};
  }
  shard.layout.has_one_clock = !has_many_files;
  gpu::add_job(std::move(all), exchange, shard);
}

}  // namespace

events::Shard read(const std::vector<Path>& paths, Exchange& exchange) {
  events::Shard shard;
  std::map<std::size_t, File> files;
  if (paths.size() == 1) files[0] = read_file(paths[0], {exchange.rank(), exchange.size()}, shard);
  for (std::size_t i = exchange.rank(); i < paths.size() && paths.size() > 1; i += exchange.size())
    files[i] = events::in_file(paths, i, [&] { return read_file(paths[i], {.salt = i + 1}, shard); });
  const bool has_gpus =
      any(exchange, std::ranges::any_of(files, [](const auto& file) { return file.second.kineto.has_launches(); }));
  if (has_gpus && paths.size() == 1 && exchange.size() > 1) {
    shard = {};
    files.clear();
    if (exchange.rank() == 0) files[0] = read_file(paths[0], {}, shard);
  }
  events::Layout& layout = shard.layout;
  layout.format = "chrome";
  if (has_gpus) {
    add_gpu_files(files, paths.size() > 1, exchange, shard);
    return shard;
  }
  layout.remedy =
      "Have the tracer write flow events (s and f) from each hand-over to the slice that waits for it, or run 'culprit "
      "diagnose -- PROGRAM'.";
  layout.states_waits =
      any(exchange, std::ranges::any_of(files, [](const auto& file) { return file.second.states_waits; }));
  const std::vector<Listed> all = share_threads(files, exchange);
  lay_out(all, paths.size() > 1, layout);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].holder != exchange.rank()) continue;
    File& file = files[all[i].file];
    // Where only MPI is traced, the time between its calls is the work.
    const bool gaps_are_idle = !all[i].thread.has_mpi && !layout.states_waits;
    replay(std::move(file.threads[all[i].place].events), file.base, gaps_are_idle, events::LocationId(i), shard);
  }
  return shard;
}

}  // namespace culprit::formats::chrome
