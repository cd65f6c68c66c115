#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/temporary_directory.h"
#include "wardfs/base/file.h"
#include "wardfs/confine/sandbox.h"

namespace wardfs::confine {

using std::filesystem::path;
using testing::HasSubstr;
using testing::Not;

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

enum class User : uint8_t { root, ordinary };
void PrintTo(User user, std::ostream* out);

// A host made of plain directories, and a process that calls `run` there as the parameter's user.
class Confined : public testing::TestWithParam<User> {
 protected:
  static constexpr int kThrew = 125;

  void SetUp() override;

  // Both make missing parents. A text that starts with "#!" is made executable.
  static void put(const path& file, const std::string& text);
  static void link(const path& place, const path& target);
  static std::string text_of(const path& file);
  // Reads until what it has read holds `wanted`, or the input ends, or nothing comes for 20 seconds.
  static std::string read_until(int fd, std::string_view wanted);

  // Streams that are left out are the files `in`, `out` and `err` in `top`.
  pid_t start(const std::vector<std::string>& command, const std::map<int, int>& streams = {});
  Outcome finish(pid_t caller);
  Outcome execute(const std::vector<std::string>& command) { return finish(start(command)); }
  Outcome shell(const std::string& script) { return execute({"sh", "-c", script}); }

  test::TemporaryDirectory directory;
  const path top = std::filesystem::canonical(directory.path());
  const path home = top / "home";
  Sandbox sandbox{.workspace = top / "workspace", .home = top / "session-home"};
  std::map<std::string, std::string> variables = {{"HOME", home}, {"PATH", "/usr/local/bin:/usr/bin:/bin"}};
  // Runs in the calling process, just before `run`.
  std::function<void()> prepare = [] {};
};

}  // namespace wardfs::confine
