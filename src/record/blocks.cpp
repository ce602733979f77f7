#include "record/blocks.hpp"

#include <unistd.h>
#include <zstd.h>

#include <cstring>
#include <memory>
#include <type_traits>

#include "base/error.hpp"

namespace culprit::record {
namespace {

/// Far above what the launcher writes. A header that claims more is damaged.
constexpr std::size_t largest_block = std::size_t{256} << 20U;

template <class Row>
concept Timed = requires(Row row) { row.time_ns; };

/// Numbers are LEB128, and a row's time is the zigzag difference from the row before.
class Encoder {
 public:
  template <class T>
  void put(const T& field) {
    auto rest = static_cast<std::uint64_t>(field);
    for (; rest >= 0x80; rest >>= 7U) bytes += static_cast<char>(rest | 0x80U);
    bytes += static_cast<char>(rest);
  }
  void put(const std::string& text) {
    put(text.size());
    bytes += text;
  }
  template <class Row>
  void put(const std::vector<Row>& rows) {
    put(rows.size());
    std::int64_t before = 0;
    for (Row row : rows) {
      if constexpr (Timed<Row>) {
        const std::int64_t step = row.time_ns - std::exchange(before, row.time_ns);
        row.time_ns = step < 0 ? -2 * step - 1 : 2 * step;
      }
      std::apply([&](const auto&... field) { (put(field), ...); }, row.fields());
    }
  }

  std::string bytes;
};

class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : bytes_(bytes) {}
  [[nodiscard]] bool succeeded() const { return sound_ && bytes_.empty(); }

  template <class T>
  void get(T& field) {
    field = static_cast<T>(number());
  }
  void get(std::string& text) {
    text = bytes_.substr(0, count());
    bytes_.remove_prefix(text.size());
  }
  template <class Row>
  void get(std::vector<Row>& rows) {
    std::uint64_t time = 0;
    for (std::size_t left = count(); left > 0 && sound_; --left) {
      Row& row = rows.emplace_back();
      std::apply([&](auto&... field) { (get(field), ...); }, row.fields());
      if constexpr (Timed<Row>) {
        const auto step = static_cast<std::uint64_t>(row.time_ns);
        time += step % 2 == 0 ? step / 2 : ~(step / 2);
        row.time_ns = static_cast<std::int64_t>(time);
      }
    }
  }

 private:
  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && !bytes_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(bytes_.front());
      bytes_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    sound_ = false;
    return 0;
  }
  std::size_t count() {
    const std::uint64_t stated = number();
    if (stated > bytes_.size()) sound_ = false;
    return sound_ ? stated : 0;
  }

  std::string_view bytes_;
  bool sound_ = true;
};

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
  Encoder encoder;
  std::apply([&](const auto&... table) { (encoder.put(table), ...); }, rows.fields());
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  constexpr std::size_t start = sizeof(wire::BlockHeader);
  std::string block(start + ZSTD_compressBound(encoder.bytes.size()), '\0');
  const std::size_t bytes =
      ZSTD_compress2(context.get(), &block[start], block.size() - start, encoder.bytes.data(), encoder.bytes.size());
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
  const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > largest_block) return false;
  std::string plain(size, '\0');
  if (ZSTD_decompress(plain.data(), plain.size(), frame.data(), frame.size()) != size) return false;
  Decoder decoder(plain);
  std::apply([&](auto&... table) { (decoder.get(table), ...); }, rows.fields());
  return decoder.succeeded();
}

}  // namespace culprit::record
