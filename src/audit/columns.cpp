#include "columns.h"

#include <utility>

namespace wardfs::audit {
namespace {

// A text is one of these, or else kNewText plus how far back it is among the known ones.
constexpr size_t kNoText = 0;
constexpr size_t kNewText = 1;

constexpr uint32_t kMicrosecondsPerSecond = 1'000'000;

// Calls `visit` with each field's index as a constant.
void for_each_field(auto&& visit) {
  [&]<size_t... kFields>(std::index_sequence<kFields...>) {
    (visit(std::integral_constant<size_t, kFields>{}), ...);
  }
  (std::make_index_sequence<kSparseFields>{});
}

}  // namespace

void ColumnWriter::add(const Record& record) {
  ++previous_.seq;
  uint32_t changed = 0;
  const auto now = sparse_fields(record);
  const auto before = sparse_fields(previous_);
  for_each_field([&](auto field) {
    if (std::get<field>(now) == std::get<field>(before)) return;
    changed |= 1U << field;
    put(std::get<field>(now), field);
  });
  Encoder{shapes_}(record.op, changed);
  const uint32_t step =
      record.time.nanoseconds / 1000 + kMicrosecondsPerSecond - previous_.time.nanoseconds / 1000;
  Encoder{times_}(step % kMicrosecondsPerSecond);
  previous_ = record;
}

void ColumnWriter::put(std::string_view text, size_t /*field*/) {
  if (text.empty()) return Encoder{values_}(kNoText);
  const auto [known, is_new] = known_texts_.try_emplace(text, known_texts_.size());
  if (is_new) Encoder{texts_}(text);
  Encoder{values_}(is_new ? kNewText : kNewText + known_texts_.size() - known->second);
}

// Zero means "does not apply" and comes between similar values, so steps count from the last other value.
// No step then says "zero" after a value, and "that value again" after a zero.
template <typename Number>
void ColumnWriter::put(Number value, size_t field) {
  const auto bits = static_cast<uint64_t>(value);
  const uint64_t step = bits == 0 ? 0 : bits - std::exchange(last_nonzero_[field], bits);
  Encoder{values_}(static_cast<int64_t>(step));
}

ColumnReader::ColumnReader(Decoder in)
    : shapes_(in.next<std::string_view>()),
      times_(in.next<std::string_view>()),
      values_(in.next<std::string_view>()),
      texts_(in.next<std::string_view>()) {}

const Record* ColumnReader::next() {
  if (shapes_.done()) return nullptr;
  ++record_.seq;
  uint32_t changed = 0;
  shapes_(record_.op, changed);
  const auto fields = sparse_fields(record_);
  for_each_field([&](auto field) {
    if ((changed & (1U << field)) != 0) get(std::get<field>(fields), field);
  });
  const uint32_t microseconds = record_.time.nanoseconds / 1000 + times_.next<uint32_t>();
  record_.time.nanoseconds = microseconds % kMicrosecondsPerSecond * 1000;
  return &record_;
}

void ColumnReader::get(std::string_view& text, size_t /*field*/) {
  const auto code = values_.next<size_t>();
  if (code == kNoText) {
    text = {};
  } else if (code == kNewText) {
    text = known_texts_.emplace_back(texts_.next<std::string_view>());
  } else {
    if (code - kNewText > known_texts_.size()) Decoder::malformed();
    text = known_texts_[known_texts_.size() - (code - kNewText)];
  }
}

template <typename Number>
void ColumnReader::get(Number& value, size_t field) {
  const auto step = static_cast<uint64_t>(values_.next<int64_t>());
  value = step == 0 && value != Number{} ? Number{} : static_cast<Number>(last_nonzero_[field] += step);
}

}  // namespace wardfs::audit
