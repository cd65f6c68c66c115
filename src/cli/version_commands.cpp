#include "command.h"
#include "output.h"
#include "wardfs/base/units.h"

namespace wardfs::cli {
namespace {

void show_snapshots(const Json& result) {
  if (result.is_object())
    return print_line(result["name"].get<std::string>() + "@" + result["tag"].get<std::string>());
  std::vector<std::vector<std::string>> rows{{"TAG", "TIME", "SIZE", "FILES", "KIND"}};
  for (const Json& tag : result) {
    rows.push_back({tag["tag"], brief_time(tag["time"]), format_size(tag["bytes"]), tag["inodes"].dump(),
                    tag["automatic"].get<bool>() ? "automatic" : "manual"});
  }
  if (!result.empty()) print_table(rows);
}

void show_undo(const Json& result) {
  if (!result.contains("undo")) return;
  say(fmt::format("restored; to undo that: wardfs restore {}@{}", result["name"].get<std::string>(),
                  result["undo"].get<std::string>()));
}

}  // namespace

void add_version_commands(CommandLine& line) {
  line.add("snapshot", "Take, list or delete a session's snapshots",
           "wardfs snapshot agent-1 before-refactor")
      .argument("name", "The session")
      .optional_argument("tag", "The snapshot's name; by default the time")
      .flag("list", "List the snapshots")
      .flag("delete", "Delete this snapshot")
      .json_flag()
      .forwards(show_snapshots);
  line.add("fork", "Make a session out of another, or out of a snapshot",
           "wardfs fork agent-1@before-refactor agent-2")
      .argument("name", "NAME or NAME@TAG")
      .argument("new", "The new session")
      .forwards();
  line.add("restore", "Put a session back as it was at a snapshot, mounted or not",
           "wardfs restore agent-1@before-refactor")
      .argument("name", "NAME@TAG")
      .json_flag()
      .forwards(show_undo);
}

}  // namespace wardfs::cli
