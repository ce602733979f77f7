#include "record/blocks.hpp"

#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <type_traits>

#include "base/error.hpp"
#include "base/expansion.hpp"
#include "record/numbers.hpp"

namespace culprit::record {
namespace {

/// Far above what the launcher writes. A header that claims more is damaged.
constexpr std::size_t largest_block = std::size_t{256} << 20U;

constexpr std::size_t largest_thorough_block = 64U << 10U;

/// Running totals are stored as differences.
template <class Row, std::size_t field>
constexpr bool is_total = std::is_same_v<Row, wire::UsageRow> && field >= 3;

template <class Row>
constexpr std::size_t field_count = std::tuple_size_v<decltype(std::declval<Row>().fields())>;

template <class Row>
concept Timed = requires(Row row) { row.time_ns; };

/// The time from which the next row's is counted.
template <class Row>
std::uint64_t end_of(const Row& row) {
  if constexpr (requires { row.duration_ns; }) return static_cast<std::uint64_t>(row.time_ns) + row.duration_ns;
  return row.time_ns;
}

/// A table is stored column by column, since most columns repeat themselves and the times never do.
class Encoder {
 public:
  template <class Row>
  void put_table(const std::vector<Row>& rows) {
    make_room(1);
    put(rows.size());
    [&]<std::size_t... field>(std::index_sequence<field...>) {
      (put_column<field>(rows), ...);
    }(std::make_index_sequence<field_count<Row>>());
  }

  [[nodiscard]] std::string_view bytes() const { return {buffer_.data(), used_}; }
  void clear() { used_ = 0; }

 private:
  template <std::size_t field, class Row>
  void put_column(const std::vector<Row>& rows) {
    make_room(rows.size());
    std::uint64_t before = 0;
    for (const Row& row : rows) {
      if constexpr (Timed<Row> && field == 0) {
        put(zigzag(static_cast<std::int64_t>(row.time_ns - before)));
        before = end_of(row);
      } else if constexpr (is_total<Row, field>) {
        const std::uint64_t total = std::get<field>(row.fields());
        put(zigzag(static_cast<std::int64_t>(total - std::exchange(before, total))));
      } else {
        put(std::get<field>(row.fields()));
      }
    }
  }

  void make_room(std::size_t numbers, std::size_t text = 0) {
    const std::size_t needed = used_ + numbers * longest_number + text;
    if (needed > buffer_.size()) buffer_.resize(std::max(needed, buffer_.size() * 2));
  }

  template <class T>
  void put(const T& field) {
    used_ = put_number(&buffer_[used_], field) - buffer_.data();
  }
  void put(const std::string& text) {
    make_room(1, text.size());
    put(text.size());
    used_ += text.copy(&buffer_[used_], text.size());
  }

  std::string buffer_;
  std::size_t used_ = 0;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}
  [[nodiscard]] bool succeeded() const { return sound_ && bytes_.empty(); }

  template <class Row>
  void get_table(std::vector<Row>& rows) {
    is_past_version_2_ |= std::is_same_v<Row, wire::CadenceRow>;
    if (is_past_version_2_ && bytes_.empty()) return;
    rows.resize(count(field_count<Row>));
    [&]<std::size_t... field>(std::index_sequence<field...>) {
      (get_column<field>(rows), ...);
    }(std::make_index_sequence<field_count<Row>>());
    if constexpr (Timed<Row>) {
      std::uint64_t before = 0;
      for (Row& row : rows) {
        row.time_ns = static_cast<std::int64_t>(before + unzigzag(row.time_ns));
        before = end_of(row);
      }
    }
  }

 private:
  template <std::size_t field, class Row>
  void get_column(std::vector<Row>& rows) {
    [[maybe_unused]] std::uint64_t total = 0;
    for (Row& row : rows) {
      auto& value = std::get<field>(row.fields());
      get(value);
      if constexpr (is_total<Row, field>) value = static_cast<std::int64_t>(total += unzigzag(value));
    }
  }

  template <class T>
  void get(T& field) {
    sound_ &= take_number(bytes_, field);
  }

  void get(std::string& text) {
    text = bytes_.substr(0, count(1));
    bytes_.remove_prefix(text.size());
  }

