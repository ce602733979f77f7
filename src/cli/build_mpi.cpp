#include "cli/build_mpi.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/common.hpp"
#include "cluster/job.hpp"
#include "cluster/site.hpp"
#include "formats/recording/reader.hpp"
#include "record/recorder.hpp"
#include "wire/shims.hpp"

namespace culprit::cli {
namespace {

namespace fs = std::filesystem;
using report::Check;
using Words = std::vector<std::string>;

/// That trial.c sends.
constexpr std::int64_t trial_messages = 2;

/// The first of the site's folders that can be written to.
Path choose_destination() {
  const char* chosen = std::getenv(wire::site_variable);
  const bool is_chosen = chosen != nullptr && chosen[0] != '\0';
  if (is_chosen && chosen[0] != '/')
    throw Error(fmt::format("{} is '{}'. Set it to an absolute path.", wire::site_variable, chosen));
  std::string problem;
  for (const Path& folder : cluster::site_folders()) {
    std::error_code cause;
    fs::create_directories(folder, cause);
    if (!cause && access(folder.c_str(), W_OK) == 0) return folder;
    problem = fmt::format("{}: {}", folder.parent_path().string(), cause ? cause.message() : system_cause());
    if (is_chosen) break;
  }
  throw Error(fmt::format("cannot keep a shim in {}. Set {} to a folder that you can write and all nodes can read.",
                          problem, wire::site_variable));
}

/// The line of a command's output that best says what went wrong.
std::string gist_of(const std::string& output) {
  std::string_view first;
  for (const std::string_view line : split(output, '\n')) {
    if (contains_any(line, {"error", "Error", "not found", "cannot"})) return shorten(trim(line), 300);
    if (first.empty() && line.find_first_not_of("-* \t") != std::string_view::npos) first = trim(line);
  }
  return shorten(first, 300);
}

/// "Open MPI v4.1.4" or "MPICH 4.0.2", from the many lines that a library says about itself.
std::string name_in(std::string_view version) {
  std::string line(version.substr(0, version.find_first_of(",\n")));
  std::ranges::replace(line, '\t', ' ');
  std::string name;
  for (const std::string_view word : split(line, ' ')) {
    if (!word.empty() && word != "Version:") name += fmt::format("{}{}", name.empty() ? "" : " ", word);
  }
  return name.empty() ? "MPI" : printable(shorten(name, 60));
}

/// Works beside the destination, since /tmp may forbid running programs, and so that the results can be renamed.
class Builder {
 public:
  Builder(Path compiler, Path destination) : compiler_(std::move(compiler)), destination_(std::move(destination)) {
    std::string name = destination_ / "building-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      throw Error(
          fmt::format("cannot make {}: {}. Free some space, or set {}.", name, system_cause(), wire::site_variable));
    work_ = name;
  }
  ~Builder() {
    std::error_code ignored;
    fs::remove_all(work_, ignored);
  }
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  std::vector<Check> build() {
    identify();
    announce(fmt::format("Building the shim for {}.", build_.name));
    build_shim();
    const std::string obstacle = try_shim();
    const std::string trouble = build_module();
    const Path kept = keep();
    const std::string shim = fmt::format("The shim for {} is in {}", build_.name, kept.string());
    return {obstacle.empty() ? Check{"mpi", "ok", shim + ". It recorded a trial program, and later runs will use it."}
                             : Check{"mpi", "limited",
                                     fmt::format("{}, but is untried: even without Culprit, this MPI does not start "
                                                 "here ({}). Run this again on a node where it does.",
                                                 shim, obstacle)},
            trouble.empty() ? Check{"cluster", "ok", "--distributed can use this MPI too."}
                            : Check{"cluster", "limited", "--distributed cannot use this MPI: " + trouble}};
  }

 private:
  [[nodiscard]] Words quietly(const Words& command) const {
    Words words{"/bin/sh", "-c", R"(exec "$@" </dev/null >"$0" 2>&1)", work_ / "output"};
    words.insert(words.end(), command.begin(), command.end());
    return words;
  }

  /// Empty if the command succeeded; otherwise what it said.
  [[nodiscard]] std::string failure_of(const record::Manifest& run) const {
    if (run.was_interrupted) throw Error("--build-mpi was interrupted, and has kept nothing.", run.exit_status);
    if (run.is_sound()) return "";
    const std::string gist = gist_of(read_file(work_ / "output").value_or(""));
    return gist.empty() ? fmt::format("it ended with status {}", run.exit_status) : gist;
  }

  [[nodiscard]] std::string run(const Words& command, const record::Variables& variables = {}) const {
    return failure_of(record::time_alone(quietly(command), {variables}));
  }

  [[nodiscard]] std::string compile(Words words, const record::Variables& variables = {}) const {
    words.insert(words.begin(), {compiler_, "-I" + sources_.string()});
    return run(words, variables);
  }

  /// Keeps all that the last command said, which is too long for a message.
  [[noreturn]] void fail(const std::string& what, const std::string& cause, const std::string& remedy) const {
    const Path log = destination_ / "failure.log";
    std::error_code problem;
    fs::rename(work_ / "output", log, problem);
    throw Error(fmt::format("{} {}: {}. {}{}", compiler_.string(), what, cause, remedy,
                            problem ? "" : fmt::format(" The whole output is in {}.", log.string())));
  }

