#include <rapidcheck.h>
#include <sys/stat.h>

#include <gmock/gmock.h>

#include "fixture.h"

namespace wardfs::transfer {
namespace {

namespace fs = std::filesystem;
using workspace::Arrival;

// Few names, so that edits meet.
struct Edit {
  enum class Kind : uint8_t { file, directory, link, remove, move, count } kind{};
  std::string path;
  std::string other;
  int variant = 0;

  [[nodiscard]] uint32_t mode() const { return variant % 2 == 0 ? 0755 : 0700; }
  [[nodiscard]] std::string bytes() const {
    return std::string(variant == 5 ? 1'300'000 : variant, 'a') + other;
  }
};
using Edits = std::vector<Edit>;

std::string any_path(const std::string& top) {
  std::string path = top;
  for (int depth = *rc::gen::inRange(1, 4); depth > 0; --depth) path += *rc::gen::element("/a", "/b", "/a b");
  return path;
}

Edits any_edits(const std::string& top = "") {
  return *rc::gen::container<Edits>(
      static_cast<size_t>(*rc::gen::resize(100, rc::gen::inRange(0, 25))),
      rc::gen::resize(100, rc::gen::exec([top] {
                        return Edit{Edit::Kind(*rc::gen::inRange(0, int(Edit::Kind::count))), any_path(top),
                                    any_path(top), *rc::gen::inRange(0, 6)};
                      })));
}

bool is_real_directory(const Path& root, const Path& path) {
  Path here = root;
  for (const Path& name : path.relative_path()) {
    if (!fs::is_directory(fs::symlink_status(here /= name))) return false;
  }
  return true;
}

// Returns whether the edit could be made.
bool edit_host(const Path& root, const Edit& edit) {
  const Path path = root.native() + edit.path;
  if (!is_real_directory(root, Path(edit.path).parent_path())) return false;
  if (edit.kind == Edit::Kind::move) {
    return is_real_directory(root, Path(edit.other).parent_path()) &&
           rename(path.c_str(), (root.native() + edit.other).c_str()) == 0;
  }
  if (edit.kind != Edit::Kind::directory || !is_real_directory(root, edit.path)) {
    if (remove(path.c_str()) != 0 && (errno != ENOENT || edit.kind == Edit::Kind::remove)) return false;
  }
  if (edit.kind == Edit::Kind::link) fs::create_symlink(edit.other.substr(1), path);
  if (edit.kind == Edit::Kind::directory) fs::create_directory(path);
  if (edit.kind == Edit::Kind::file) std::ofstream(path) << edit.bytes();
  if (edit.kind == Edit::Kind::file || edit.kind == Edit::Kind::directory) chmod(path.c_str(), edit.mode());
  return true;
}

void edit_session(const Job& job, const Edit& edit) {
  const workspace::Call call{&job.caller, {}, audit::Op::import};
  const auto directory_of = [&](const Path& path) {
    tree::InodeId id = tree::InodeId::root;
    for (const Path& name : path.parent_path().relative_path())
      id = job.workspace.lookup(call, {id, name.native()})->id;
    return id;
  };
  const std::string name = Path(edit.path).filename();
  const workspace::At at{directory_of(edit.path), name};
  const auto put = [&](std::string_view body, uint32_t mode) {
    return bool(job.workspace.put(call, at, Arrival{body, mode}));
  };
  switch (edit.kind) {
    case Edit::Kind::file:
      return RC_ASSERT(put(edit.bytes(), S_IFREG | edit.mode()));
    case Edit::Kind::directory:
      return RC_ASSERT(put("", S_IFDIR | edit.mode()));
    case Edit::Kind::link:
      return RC_ASSERT(put(edit.other.substr(1), S_IFLNK | 0777));
    case Edit::Kind::remove:
      return RC_ASSERT(job.workspace.unlink(call, at) || job.workspace.rmdir(call, at));
    default:
      const std::string other = Path(edit.other).filename();
      RC_ASSERT(bool(
          job.workspace.rename(call, at, {directory_of(edit.other), other}, workspace::RenameMode::replace)));
  }
}

// A host directory, a session made from it, and a model in which every edit is made directly.
struct World {
  World(Depot& depot, const Edits& first) : session(depot.create()), job(depot.job(*session)) {
    for (const Path& root : {host.path(), model.path()}) {
      fs::create_directories(root / "a/b");
      fs::create_directories(root / "b/a");
    }
    on_host(first);
    RC_ASSERT(refresh(job, host.path()).left_out.empty());
  }
  void on_host(const Edits& edits) const {
    for (const Edit& edit : edits) RC_ASSERT(edit_host(host.path(), edit) == edit_host(model.path(), edit));
  }
  void in_session(const Edits& edits) const {
    for (const Edit& edit : edits) {
      if (edit_host(model.path(), edit)) edit_session(job, edit);
    }
  }
  void apply_cleanly(const Selection& selection = {}) const {
    const Outcome outcome = apply(job, {.selection = selection});
    RC_ASSERT(outcome.conflicts.empty() && outcome.left_out.empty());
  }
  [[nodiscard]] std::vector<Change> changes() const {
    const workspace::View baseline = session->view([](const auto& settings) { return settings.baseline; });
    return changes_between(baseline.tree(), session->view().tree(), Kinship::same_session);
  }
  [[nodiscard]] Description exported() const {
    const test::TemporaryDirectory out;
    export_directory(job, session->view().tree(), {out.path()});
    return describe(out.path());
  }

