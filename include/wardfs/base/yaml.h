#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wardfs/base/error.h"

// Strict reading of the YAML that people write by hand. Every failure throws EINVAL with
// "ORIGIN:LINE: what is wrong, and the likely intent".
namespace wardfs::yaml {

inline constexpr size_t kMaxBytes = size_t{512} << 10U;

struct Node;
class Value;

// A key that a mapping may have, and what to do with its value.
struct Key {
  std::string_view name;
  std::function<void(const Value&)> read;
};

// One value of a document. Keys and words match whatever their letter case, `-` and `_`.
class Value {
 public:
  // Calls the reader of each key that is present. Refuses other keys, and repeated ones.
  void read(std::initializer_list<Key> keys) const;
  // A lone value is a list of one, and a blank is a list of none.
  [[nodiscard]] std::vector<Value> items() const;
  [[nodiscard]] bool is_mapping() const;

  // Never empty.
  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] bool flag() const;
  // The index of the word that the value spells.
  [[nodiscard]] size_t choice(std::span<const std::string_view> words) const;

  // `convert(text())`, with this value's place added to any Error that it throws.
  auto as(auto convert) const {
    const std::string& given = text();
    try {
      return convert(given);
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  auto list_of(auto convert) const {
    std::vector<decltype(as(convert))> list;
    for (const Value& item : items()) list.push_back(item.as(convert));
    return list;
  }

  [[nodiscard]] int line() const;
  [[noreturn]] void refuse(std::string_view why) const;

 private:
  friend Value parse(std::string_view bytes, std::string_view origin);
  Value(std::shared_ptr<const Node> node, std::string_view origin, std::string key_path, int line);
  [[nodiscard]] Value child(const std::shared_ptr<const Node>& node) const;

  std::shared_ptr<const Node> node_;
  std::string_view origin_;
  std::string key_path_;  // Such as "quota.bytes".
  int line_;
};

// `origin` names the file in messages, and must outlive the values.
Value parse(std::string_view bytes, std::string_view origin);

// A file's bytes, UTF-8 or UTF-16 with a byte order mark, as valid UTF-8 with "\n" line ends and no mark.
// `parse` does this itself; call it to store a file's text or send it as JSON.
std::string decode(std::string_view bytes, std::string_view origin);

}  // namespace wardfs::yaml
