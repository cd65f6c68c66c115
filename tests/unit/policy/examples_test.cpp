#include <gmock/gmock.h>

#include "verdict.h"
#include "wardfs/base/file.h"
#include "wardfs/base/yaml.h"

namespace wardfs::policy {
namespace {

Policy example(const std::string& name) {
  return parse(read_file(WARDFS_SOURCE_DIR "/examples/policies/" + name + ".yaml", yaml::kMaxBytes), name);
}

void expect_access(const Policy& policy, Access access, std::initializer_list<const char*> paths) {
  for (const char* path : paths) EXPECT_EQ(name_of(verdict(policy, path)), name_of(access)) << path;
}

TEST(Examples, ACodingAgentBuildsAndCommitsButSeesNoCredentials) {
  const Policy policy = example("coding-agent");
  expect_access(policy, Access::hidden,
                {".env", "api/.env.production", "tls/server.key", ".aws/credentials"});
  expect_access(policy, Access::read_only,
                {".git/hooks/pre-commit", "sub/.git/hooks/x", ".github/workflows/ci.yml"});
  expect_access(policy, Access::read_write,
                {"src/a.c", ".env.example", ".git/config", ".git/hooks/", ".idea/x",
                 ".git/hooks/pre-commit.sample", "node_modules/tls/ca.pem"});
}

TEST(Examples, UvMayLinkToInterpretersAndNothingElse) {
  const Policy policy = example("python-uv");
  EXPECT_TRUE(allows_target(policy, "/usr/bin/python3.11"));
  EXPECT_TRUE(allows_target(policy, "/home/me/.local/share/uv/python/cpython-3.13.1-linux/bin/python3.13"));
  EXPECT_FALSE(allows_target(policy, "/home/me/.ssh/id_rsa"));
  expect_access(policy, Access::read_write, {".venv/lib/certifi/cacert.pem", "uv.lock"});
  expect_access(policy, Access::hidden, {".pypirc", "deploy.pem"});
}

TEST(Examples, AReviewerWritesOnlyItsFindings) {
  const Policy policy = example("read-only-reviewer");
  expect_access(policy, Access::read_write, {"review/", "review/notes.md"});
  expect_access(policy, Access::read_only, {"new", "src/review/a.c", ".git/index", ".env.example"});
  expect_access(policy, Access::hidden, {".env", "review/.env"});
}

TEST(Examples, SensitiveDocumentsAreReadUnderStrictAuditAndNeverChanged) {
  const Policy policy = example("sensitive-documents");
  EXPECT_EQ(policy.audit, AuditLevel::strict);
  expect_access(policy, Access::hidden, {"documents/hr/a.pdf", "documents/2026/Q1 PAYROLL.xlsx"});
  expect_access(policy, Access::read_only, {"documents/", "documents/contract.pdf"});
  expect_access(policy, Access::append_only, {"journal.log"});
  expect_access(policy, Access::read_write, {"output/summary.md"});
  expect_access(policy, Access::deny, {"other.txt"});
}

}  // namespace
}  // namespace wardfs::policy
