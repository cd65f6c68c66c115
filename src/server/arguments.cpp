#include "wardfs/server/arguments.h"

#include <grp.h>
#include <pwd.h>

#include <charconv>

#include "wardfs/base/yaml.h"

namespace wardfs::server {
namespace {

std::optional<uint32_t> whole_number(std::string_view text, int base) {
  uint32_t value = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (failure != std::errc() || end != text.data() + text.size() || value == UINT32_MAX) return std::nullopt;
  return value;
}

template <typename Entry>
std::optional<Entry> look_up(auto find, const std::string& name) {
  std::string buffer(size_t{64} << 10U, '\0');
  Entry entry{};
  Entry* found = nullptr;
  find(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? std::optional(entry) : std::nullopt;
}

}  // namespace

workspace::Owner parse_owner(const std::string& text) {
  const size_t colon = text.find(':');
  const std::string user = text.substr(0, colon);
  std::optional<uint32_t> uid = whole_number(user, 10);
  std::optional<uint32_t> gid = uid;
  if (const auto named = uid ? std::nullopt : look_up<passwd>(getpwnam_r, user)) {
    uid = named->pw_uid;
    gid = named->pw_gid;
  }
  if (colon != std::string::npos) {
    gid = whole_number(text.substr(colon + 1), 10);
    if (const auto named = gid ? std::nullopt : look_up<group>(getgrnam_r, text.substr(colon + 1)))
      gid = named->gr_gid;
  }
  if (!uid || !gid) throw Error(EINVAL, "'{}' is not an owner; write UID:GID, such as 1000:1000", text);
  return {*uid, *gid};
}

uint32_t parse_mode(const std::string& text) {
  const std::optional<uint32_t> mode = whole_number(text, 8);
  if (!mode || *mode > ALLPERMS)
    throw Error(EINVAL, "'{}' is not a mode; write it in octal, such as 750", text);
  return *mode;
}

std::string read_policy_file(const std::filesystem::path& file) {
  std::string text = yaml::decode(read_file(file, yaml::kMaxBytes), file.native());
  // A file that was cut short must not quietly drop every rule.
  if (text.empty())
    throw Error(EINVAL, "{} is empty; for the default policy, write {{}} in it", file.native());
  std::ignore = policy::parse(text, file.native());
  return text;
}

}  // namespace wardfs::server
