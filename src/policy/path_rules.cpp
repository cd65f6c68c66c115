#include "wardfs/policy/path_rules.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "pattern.h"

// All patterns share one trie of components. A cursor is the set of trie nodes that a directory's path has
// reached, so the cost of a decision follows the patterns that match, not the number of rules.
namespace wardfs::policy {

using RuleIndex = uint32_t;
using NodeId = uint32_t;
constexpr RuleIndex kNoRule = std::numeric_limits<RuleIndex>::max();

// A pattern whose last component leads to some node.
struct Ending {
  RuleIndex rule;
  uint32_t position;
  bool negated;
  bool directories_only;
};

// A node, and what the patterns that go on from it can do.
struct Outlook {
  NodeId node = 0;
  RuleIndex first_rule = kNoRule;
  bool can_restrict = false;
  bool can_free = false;

  friend auto operator<=>(const Outlook&, const Outlook&) = default;
};

struct PatternNode {
  Outlook outlook;
  std::vector<Ending> endings;
  // Where patterns go on after a **. That node is reached along with this one, and stays reached.
  std::optional<NodeId> any_depth;
  bool stays_reached = false;
};

struct PathRules::Cursor::State {
  // The first rule that matches this directory or one above it. Later rules no longer matter.
  RuleIndex inherited = kNoRule;
  bool inherited_restricts = false;
  absl::InlinedVector<Outlook, 4> reached;  // Sorted.

  friend bool operator==(const State&, const State&) = default;
};

struct PathRules::Compiled {
  using State = Cursor::State;
  using Nodes = absl::InlinedVector<NodeId, 8>;

  explicit Compiled(std::span<const Rule> given) : rules(given.begin(), given.end()) {
    add_node();
    for (RuleIndex rule = 0; rule < rules.size(); ++rule) {
      for (uint32_t position = 0; position < rules[rule].paths.size(); ++position)
        add_pattern(rule, position);
    }
    State start;
    reach(start, 0);
    root = std::make_shared<const State>(std::move(start));
  }

  [[nodiscard]] bool restricts(RuleIndex rule) const {
    return rule != kNoRule && rules[rule].access != Access::read_write;
  }

  NodeId add_node() {
    const auto id = static_cast<NodeId>(nodes.size());
    nodes.push_back({.outlook = {.node = id}});
    return id;
  }

  NodeId any_depth_of(NodeId node) {
    if (!nodes[node].any_depth) {
      const NodeId added = add_node();
      nodes[added].stays_reached = true;
      nodes[node].any_depth = added;
    }
    return *nodes[node].any_depth;
  }

  void add_pattern(RuleIndex rule, uint32_t position) {
    const Pattern pattern = Pattern::parse(rules[rule].paths[position]);
    NodeId node = 0;
    for (const Pattern::Component& component : pattern.components) {
      if (component.at_any_depth) node = any_depth_of(node);
      Outlook& outlook = nodes[node].outlook;
      outlook.first_rule = std::min(outlook.first_rule, rule);
      (restricts(rule) != pattern.negated ? outlook.can_restrict : outlook.can_free) = true;
      const auto [entry, is_new] = edges.try_emplace({node, globs.add(component.glob)});
      if (is_new) entry->second = add_node();
      node = entry->second;
    }
    nodes[node].endings.push_back({rule, position, pattern.negated, pattern.directories_only});
  }

  // The nodes that `name` leads to.
  [[nodiscard]] Nodes follow(const State& directory, std::string_view name) const {
    Nodes found;
    if (directory.reached.empty()) return found;
    for (const GlobSet::Id glob : globs.matching(name)) {
      for (const Outlook& from : directory.reached) {
        if (const auto edge = edges.find({from.node, glob}); edge != edges.end())
          found.push_back(edge->second);
      }
    }
    return found;
  }

  // Within a rule the last pattern that matches counts, as in git. Among rules, the first.
  [[nodiscard]] RuleIndex first_match(const State& directory, const Nodes& found, bool is_directory) const {
    absl::InlinedVector<Ending, 8> matched;
    for (const NodeId node : found) {
      for (const Ending& ending : nodes[node].endings) {
        if (ending.rule >= directory.inherited) break;
        if (is_directory || !ending.directories_only) matched.push_back(ending);
      }
    }
    std::sort(matched.begin(), matched.end(), [](const Ending& left, const Ending& right) {
      return std::tie(left.rule, right.position) < std::tie(right.rule, left.position);
    });
    RuleIndex excused = kNoRule;
    for (const Ending& ending : matched) {
      if (ending.negated) excused = ending.rule;
      if (ending.rule != excused) return ending.rule;
    }
    return directory.inherited;
  }

