#include "wardfs/server/options.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include "wardfs/server/arguments.h"

namespace wardfs::server {
namespace {

bool is_among(const std::string& name, std::initializer_list<const char*> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

bool is_switched_on(const std::string& name, const std::string& value) {
  bool on = true;
  if (!value.empty() && !absl::SimpleAtob(value, &on))
    throw Error(EINVAL, "the option {} is true or false, not '{}'", name, value);
  return on;
}

}  // namespace

std::string option_name(std::string_view typed) {
  std::string name = absl::AsciiStrToLower(std::string(typed));
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

void take_option(Request& request, const std::string& name, const std::string& value,
                 std::initializer_list<const char*> others) {
  const std::initializer_list<const char*> common{"policy", "owner", "root-mode", "dry-run", "read-only"};
  if (!is_among(name, common) && !is_among(name, others)) {
    throw Error(EINVAL, "there is no option '{}'; wardfs takes {}, {}", name, absl::StrJoin(common, ", "),
                absl::StrJoin(others, ", "));
  }
  if (is_among(name, {"dry-run", "read-only", "seal"})) {
    request.arguments[name].assign(is_switched_on(name, value) ? 1 : 0, "true");
    return;
  }
  if (value.empty()) throw Error(EINVAL, "the option {0} has no value; write {0}=VALUE", name);
  if (is_among(name, {"policy", "from", "store", "key-file", "config"}) && !value.starts_with('/'))
    throw Error(EINVAL, "the option {} needs an absolute path, not '{}'", name, value);
  if (name == "owner") std::ignore = parse_owner(value);
  if (name == "root-mode") std::ignore = parse_mode(value);
  if (name == "policy") request.set("policy-file", value);
  request.set(name, name == "policy" ? read_policy_file(value) : value);
}

}  // namespace wardfs::server
