#include "wardfs/transfer/changes.h"

#include <array>

#include <absl/container/flat_hash_map.h>

#include "paths.h"
#include "wardfs/tree/walk.h"

namespace wardfs::transfer {
namespace {

using Kind = Change::Kind;

// A directory with something in it is implied by that.
std::optional<tree::File> unless_implied(const std::optional<tree::File>& file) {
  return file && file->inode.entries > 0 ? std::nullopt : file;
}

void add_changes(std::vector<Change>& changes, const tree::Difference& at) {
  if (at.same_contents) {
    changes.push_back({Kind::mode, at.path, {}, at.before, at.after, true});
  } else if (at.before && at.after && !at.before->inode.is_directory() && !at.after->inode.is_directory()) {
    changes.push_back({Kind::changed, at.path, {}, at.before, at.after});
  } else {
    if (const auto before = unless_implied(at.before))
      changes.push_back({Kind::deleted, at.path, {}, before});
    if (const auto after = unless_implied(at.after)) changes.push_back({Kind::added, at.path, {}, {}, after});
  }
}

std::string contents_key(const tree::Tree& tree, const tree::File& file) {
  return encode(file.inode.mode & S_IFMT, file.inode.size, file.inode.link, tree::chunk_list(tree, file.id));
}

// Joins each deleted file to an added one that has the same key, unless that is empty.
void pair_up(std::vector<Change>& changes, const tree::Tree& before, const tree::Tree& after,
             const std::function<std::string(const tree::Tree&, const tree::File&)>& key_of) {
  absl::flat_hash_map<std::string, std::vector<Change*>> deleted;
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (change->kind == Kind::deleted) deleted[key_of(before, *change->before)].push_back(&*change);
  }
  deleted.erase("");
  if (deleted.empty()) return;
  for (Change& change : changes) {
    const auto found =
        change.kind == Kind::added ? deleted.find(key_of(after, *change.after)) : deleted.end();
    if (found == deleted.end() || found->second.empty()) continue;
    Change& old = *found->second.back();
    found->second.pop_back();
    change.kind = Kind::renamed;
    change.from = std::exchange(old.path, {});
    change.before = old.before;
    change.same_contents = contents_key(before, *change.before) == contents_key(after, *change.after);
  }
  std::erase_if(changes, [](const Change& change) { return change.path.empty(); });
}

}  // namespace

std::string_view name_of(Kind kind) {
  constexpr std::array<std::string_view, 5> kNames{"added", "changed", "deleted", "renamed", "mode"};
  return kNames.at(static_cast<size_t>(kind));
}

std::vector<Change> changes_between(const tree::Tree& before, const tree::Tree& after, Kinship kinship,
                                    const Selection& selection) {
  std::vector<Change> changes;
  tree::diff(before, after, [&](const tree::Difference& at) {
    if (is_in_git(at.path)) return false;
    if (at.path != "/" && at.matters()) add_changes(changes, at);
    return true;
  });
  std::erase_if(changes, [&](const Change& change) {
    return !selection.has(change.path, (change.after ? change.after : change.before)->inode.is_directory());
  });
  if (kinship == Kinship::same_session) {
    pair_up(changes, before, after, [](const tree::Tree& /*tree*/, const tree::File& file) {
      return file.inode.is_file() ? encode(file.id) : "";
    });
  }
  pair_up(changes, before, after, [](const tree::Tree& tree, const tree::File& file) {
    return file.inode.size > 0 ? contents_key(tree, file) : "";
  });
  return changes;
}

}  // namespace wardfs::transfer