  void identify() {
    const Path source = sources_ / "runtime/mpi/shim/trial.c";
    if (access(source.c_str(), R_OK) != 0)
      throw Error(fmt::format("cannot read {}: {}. Install Culprit again.", source.string(), system_cause()));
    if (const std::string cause = compile({source, "-o", trial(), "-ldl"}); !cause.empty())
      fail("cannot build an MPI program", cause, "Name the MPI's C compiler, such as mpicc, with its module loaded.");
    if (const std::string cause = run({trial(), "describe", work_ / "library"}); !cause.empty())
      fail("builds programs that do not run here", cause, "Load the MPI's module, or set LD_LIBRARY_PATH.");
    const std::string description = read_file(work_ / "library").value_or("");
    const std::string path = description.substr(0, description.find('\n'));
    if (path.empty() || path.size() == description.size()) {
      throw Error(fmt::format("{} links MPI statically, where no shim can stand in. Use a build with shared libraries.",
                              compiler_.string()));
    }
    const std::string version = description.substr(path.size() + 1);
    // The layout is that of the destination, so that the runtime can find the shim here for the trial.
    const Path folder = work_ / destination_.filename() / wire::library_key(path.c_str(), version.c_str()).data();
    fs::create_directories(folder);
    build_ = {folder, contains_any(version, {"Open MPI", "Spectrum"}) ? "openmpi" : "mpich", name_in(version),
              compiler_};
  }

  /// The variables under which the wrapper compiles C++20. Its own compiler may be old, or have no C++.
  [[nodiscard]] record::Variables choose_cxx() const {
    const Path source = work_ / "modern.cpp";
    replace_file(source,
                 "#include <algorithm>\nconstinit int one = 1;\nint f() { return std::ranges::max(one, 2); }\n");
    const Words words{"-std=c++20", "-c", source, "-o", work_ / "modern.o"};
    if (compile(words).empty()) return {};
    const char* chosen = std::getenv("CXX");
    for (const char* other : {chosen != nullptr ? chosen : "", "c++"}) {
      record::Variables variables{{"OMPI_CC", other}, {"MPICH_CC", other}, {"I_MPI_CC", other}};
      if (other[0] != '\0' && compile(words, variables).empty()) return variables;
    }
    fail("cannot compile C++20", compile(words), "Set CXX to GCC 10 or later, or load its module.");
  }

  void build_shim() const {
    const record::Variables cxx = choose_cxx();
    Words link{"-shared", "-Wl,-z,now,-z,nodelete,--as-needed", "-o", build_.folder / wire::site_shim};
    for (const std::string name : {"library", "shim"}) {
      link.push_back(work_ / (name + ".o"));
      Words words{"-std=c++20", "-fPIC", "-w"};
      for (const std::string_view flag : split(CULPRIT_INJECTED_FLAGS, ' ')) words.emplace_back(flag);
      words.insert(words.end(), {"-c", sources_ / "runtime/mpi/shim" / (name + ".cpp"), "-o", link.back()});
      if (const std::string cause = compile(words, cxx); !cause.empty())
        fail("cannot compile the shim", cause, "It needs an MPI with all of version 3.1 of the standard.");
    }
    if (const std::string cause = compile(link); !cause.empty())
      fail("cannot link the shim", cause, "Use an MPI that was built with shared libraries.");
  }

  /// Returns why it could not be tried, if MPI does not start on this node.
  [[nodiscard]] std::string try_shim() const {
    const Path recording = work_ / "recording";
    fs::create_directory(recording);
    std::string cause =
        failure_of(record::record(quietly({trial(), "run", build_.folder / wire::site_shim}),
                                  {.sampler = wire::Sampler::timer}, recording, {{{wire::site_variable, work_}}}));
    if (cause.empty()) {
      const std::int64_t messages = formats::read_recording(recording).trace.messages;
      if (messages == trial_messages) return "";
      cause = fmt::format("it matched {} of {} messages", messages, trial_messages);
    }
    const std::string output = read_file(work_ / "output").value_or("");
    if (std::string alone = run({trial(), "run"}); !alone.empty()) return alone;
    replace_file(work_ / "output", output);
    fail("built a shim that fails its trial", cause, "It was not kept.");
  }

  /// Returns what went wrong, if anything.
  [[nodiscard]] std::string build_module() const {
    const Path module = build_.folder / cluster::site_module;
    std::string cause = compile({"-std=gnu99", "-O2", "-fPIC", "-shared", sources_ / "cluster/module.c", "-o", module});
    if (cause.empty() && cluster::open_module(module) == nullptr) cause = dlerror();
    if (!cause.empty()) fs::remove(module);
    return cause;
  }

  /// File by file, so that a job which is starting sees the old shim or the new.
  [[nodiscard]] Path keep() const {
    Path kept = destination_ / build_.folder.filename();
    std::error_code problem;
    if (!cluster::write_label(build_)) problem = {errno, std::generic_category()};
    if (!problem) fs::create_directory(kept, problem);
    for (const Path& file : std::vector<Path>(fs::directory_iterator(build_.folder), {})) {
      if (!problem) fs::rename(file, kept / file.filename(), problem);
    }
    if (problem) {
      throw Error(fmt::format("cannot write to {}: {}. Set {} to another folder.", kept.string(), problem.message(),
                              wire::site_variable));
    }
    return kept;
  }

  [[nodiscard]] Path trial() const { return work_ / "trial"; }

  Path compiler_;
  Path destination_;
  Path sources_ = installation_prefix() / "share/culprit/mpi-sources";
  Path work_;
  cluster::SiteBuild build_;
};

}  // namespace

std::vector<Check> build_mpi(const std::string& compiler) {
  const Path program = record::find_program(compiler);
  if (std::error_code problem; !fs::is_regular_file(program, problem) || access(program.c_str(), X_OK) != 0) {
    throw Error(fmt::format(
        "--build-mpi: there is no program '{}'. Load the MPI's module, or give the path of its mpicc.", compiler));
  }
  // Not its real path: Open MPI's wrappers are links to one program, which goes by the name that it is called by.
  return Builder(fs::absolute(program), choose_destination()).build();
}

}  // namespace culprit::cli
