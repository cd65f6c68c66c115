#include "wardfs/base/yaml.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "wardfs/base/text.h"
#include "yaml_tree.h"

namespace wardfs::yaml {
namespace {

constexpr size_t kLongestWord = 60;

// The same for "read-only", "Read_Only" and "readonly".
std::string fold_word(std::string_view word) {
  std::string folded(word);
  std::erase_if(folded, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  absl::AsciiStrToLower(&folded);
  return folded;
}

std::optional<size_t> find_word(std::string_view given, std::span<const std::string_view> words) {
  const std::string folded = fold_word(given);
  for (size_t index = 0; index < words.size(); ++index) {
    if (fold_word(words[index]) == folded) return index;
  }
  return std::nullopt;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

std::string describe_unknown(std::string_view what, std::string_view given,
                             std::span<const std::string_view> words) {
  given = given.substr(0, kLongestWord);
  const std::string folded = fold_word(given);
  std::string guess;
  size_t best = kLongestWord;
  for (const std::string_view word : words) {
    const std::string known = fold_word(word);
    const size_t distance = edit_distance(folded, known);
    const bool overlaps = folded.size() > 2 && (known.find(folded) != std::string::npos ||
                                                folded.find(known) != std::string::npos);
    if (distance < best && (overlaps || distance <= std::max<size_t>(2, known.size() / 2))) {
      best = distance;
      guess = fmt::format("did you mean \"{}\"? ", word);
    }
  }
  return fmt::format("unknown {} \"{}\"; {}{}xpected one of: {}", what, printable(given), guess,
                     guess.empty() ? 'e' : 'E', fmt::join(words, ", "));
}

}  // namespace

Value::Value(std::shared_ptr<const Node> node, std::string_view origin, std::string key_path, int line)
    : node_(std::move(node)), origin_(origin), key_path_(std::move(key_path)), line_(line) {}

Value parse(std::string_view bytes, std::string_view origin) {
  const auto root = build_tree(decode(bytes, origin), origin);
  return {root, origin, "", root->line};
}

Value Value::child(const std::shared_ptr<const Node>& node) const {
  // yaml-cpp places a blank at whatever follows it.
  return {node, origin_, key_path_, node->kind == Node::Kind::blank ? line_ : node->line};
}

int Value::line() const { return line_; }

void Value::refuse(std::string_view why) const {
  refuse_at(origin_, line_, key_path_.empty() ? std::string(why) : fmt::format("{}: {}", key_path_, why));
}

bool Value::is_mapping() const { return node_->kind == Node::Kind::mapping; }

void Value::read(std::initializer_list<Key> keys) const {
  if (node_->kind == Node::Kind::blank) return;
  std::vector<std::string_view> names;
  for (const Key& key : keys) names.push_back(key.name);
  if (!is_mapping()) {
    refuse(fmt::format("expected \"KEY: VALUE\", with a space after the colon, for any of: {}",
                       fmt::join(names, ", ")));
  }
  std::vector<int> seen_on(keys.size());
  for (size_t at = 0; at + 1 < node_->children.size(); at += 2) {
    Value name = child(node_->children[at]);
    const auto index = find_word(name.text(), names);
    if (!index) name.refuse(describe_unknown("key", name.text(), names));
    if (const int first = std::exchange(seen_on[*index], name.line()); first != 0) {
      name.refuse(
          fmt::format("duplicate key \"{}\", first on line {}; merge the two, or start a new item "
                      "with \"- \"",
                      names[*index], first));
    }
    name.key_path_ += fmt::format("{}{}", key_path_.empty() ? "" : ".", names[*index]);
    std::data(keys)[*index].read(name.child(node_->children[at + 1]));
  }
}

std::vector<Value> Value::items() const {
  if (node_->kind == Node::Kind::blank) return {};
  if (!node_->quoted && node_->text.starts_with('-')) refuse("put a space after the dash of a list item");
  if (node_->kind != Node::Kind::list) return {*this};
  std::vector<Value> list;
  list.reserve(node_->children.size());
  for (const auto& item : node_->children) list.push_back(child(item));
  return list;
}

const std::string& Value::text() const {
  if (!node_->children.empty()) {
    refuse(is_mapping() ? "expected one value, not keys; quote a value that holds { or \": \""
                        : "expected one value, not a list; quote a value that starts with [");
  }
  if (node_->text.empty()) refuse("a value is missing; quote one that is ~ or null, or starts with # or &");
  return node_->text;
}

bool Value::flag() const {
  static constexpr std::array<std::string_view, 8> kWords{"false", "true", "no", "yes",
                                                          "off",   "on",   "0",  "1"};
  const auto index = find_word(text(), kWords);
  if (!index || text().starts_with('-'))
    refuse(describe_unknown("value", text(), std::span(kWords).first(2)));
  return *index % 2 == 1;
}

size_t Value::choice(std::span<const std::string_view> words) const {
  const auto index = find_word(text(), words);
  if (!index) refuse(describe_unknown("value", text(), words));
  return *index;
}

}  // namespace wardfs::yaml
