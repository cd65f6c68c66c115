#include "member.h"

#include "paths.h"

namespace wardfs::transfer {
namespace {

bool same_bytes(const Member& member, const tree::Tree& tree, const tree::File& file) try {
  if (member.size != file.inode.size) return false;
  const Reader read = member.open();
  std::string theirs;
  bool same = true;
  read_blocks(tree, file, [&](std::string_view ours) {
    theirs.resize(ours.size());
    return same = read(theirs) == ours.size() && theirs == ours;
  });
  return same;
} catch (const Unreadable&) {
  return false;
}

// The tree keeps an absolute target, or one with ".." after a name, in another form than it was typed in.
bool same_target(const Member& member, const std::filesystem::path& root, const tree::Inode& symlink) {
  const std::string stored = target_of(symlink, member.path);
  if (member.target == stored) return true;
  const bool is_rewritten =
      member.target.starts_with('/') ||
      member.target.find("/..", member.target.find_first_not_of("./")) != std::string::npos;
  const std::filesystem::path directory = root.native() + parent_of(member.path);
  return is_rewritten &&
         (directory / member.target / "").lexically_normal() == (directory / stored / "").lexically_normal();
}

}  // namespace

Member member_of(std::string path, std::string bytes) {
  Member member{.path = std::move(path), .mode = S_IFREG | 0644, .size = bytes.size(), .mtime = Time::now()};
  member.open = [bytes = std::move(bytes)]() -> Reader {
    return [bytes, done = size_t{0}](std::span<char> out) mutable {
      const size_t size = bytes.copy(out.data(), out.size(), done);
      done += size;
      return size;
    };
  };
  return member;
}

void read_blocks(const tree::Tree& tree, const tree::File& file,
                 absl::FunctionRef<bool(std::string_view)> visit) {
  std::string block;
  for (uint64_t offset = 0; offset < file.inode.size; offset += kBlockSize) {
    const tree::Extents extents = tree.extents(file, offset, kBlockSize);
    block.resize(extents.size());
    extents.fetch(block);
    if (!visit(block)) return;
  }
}

std::string head_of(const tree::Tree& tree, std::string_view path, size_t limit) {
  const std::optional<tree::File> file = tree.file_at(path);
  if (!file) return {};
  const tree::Extents extents = tree.extents(*file, 0, limit);
  std::string bytes(extents.size(), '\0');
  extents.fetch(bytes);
  return bytes;
}

std::string head_of(const Member& member, size_t limit) {
  if (!member.is_file()) return {};
  std::string bytes(std::min<uint64_t>(member.size, limit), '\0');
  bytes.resize(member.open()(bytes));
  return bytes;
}

bool matches(const Member& member, const std::filesystem::path& root, const tree::Tree& tree,
             const tree::File& file) {
  if (((member.mode ^ file.inode.mode) & S_IFMT) != 0) return false;
  if (member.is_symlink()) return same_target(member, root, file.inode);
  if (((member.mode ^ file.inode.mode) & kCarriedBits) != 0) return false;
  return !member.is_file() || same_bytes(member, tree, file);
}

}  // namespace wardfs::transfer
