#include "runtime/mpi/shim/library.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "wire/arena.hpp"

// Open MPI's handles are the addresses of variables.
#ifdef OPEN_MPI
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, global) static_cast<type>(library.host.find(#global))
#endif

namespace culprit::runtime::mpi {

constinit Library library{};

namespace {

/// A larger group is told from others by this many evenly spaced members.
constexpr int most_hashed = 256;

std::uint64_t hash_and_free(MPI_Group group) {
  int size = 0;
  library.Group_size(group, &size);
  const int count = std::min(size, most_hashed);
  std::array<int, most_hashed> own{};
  std::array<int, most_hashed> in_world{};
  for (int i = 0; i < count; ++i) own[i] = static_cast<int>(std::int64_t{i} * size / count);
  library.Group_translate_ranks(group, count, own.data(), library.everyone, in_world.data());
  library.Group_free(&group);
  return (wire::hash_text(reinterpret_cast<const char*>(in_world.data()), count * sizeof(int)) + size) << 1U | 1U;
}

}  // namespace

bool open_library(const Host& host) {
  library.host = host;
#define FIND(name) \
  if ((library.name = reinterpret_cast<decltype(library.name)>(host.find("PMPI_" #name))) == nullptr) return false;
  CULPRIT_MPI_QUERIES(FIND)
#undef FIND
  library.world = MPI_COMM_WORLD;
  library.self = MPI_COMM_SELF;
  library.no_communicator = MPI_COMM_NULL;
  library.no_request = MPI_REQUEST_NULL;
  library.no_type = MPI_DATATYPE_NULL;
  return true;
}

void define_world(Thread& thread, std::int64_t time_ns) {
  wire::DefinitionRecord world{.time_ns = time_ns, .what = wire::Definition::world, .handle = number_of(library.world)};
  library.Comm_rank(library.world, &world.rank);
  library.Comm_size(library.world, &world.size);
  library.Comm_group(library.world, &library.everyone);
  if (const char* job = std::getenv("PMIX_NAMESPACE")) world.members = wire::hash_text(job, std::strlen(job));
  library.host.define(thread, world, nullptr);
  library.host.define(
      thread, {.time_ns = time_ns, .what = wire::Definition::self, .handle = number_of(library.self), .size = 1},
      nullptr);
  library.is_started = true;
}

void describe(MPI_Comm communicator, wire::DefinitionRecord& definition) {
  MPI_Group group{};
  int is_inter = 0;
  library.Comm_rank(communicator, &definition.rank);
  library.Comm_size(communicator, &definition.size);
  library.Comm_group(communicator, &group);
  definition.members = hash_and_free(group);
  library.Comm_test_inter(communicator, &is_inter);
  if (is_inter == 0) return;
  library.Comm_remote_group(communicator, &group);
  definition.remote_members = hash_and_free(group);
}

int count_sources(MPI_Comm communicator, int& room) {
  int kind = 0;
  int count = 0;
  int destinations = 0;
  int other = 0;
  library.Topo_test(communicator, &kind);
  if (kind == MPI_CART) {
    library.Cartdim_get(communicator, &count);
    count *= 2;
  } else if (kind == MPI_GRAPH) {
    library.Comm_rank(communicator, &other);
    library.Graph_neighbors_count(communicator, other, &count);
  } else if (kind == MPI_DIST_GRAPH) {
    library.Dist_graph_neighbors_count(communicator, &count, &destinations, &other);
  }
  room = count + destinations;
  return count;
}

void list_sources(MPI_Comm communicator, int count, int room, int* sources) {
  int kind = 0;
  int rank = 0;
  library.Topo_test(communicator, &kind);
  if (kind == MPI_CART) {
    for (int i = 0; i < count; i += 2) library.Cart_shift(communicator, i / 2, 1, &sources[i], &sources[i + 1]);
  } else if (kind == MPI_GRAPH) {
    library.Comm_rank(communicator, &rank);
    library.Graph_neighbors(communicator, rank, count, sources);
  } else if (Scratch<int> weights(room); kind == MPI_DIST_GRAPH && weights.data() != nullptr) {
    library.Dist_graph_neighbors(communicator, count, sources, weights.data(), room - count, sources + count,
                                 weights.data() + count);
  }
}

}  // namespace culprit::runtime::mpi