  test::TemporaryDirectory host;
  test::TemporaryDirectory model;
  std::shared_ptr<workspace::Workspace> session;
  Job job;
};

void holds_for_all(const std::function<void(Depot&)>& property) {
  Depot depot;
  EXPECT_TRUE(rc::check([&] { property(depot); }));
  EXPECT_THAT(depot.check(), testing::IsEmpty());
}

TEST(RoundTrip, ImportEditAndApplyInPartsEqualsEditingTheHost) {
  holds_for_all([](Depot& depot) {
    const World world(depot, any_edits());
    world.in_session(any_edits());
    try {
      world.apply_cleanly(Selection({any_path("")}));
    } catch (const Error& error) {
      RC_ASSERT(error.code() == ENOENT);
    }
    world.in_session(any_edits());
    world.apply_cleanly();
    RC_ASSERT(describe(world.host.path()) == describe(world.model.path()));
    RC_ASSERT(world.changes().empty());
  });
}

TEST(RoundTrip, ASecondImportBringsTheHostsEditsAndKeepsTheSessions) {
  holds_for_all([](Depot& depot) {
    Edits first = any_edits("/a");
    for (const Edit& edit : any_edits("/b")) first.push_back(edit);
    const World world(depot, first);
    world.in_session(any_edits("/a"));
    const size_t own = world.changes().size();
    world.on_host(any_edits("/b"));
    RC_ASSERT(refresh(world.job, world.host.path()).left_out.empty());
    RC_ASSERT(world.exported() == describe(world.model.path()));
    RC_ASSERT(world.changes().empty() == (own == 0));
    world.apply_cleanly();
    RC_ASSERT(describe(world.host.path()) == describe(world.model.path()));
  });
}

TEST(RoundTrip, EditsOnBothSidesNeverLoseTheHostsWithoutForce) {
  holds_for_all([](Depot& depot) {
    const World world(depot, any_edits());
    const Description original = describe(world.host.path());
    world.in_session(any_edits());
    for (const Edit& edit : any_edits()) edit_host(world.host.path(), edit);
    const Description edited = describe(world.host.path());
    const bool conflicts = !apply(world.job, {}).conflicts.empty();
    Description after = describe(world.host.path());
    if (conflicts) RC_ASSERT(after == edited);
    for (const auto& [path, facts] : edited) {
      const bool is_hosts = !original.contains(path) || original.at(path) != facts;
      if (is_hosts && !facts.starts_with("directory")) RC_ASSERT(after[path] == facts);
    }
  });
}

}  // namespace
}  // namespace wardfs::transfer
