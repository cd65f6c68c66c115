#include "segment.h"

#include <algorithm>

#include "columns.h"

namespace wardfs::audit {
namespace {

constexpr uint64_t kSegmentRecords = 4096;
constexpr size_t kSegmentTextBytes = size_t{256} << 10U;
// Past one refusal in so many records, printing them costs more than reading the whole segment.
constexpr uint64_t kRecordsPerCopiedRefusal = 8;

store::Digest sha256_of(std::string_view bytes) {
  store::Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

void widen(SegmentHeader& header, const Record& record) {
  const bool is_first = record.seq == header.first_seq;
  header.last_seq = record.seq;
  header.earliest = is_first ? record.time : std::min(header.earliest, record.time);
  header.latest = is_first ? record.time : std::max(header.latest, record.time);
  header.ops |= op_bit(record.op);
  header.has_sha256 = header.has_sha256 || !record.sha256.empty();
  if (!record.rule.empty()) ++header.refusals;
}

}  // namespace

void read_tail_record(Decoder& tail, Record& record) {
  tail(record);
  if (record.time.nanoseconds >= 1'000'000'000) Decoder::malformed();
  record.time = to_microseconds(record.time);
  ++record.seq;
}

std::string describe_records(uint64_t first_seq, uint64_t last_seq) {
  return first_seq >= last_seq ? fmt::format("record {}", last_seq)
                               : fmt::format("records {} to {}", first_seq, last_seq);
}

void Segments::append(Decoder& tail, Head& head, store::Records::Batch& batch) const {
  SegmentHeader header{.first_seq = head.records + 1, .previous = head.mac};
  ColumnWriter all;
  ColumnWriter refused;
  Record record{.seq = head.records};
  uint64_t count = 0;
  for (; !tail.done() && count < kSegmentRecords && all.text_bytes() < kSegmentTextBytes; ++count) {
    read_tail_record(tail, record);
    widen(header, record);
    all.add(record);
    if (!record.rule.empty()) refused.add(record);
  }
  if (header.refusals > 0 && header.refusals * kRecordsPerCopiedRefusal <= count) {
    header.refusal_copy = refused.finish();
  }
  const std::string columns = all.finish();
  header.body = sha256_of(columns);
  const std::string encoded = encode(header);

  head.stored_bytes += batch.put({store::Table::log_segment, log_, head.segments}, columns);
  head.stored_bytes += batch.put({store::Table::log_header, log_, head.segments}, encoded);
  head.mac = mac_of(head.segments, encoded);
  head.records = header.last_seq;
  ++head.segments;
}

std::optional<Segments::Link> Segments::link(uint64_t index) const {
  const std::optional<std::string> encoded = intact(store::Table::log_header, index);
  if (!encoded) return std::nullopt;
  return Link{decode<SegmentHeader>(*encoded), mac_of(index, *encoded)};
}

std::optional<std::string> Segments::body(uint64_t index, const store::Digest& expected) const {
  std::optional<std::string> columns = intact(store::Table::log_segment, index);
  if (columns && sha256_of(*columns) != expected) columns.reset();
  return columns;
}

// The callers report the damage, since only they can say which records it took.
std::optional<std::string> Segments::intact(store::Table table, uint64_t index) const {
  try {
    return records_->get({table, log_, index});
  } catch (const Error& error) {
    if (error.code() != EIO) throw;
    return std::nullopt;
  }
}

store::Digest Segments::mac_of(uint64_t index, std::string_view header) const {
  return (*chain_)({encode(log_, index), header});
}

}  // namespace wardfs::audit
