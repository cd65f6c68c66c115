#include "glob.h"

#include <algorithm>
#include <array>
#include <utility>

#include <absl/strings/ascii.h>

#include "wardfs/base/error.h"

namespace wardfs::policy {
namespace {

using ByteSet = std::bitset<256>;

// Bounds the work that a name can cause at each of its bytes.
constexpr size_t kLongestFragment = 16;

unsigned char take_byte(std::string_view& pattern) {
  const auto byte = static_cast<unsigned char>(pattern.front());
  pattern.remove_prefix(1);
  return byte;
}

unsigned char take_escapable_byte(std::string_view& pattern) {
  if (pattern == "\\") throw Error(EINVAL, "it ends in a backslash; write \\\\ for a real one");
  if (pattern.starts_with('\\')) pattern.remove_prefix(1);
  return take_byte(pattern);
}

ByteSet named_class(std::string_view name) {
  // Git's idea of a space leaves out \v and \f.
  constexpr auto kIsSpace = [](unsigned char byte) {
    return absl::ascii_isspace(byte) && byte != '\v' && byte != '\f';
  };
  static constexpr auto kClasses = std::to_array<std::pair<std::string_view, bool (*)(unsigned char)>>({
      {"alnum", absl::ascii_isalnum},
      {"alpha", absl::ascii_isalpha},
      {"blank", absl::ascii_isblank},
      {"cntrl", absl::ascii_iscntrl},
      {"digit", absl::ascii_isdigit},
      {"graph", absl::ascii_isgraph},
      {"lower", absl::ascii_islower},
      {"print", absl::ascii_isprint},
      {"punct", absl::ascii_ispunct},
      {"space", kIsSpace},
      {"upper", absl::ascii_isupper},
      {"xdigit", absl::ascii_isxdigit},
  });
  for (const auto& [known, has] : kClasses) {
    if (known != name) continue;
    ByteSet bytes;
    for (unsigned char byte = 0; byte < 128; ++byte) bytes[byte] = has(byte);
    return bytes;
  }
  throw Error(EINVAL, "its character class is unknown; write one like [[:digit:]]");
}

// Takes "[:NAME:]", if that comes next.
std::optional<ByteSet> take_named_class(std::string_view& pattern) {
  if (!pattern.starts_with("[:")) return std::nullopt;
  const size_t end = pattern.find(']');
  if (end == std::string_view::npos || end < 3 || pattern[end - 1] != ':') return std::nullopt;
  const ByteSet bytes = named_class(pattern.substr(2, end - 3));
  pattern.remove_prefix(end + 1);
  return bytes;
}

// Takes "[...]". A "]" straight after the opening is a member.
ByteSet take_brackets(std::string_view& pattern) {
  pattern.remove_prefix(1);
  const bool negated = pattern.starts_with('!') || pattern.starts_with('^');
  if (negated) pattern.remove_prefix(1);
  ByteSet bytes;
  do {
    if (pattern.empty()) throw Error(EINVAL, "a [ is not closed; write \\[ for a real one");
    if (const auto named = take_named_class(pattern)) {
      bytes |= *named;
      continue;
    }
    const unsigned char first = take_escapable_byte(pattern);
    bytes.set(first);
    if (pattern.size() > 1 && pattern[0] == '-' && pattern[1] != ']') {
      pattern.remove_prefix(1);
      for (size_t byte = take_escapable_byte(pattern); byte > first; --byte) bytes.set(byte);
    }
  } while (!pattern.starts_with(']'));
  pattern.remove_prefix(1);
  return negated ? ~bytes : bytes;
}

unsigned char lower_byte(char byte) {
  return static_cast<unsigned char>(absl::ascii_tolower(static_cast<unsigned char>(byte)));
}

// The byte that all members of the set are in lower case, if there is one.
std::optional<char> sole_lower_byte(const ByteSet& bytes) {
  const size_t members = bytes.count();
  if (members == 0 || members > 2) return std::nullopt;
  size_t first = 0;
  while (!bytes[first]) ++first;
  const unsigned char lower = lower_byte(static_cast<char>(first));
  if (members == 2 && (lower == first || !bytes[lower])) return std::nullopt;
  return static_cast<char>(lower);
}

}  // namespace

Glob Glob::take(std::string_view& pattern) {
  const std::string_view whole = pattern;
  Glob glob;
  std::string literal;
  while (!pattern.empty() && pattern.front() != '/') {
    if (pattern.front() == '*') {
      pattern.remove_prefix(1);
      if (glob.steps_.empty() || !glob.steps_.back().is_star) glob.steps_.push_back({.is_star = true});
    } else if (pattern.front() == '?') {
      pattern.remove_prefix(1);
      glob.steps_.push_back({ByteSet().set()});
    } else if (pattern.front() == '[') {
      glob.steps_.push_back({take_brackets(pattern)});
    } else {
      const unsigned char byte = take_escapable_byte(pattern);
      if (byte == '/') throw Error(EINVAL, "a slash takes no backslash");
      glob.steps_.push_back({ByteSet().set(byte)});
      literal.push_back(static_cast<char>(byte));
    }
  }
  glob.source_ = whole.substr(0, whole.size() - pattern.size());
  if (literal.size() == glob.steps_.size()) glob.literal_ = std::move(literal);
  return glob;
}

bool Glob::matches(std::string_view name) const {
  // Only the latest star is ever retried: whatever an earlier one could take, this one can.
  size_t step = 0;
  size_t after_star = 0;
  size_t star_took_until = 0;
  for (size_t at = 0; at < name.size();) {
    if (step < steps_.size() && steps_[step].is_star) {
      after_star = ++step;
      star_took_until = at;
    } else if (step < steps_.size() && steps_[step].bytes[static_cast<unsigned char>(name[at])]) {
      ++step;
      ++at;
    } else if (after_star > 0) {
      step = after_star;
      at = ++star_took_until;
    } else {
      return false;
    }
  }
  return step == steps_.size() || (step + 1 == steps_.size() && steps_[step].is_star);
}

std::vector<std::string> Glob::fragments() const {
  std::vector<std::string> runs(1);
  for (const Step& step : steps_) {
    const std::optional<char> byte = sole_lower_byte(step.bytes);
    if (!byte || runs.back().size() == kLongestFragment) runs.emplace_back();
    if (byte) runs.back().push_back(*byte);
  }
  std::erase(runs, "");
  return runs;
}

GlobSet::Id GlobSet::add(const Glob& glob) {
  const auto next = static_cast<Id>(globs_.size());
  const auto [entry, is_new] = glob.literal() ? literals_.try_emplace(*glob.literal(), next)
                                              : wildcards_.try_emplace(glob.source(), next);
  if (is_new) {
    globs_.push_back(glob);
    if (!glob.literal()) index(next);
  }
  return entry->second;
}

GlobSet::TrieNode GlobSet::node_for(std::string_view fragment) {
  TrieNode node = kRoot;
  for (const char byte : fragment) {
    const auto [entry, is_new] = edges_.try_emplace(edge(node, static_cast<unsigned char>(byte)),
                                                    static_cast<TrieNode>(filed_.size()));
    if (is_new) filed_.emplace_back();
    node = entry->second;
  }
  return node;
}

// Files the glob under its least crowded fragment, and among those the longest, which fewest names contain.
void GlobSet::index(Id id) {
  TrieNode best = kRoot;
  size_t best_length = 0;
  for (const std::string& fragment : globs_[id].fragments()) {
    const TrieNode node = node_for(fragment);
    if (best == kRoot ||
        std::pair(filed_[node].size(), best_length) < std::pair(filed_[best].size(), fragment.size())) {
      best = node;
      best_length = fragment.size();
    }
  }
  filed_[best].push_back(id);
}

GlobSet::Ids GlobSet::matching(std::string_view name) const {
  Ids found;
  if (const auto exact = literals_.find(absl::string_view(name.data(), name.size()));
      exact != literals_.end()) {
    found.push_back(exact->second);
  }
  absl::InlinedVector<TrieNode, 16> reached{kRoot};
  for (size_t start = 0; start < name.size(); ++start) {
    TrieNode node = kRoot;
    for (const char byte : name.substr(start)) {
      const auto next = edges_.find(edge(node, lower_byte(byte)));
      if (next == edges_.end()) break;
      node = next->second;
      if (!filed_[node].empty()) reached.push_back(node);
    }
  }
  std::sort(reached.begin(), reached.end());
  reached.erase(std::unique(reached.begin(), reached.end()), reached.end());
  for (const TrieNode node : reached) {
    for (const Id id : filed_[node]) {
      if (globs_[id].matches(name)) found.push_back(id);
    }
  }
  return found;
}

}  // namespace wardfs::policy