  std::size_t count(std::size_t least_bytes_each) {
    std::uint64_t stated = 0;
    get(stated);
    if (stated > bytes_.size() / least_bytes_each) sound_ = false;
    return sound_ ? stated : 0;
  }

  std::string_view bytes_;
  bool sound_ = true;
  bool is_past_version_2_ = false;
};

/// What a block says that it expands to. It is enormous for one that does not say.
std::uint64_t stated_size(std::string_view block) {
  const std::string_view frame = block.substr(sizeof(wire::BlockHeader));
  return ZSTD_getFrameContentSize(frame.data(), frame.size());
}

}  // namespace

std::size_t row_count(const wire::Rows& rows) {
  return std::apply([](const auto&... table) { return (table.size() + ...); }, rows.fields());
}

void append_rows(wire::Rows& to, const wire::Rows& from) {
  std::apply(
      [&](auto&... into) {
        std::apply([&](const auto&... more) { (into.insert(into.end(), more.begin(), more.end()), ...); },
                   from.fields());
      },
      to.fields());
}

std::string encode_block(const wire::Rows& rows, Windows windows) {
  thread_local Encoder encoder;
  encoder.clear();
  std::apply([&](const auto&... table) { (encoder.put_table(table), ...); }, rows.fields());
  const std::string_view plain = encoder.bytes();
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  // A large block is mostly times, among which short matches are chance and slow to find. 0 is zstd's default.
  const bool is_large = plain.size() > largest_thorough_block;
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, is_large ? 1 : 7);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, is_large ? 7 : 0);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_hashLog, is_large ? 10 : 0);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  constexpr std::size_t start = sizeof(wire::BlockHeader);
  std::string block(start + ZSTD_compressBound(plain.size()), '\0');
  const std::size_t bytes =
      ZSTD_compress2(context.get(), &block[start], block.size() - start, plain.data(), plain.size());
  expect(ZSTD_isError(bytes) == 0, "compressing a block failed");
  const wire::BlockHeader header{wire::BlockHeader::expected_magic, static_cast<std::uint32_t>(bytes), windows.first,
                                 windows.last};
  std::memcpy(block.data(), &header, start);
  block.resize(start + bytes);
  return block;
}

std::uint64_t for_each_block(const Path& file, const std::function<bool(Windows, std::string_view)>& visit) {
  const Descriptor input = open_regular(file);
  off_t offset = 0;
  std::string block;
  wire::BlockHeader header{};
  while (input && pread(input.get(), &header, sizeof header, offset) == sizeof header) {
    if (header.magic != wire::BlockHeader::expected_magic || header.bytes > largest_block) break;
    block.resize(sizeof header + header.bytes);
    if (pread(input.get(), block.data(), block.size(), offset) != std::ssize(block)) break;
    if (!visit({header.first_window, header.last_window}, block)) break;
    offset += std::ssize(block);
  }
  return offset;
}

bool decode_block(std::string_view block, wire::Rows& rows) {
  const std::string_view frame = block.substr(sizeof(wire::BlockHeader));
  const std::uint64_t size = stated_size(block);
  if (size > largest_block) return false;
  std::string plain(size, '\0');
  if (ZSTD_decompress(plain.data(), plain.size(), frame.data(), frame.size()) != size) return false;
  Decoder decoder(plain);
  std::apply([&](auto&... table) { (decoder.get_table(table), ...); }, rows.fields());
  return decoder.succeeded();
}

std::uint64_t read_blocks(const Path& file, const std::function<void(wire::Rows&, std::size_t)>& take) {
  std::uint64_t compressed_bytes = 0;
  std::uint64_t plain_bytes = 0;
  return for_each_block(file, [&](Windows /*windows*/, std::string_view block) {
    const std::uint64_t size = stated_size(block);
    if (size > largest_block) return false;
    if (const auto excess = excess_expansion(compressed_bytes += block.size(), plain_bytes += size)) {
      throw Error(fmt::format("cannot read {}: {}. Culprit does not write that, so record the program again.",
                              file.string(), *excess));
    }
    wire::Rows more;
    if (!decode_block(block, more)) return false;
    take(more, block.size());
    return true;
  });
}

std::uint64_t read_blocks(const Path& file, wire::Rows& rows) {
  return read_blocks(file, [&](wire::Rows& more, std::size_t /*bytes*/) { append_rows(rows, more); });
}

}  // namespace culprit::record