  void reach(State& state, NodeId id) const {
    const PatternNode& node = nodes[id];
    if (node.outlook.first_rule < state.inherited) state.reached.push_back(node.outlook);
    if (node.any_depth) reach(state, *node.any_depth);
  }

  [[nodiscard]] State enter(const State& directory, std::string_view name) const {
    const Nodes found = follow(directory, name);
    const RuleIndex rule = first_match(directory, found, true);
    State state{.inherited = rule, .inherited_restricts = restricts(rule)};
    for (const Outlook& outlook : directory.reached) {
      if (nodes[outlook.node].stays_reached) reach(state, outlook.node);
    }
    for (const NodeId node : found) reach(state, node);
    std::sort(state.reached.begin(), state.reached.end());
    state.reached.erase(std::unique(state.reached.begin(), state.reached.end()), state.reached.end());
    return state;
  }

  [[nodiscard]] const Rule* decide(const State& directory, std::string_view name, bool is_directory) const {
    const RuleIndex rule = first_match(directory, follow(directory, name), is_directory);
    return rule == kNoRule ? nullptr : &rules[rule];
  }

  std::vector<Rule> rules;
  GlobSet globs;
  std::vector<PatternNode> nodes;
  absl::flat_hash_map<std::pair<NodeId, GlobSet::Id>, NodeId> edges;
  std::shared_ptr<const State> root;
};

// It is enough that each restricting rule matches no more here, and each read-write rule no less.
bool PathRules::Cursor::restricts_no_more_than(const Cursor& other) const {
  if (state_ == other.state_) return true;
  const State& here = *state_;
  const State& there = *other.state_;
  if (here.inherited_restricts && here.inherited != there.inherited) return false;
  const auto lacks = [](const State& state, const Outlook& outlook) {
    return !std::binary_search(state.reached.begin(), state.reached.end(), outlook);
  };
  bool restricts_any = here.inherited_restricts;
  for (const Outlook& outlook : here.reached) {
    if (outlook.can_restrict && lacks(there, outlook)) return false;
    restricts_any |= outlook.can_restrict;
  }
  if (!restricts_any) return true;
  if (!there.inherited_restricts && there.inherited < here.inherited) return false;
  return std::none_of(there.reached.begin(), there.reached.end(),
                      [&](const Outlook& outlook) { return outlook.can_free && lacks(here, outlook); });
}

PathRules::PathRules(std::span<const Rule> rules)
    : compiled_(rules.empty() ? nullptr : std::make_shared<const Compiled>(rules)) {}

PathRules::Cursor PathRules::root() const {
  Cursor cursor;
  if (compiled_) cursor.state_ = compiled_->root;
  return cursor;
}

PathRules::Cursor PathRules::enter(const Cursor& directory, std::string_view name) const {
  if (!compiled_) return {};
  Cursor::State state = compiled_->enter(*directory.state_, name);
  if (state == *directory.state_) return directory;
  Cursor cursor;
  cursor.state_ = std::make_shared<const Cursor::State>(std::move(state));
  return cursor;
}

const Rule* PathRules::decide(const Cursor& directory, std::string_view name, bool is_directory) const {
  return compiled_ ? compiled_->decide(*directory.state_, name, is_directory) : nullptr;
}

const Rule* PathRules::decide(std::string_view path, bool is_directory) const {
  std::string_view name = take_name(path);
  if (!compiled_ || name.empty()) return nullptr;
  Cursor::State directory = *compiled_->root;
  for (std::string_view next = take_name(path); !next.empty(); next = take_name(path)) {
    directory = compiled_->enter(directory, std::exchange(name, next));
  }
  return compiled_->decide(directory, name, is_directory);
}

PathPatterns::PathPatterns(std::vector<std::string> patterns)
    : rules_(std::vector<Rule>{{.paths = std::move(patterns)}}) {}

bool PathPatterns::matches(std::string_view path, bool is_directory) const {
  return rules_.decide(path, is_directory) != nullptr;
}

}  // namespace wardfs::policy
