#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "wardfs/audit/record.h"
#include "wardfs/base/codec.h"

// The dense encoding of a run of records: each says only how it differs from the one before. Like goes with
// like in four columns, so that zstd finds the repeats, shared path prefixes among them. See docs/audit.md.
namespace wardfs::audit {

// The fields that are written only when they change, by their bit in a record's mask. Stored.
auto sparse_fields(auto& r) {
  return std::tie(r.path, r.inode, r.error, r.access, r.bytes, r.offset, r.detail, r.pid, r.process, r.target,
                  r.rule, r.time.seconds, r.container, r.uid, r.gid, r.sha256, r.dry_run, r.seq);
}
inline constexpr size_t kSparseFields = std::tuple_size_v<decltype(sparse_fields(std::declval<Record&>()))>;

// The text of the records that it is given must stay in place until `finish`.
class ColumnWriter {
 public:
  void add(const Record& record);
  [[nodiscard]] size_t text_bytes() const { return texts_.size(); }
  [[nodiscard]] std::string finish() const { return encode(shapes_, times_, values_, texts_); }

 private:
  void put(std::string_view text, size_t field);
  template <typename Number>
  void put(Number value, size_t field);

  Record previous_;
  std::array<uint64_t, kSparseFields> last_nonzero_{};
  absl::flat_hash_map<std::string_view, size_t> known_texts_;
  std::string shapes_;
  std::string times_;
  std::string values_;
  std::string texts_;
};

// Records point into the bytes that it reads. Malformed input throws EIO.
class ColumnReader {
 public:
  explicit ColumnReader(std::string_view bytes) : ColumnReader(Decoder(bytes)) {}

  // Null after the last. The record is overwritten by the next call.
  const Record* next();

 private:
  explicit ColumnReader(Decoder in);
  void get(std::string_view& text, size_t field);
  template <typename Number>
  void get(Number& value, size_t field);

  Record record_;
  std::array<uint64_t, kSparseFields> last_nonzero_{};
  std::vector<std::string_view> known_texts_;
  Decoder shapes_;
  Decoder times_;
  Decoder values_;
  Decoder texts_;
};

}  // namespace wardfs::audit
