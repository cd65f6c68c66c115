#include "wardfs/config/config.h"

#include <cstdlib>
#include <fstream>

#include <gmock/gmock.h>

#include "support/refusal.h"
#include "support/temporary_directory.h"
#include "wardfs/config/locations.h"

namespace wardfs::config {
namespace {

using test::refusal_of;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class Configuration : public testing::Test {
  void SetUp() override {
    setenv("HOME", "/home/me", 1);
    for (const char* name :
         {"WARDFS_STORE", "WARDFS_KEY_FILE", "WARDFS_CONFIG", "XDG_STATE_HOME", "XDG_CONFIG_HOME"}) {
      unsetenv(name);
    }
  }
};

TEST_F(Configuration, EveryKeyIsRead) {
  const Config config = parse(R"(metrics: {listen: "[::1]:9469"}
docker: {socket: /run/w.sock}
retention: 2 weeks
run: {share: ["~/.agent:rw", "/opt/a:b", "/srv:RO"], env: EDITOR})",
                              "c");
  EXPECT_EQ(config.metrics_listen.value().host, "::1");
  EXPECT_EQ(config.metrics_listen.value().text(), "[::1]:9469");
  EXPECT_EQ(config.docker_socket, "/run/w.sock");
  EXPECT_EQ(config.retention, std::chrono::days(14));
  EXPECT_THAT(config.run_share, ElementsAre(FieldsAre("/home/me/.agent", true), FieldsAre("/opt/a:b", false),
                                            FieldsAre("/srv", false)));
  EXPECT_THAT(config.run_env, ElementsAre("EDITOR"));
}

TEST_F(Configuration, ABadValueIsRefusedWithItsPlace) {
  for (const auto& row : std::initializer_list<std::pair<const char*, const char*>>{
           {"metrics:\n  listen: 9469", "c:2: metrics.listen: \"9469\" is not HOST:PORT"},
           {"metrics: {listen: ':9469'}", "HOST:PORT"},
           {"metrics: {listen: 'a:65536'}", "HOST:PORT"},
           {"docker: {socket: w.sock}", "absolute"},
           {"retention: 90", "unit is missing"},
           {"retention: 0", "for ever"},
           {"retension: 9d", "did you mean \"retention\""},
           {"run: {share: data}", "absolute"},
           {"run: {env: $EDITOR}", "NAME=VALUE"}}) {
    EXPECT_THAT(refusal_of([&] { parse(row.first, "c"); }), HasSubstr(row.second));
  }
}

TEST_F(Configuration, DefaultLocationsDependOnTheUser) {
  EXPECT_THAT(locate({}, 1000), FieldsAre("/home/me/.local/state/wardfs", "/home/me/.config/wardfs/key",
                                          "/home/me/.config/wardfs/config.yaml", false));
  setenv("XDG_STATE_HOME", "/state/", 1);
  setenv("XDG_CONFIG_HOME", "relative", 1);
  EXPECT_EQ(locate({}, 1000).store, "/state/wardfs");
  EXPECT_EQ(locate({}, 1000).key_file, "/home/me/.config/wardfs/key");
  EXPECT_THAT(locate({}, 0),
              FieldsAre("/var/lib/wardfs", "/etc/wardfs/key", "/etc/wardfs/config.yaml", false));
}

TEST_F(Configuration, AFlagBeatsTheEnvironmentWhichBeatsTheDefault) {
  setenv("WARDFS_STORE", "/env/store", 1);
  setenv("WARDFS_KEY_FILE", "", 1);
  setenv("WARDFS_CONFIG", "~/c.yaml", 1);
  EXPECT_THAT(locate({.store = "./s/"}, 0),
              FieldsAre(std::filesystem::current_path() / "s", "/etc/wardfs/key", "/home/me/c.yaml", true));
  EXPECT_THAT(refusal_of([] { locate({.store = ""}); }), HasSubstr("--store is empty"));
}

TEST_F(Configuration, OnlyADefaultFileMayBeMissing) {
  const test::TemporaryDirectory directory;
  const std::filesystem::path file = directory.path() / "config.yaml";
  EXPECT_EQ(load({.config_file = file}).retention, std::chrono::days(90));
  EXPECT_THAT(refusal_of([&] { load(locate({.config_file = file})); }), HasSubstr("No such file"));
  std::ofstream(file) << "retention: 1d";
  EXPECT_EQ(load({.config_file = file}).retention, std::chrono::days(1));
}

}  // namespace
}  // namespace wardfs::config
