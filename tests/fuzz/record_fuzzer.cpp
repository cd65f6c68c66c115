// The audit log's decoders. The first byte picks one; whatever decodes must survive storing and printing.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "../../src/audit/columns.h"
#include "../../src/audit/segment.h"
#include "wardfs/audit/format.h"
#include "wardfs/audit/summary.h"

namespace wardfs::audit {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void check_printing(const std::vector<Record>& records) {
  Summary summary;
  std::string lines;
  for (const Record& record : records) {
    summary.add(record);
    append_json(lines, record, record.detail);
    append_plain(lines, record, record.detail);
  }
  lines += summary.json();
  std::erase_if(lines, [](char c) { return static_cast<uint8_t>(c) >= ' '; });
  require(lines == std::string(2 * records.size() + 1, '\n'));
}

void check_round_trip(const std::vector<Record>& records) {
  ColumnWriter writer;
  for (const Record& record : records) writer.add(record);
  const std::string columns = writer.finish();
  ColumnReader reader(columns);
  for (const Record& record : records) {
    const Record* copy = reader.next();
    require(copy != nullptr && encode(copy->seq, *copy) == encode(record.seq, record));
  }
  require(reader.next() == nullptr);
}

// Stops at the first malformed record.
std::vector<Record> decode_records(char kind, std::string_view bytes) {
  std::vector<Record> records;
  try {
    if (kind == 'h') {
      decode<SegmentHeader>(bytes);
    } else if (kind % 2 == 0) {
      ColumnReader reader(bytes);
      while (const Record* record = reader.next()) records.push_back(*record);
    } else {
      Record record;
      for (Decoder tail(bytes); !tail.done(); records.push_back(record)) read_tail_record(tail, record);
    }
  } catch (const Error& error) {
    require(error.code() == EIO);
  }
  return records;
}

}  // namespace
}  // namespace wardfs::audit

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const auto records = wardfs::audit::decode_records(input.front(), input.substr(1));
  wardfs::audit::check_round_trip(records);
  wardfs::audit::check_printing(records);
  return 0;
}
