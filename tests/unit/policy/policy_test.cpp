#include "wardfs/policy/policy.h"

#include <gmock/gmock.h>

#include "support/refusal.h"

namespace wardfs::policy {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Policy, EveryKeyIsRead) {
  const Policy policy = parse(R"(quota: {bytes: 1 GB, inodes: 5k, file_bytes: 2MiB, audit_bytes: 3m}
symlinks: {allow_targets: /usr/bin/env}
rules:
  - {name: keys, paths: [".env", "*.pem"], access: hidden}
  - {paths: log, access: Append_Only}
enforce: false
audit: strict)",
                              "p");
  EXPECT_EQ(policy.quota.bytes, 1'000'000'000);
  EXPECT_EQ(policy.quota.inodes, 5000);
  EXPECT_EQ(policy.quota.file_bytes, 2U << 20U);
  EXPECT_EQ(policy.quota.audit_bytes, 3U << 20U);
  EXPECT_THAT(policy.allow_targets, ElementsAre("/usr/bin/env"));
  EXPECT_THAT(policy.rules,
              ElementsAre(testing::FieldsAre("keys", ElementsAre(".env", "*.pem"), Access::hidden, 4),
                          testing::FieldsAre("rule-2", ElementsAre("log"), Access::append_only, 5)));
  EXPECT_FALSE(policy.enforce);
  EXPECT_EQ(policy.audit, AuditLevel::strict);
}

TEST(Policy, AnEmptyFileGivesTheDefaults) {
  const Policy policy = parse("", "p");
  EXPECT_EQ(policy.quota.bytes, 10ULL << 30U);
  EXPECT_TRUE(policy.enforce);
  EXPECT_FALSE(allows_target(policy, "/usr/bin/env"));
}

TEST(Policy, ABadValueIsRefusedWithItsPlace) {
  for (const auto& row : std::initializer_list<std::pair<const char*, const char*>>{
           {"quota:\n  bytes: 1,5 GB", "p:2: quota.bytes: \"1,5 GB\" is not a size"},
           {"quota: {inodes: 0}", "0 would allow nothing"},
           {"rules:\n- {paths: a}", "p:2: rules: this rule has no access"},
           {"rules:\n- {access: deny}", "no paths"},
           {"rules:\n- {paths: a, access: hide}", "did you mean \"hidden\""},
           {"rules:\n- {paths: '!a', access: deny}", "cannot come first"},
           {"rules:\n- {name: quota-bytes}", "built-in"},
           {"rules:\n- {name: \"a\\nb\"}", "printable"},
           {"symlinks: {allow_targets: [python3]}", "is relative"},
           {"symlinks: {allow_targets: [/opt/]}", "\"/opt/**\""}}) {
    EXPECT_THAT(test::refusal_of([&] { parse(row.first, "p"); }), HasSubstr(row.second));
  }
}

TEST(Policy, APatternThatWouldProtectNothingIsRefused) {
  for (const char* pattern : {"./a", "a/../b", "a//b", "/", "#a", "a[", "a\\", "[[:nope:]]", "~/.ssh",
                              "*.{pem,key}", "a, b", "secrets\\key", " a"}) {
    const std::string yaml = fmt::format("rules:\n- access: deny\n  paths: ['{}']", pattern);
    EXPECT_THAT(test::refusal_of([&] { parse(yaml, "p"); }), HasSubstr("p:3: rules.paths: ")) << pattern;
  }
}

TEST(Policy, AllowedTargetsMatchTheWholeTarget) {
  const Policy policy =
      parse("symlinks: {allow_targets: ['/usr/bin/python3*', '/opt/**/bin/*', '/nix/**']}", "p");
  for (const char* target :
       {"/usr/bin/python3", "/usr/bin/python3.11", "/opt/bin/x", "/opt/a/b/bin/x", "/nix/a/b"}) {
    EXPECT_TRUE(allows_target(policy, target)) << target;
  }
  for (const char* target :
       {"/usr/bin/python3/x", "/x/usr/bin/python3", "/usr/bin", "/opt/bin/x/y", "/nix", "/", "nix/a"}) {
    EXPECT_FALSE(allows_target(policy, target)) << target;
  }
}

}  // namespace
}  // namespace wardfs::policy
