#include "etc.h"

#include <fcntl.h>
#include <unistd.h>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "environment.h"
#include "wardfs/base/error.h"
#include "wardfs/base/process.h"

namespace wardfs::confine {
namespace {

constexpr const char* kHarmless =
    "/etc/"
    "{alternatives,ld.so.cache,localtime,timezone,locale.alias,os-release,debian_version,services,protocols,"
    "mime.types,inputrc,fonts,java-*,ssl/{certs,cert.pem,openssl.cnf},ca-certificates/extracted,"
    "pki/{ca-trust,tls/cert.pem,tls/certs/ca-bundle.crt},crypto-policies,maven/{m2.conf,logging}}";
constexpr const char* kNameResolution = "/etc/{hosts,resolv.conf,gai.conf}";
constexpr const char* kBesidePrograms = "{/usr/local/{etc,ssl/private},/etc/java-*/management/*.password}";
constexpr const char* kOftenWithTokens =
    "/etc/{environment,environment.d,npmrc,pip.conf,gitconfig,wgetrc,maven/settings.xml,apt/"
    "auth.conf*,docker,"
    "wardfs}";

// Asks git, which knows about includes and about the identity of the repository at `directory`.
std::string git_identity(const Path& directory) {
  const auto git = find_program("git");
  if (!git) return "";
  const Fd nothing = Fd::open("/dev/null", O_RDWR);
  const Fd output = file_of("");
  Child({*git, "-C", directory, "config", "--null", "--get-regexp", "^user\\.(name|email)$"}, environ,
        {nothing.get(), output.get(), nothing.get()})
      .wait();
  std::string config;
  const std::vector<std::string> settings = absl::StrSplit(contents_of(output), '\0', absl::SkipEmpty());
  for (const std::string& setting : settings) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(setting, absl::MaxSplits('\n', 1));
    config += fmt::format("[user]\n\t{} = \"{}\"\n", pair.first.substr(pair.first.find('.') + 1),
                          absl::StrReplaceAll(pair.second, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}));
  }
  return config;
}

bool is_private(const Path& path) {
  std::error_code gone;
  const auto permissions = std::filesystem::symlink_status(path, gone).permissions();
  return (permissions & std::filesystem::perms::others_read) == std::filesystem::perms::none;
}

void collect_private(const Path& path, std::vector<Path>& found) {
  std::error_code no_directory;
  if (is_private(path)) {
    found.push_back(path);
  } else if (!std::filesystem::is_symlink(path, no_directory)) {
    for (const auto& entry : std::filesystem::directory_iterator(path, no_directory)) {
      collect_private(entry.path(), found);
    }
  }
}

}  // namespace

std::vector<Path> harmless_configuration(Network network) {
  std::vector<Path> paths =
      matching(network == Network::host ? fmt::format("{{{},{}}}", kHarmless, kNameResolution) : kHarmless);
  std::erase_if(paths, [](const Path& path) { return !present(path) || is_private(trace(path).end); });
  return paths;
}

std::map<Path, std::string> generated_configuration(const Sandbox& sandbox) {
  const std::string user = user_name();
  const bool has_source = !sandbox.aliases.empty() && present(sandbox.aliases.front());
  std::map<Path, std::string> files = {
      {"/etc/passwd", fmt::format("{}:x:{}:{}::{}:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/false\n",
                                  user, getuid(), getgid(), home_directory().native())},
      {"/etc/group", fmt::format("{}:x:{}:\nnogroup:x:65534:\n", user, getgid())},
      {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
      {"/etc/gitconfig", git_identity(has_source ? sandbox.aliases.front() : "/")}};
  if (sandbox.network != Network::host) files["/etc/hosts"] = "127.0.0.1 localhost wardfs\n::1 localhost\n";
  return files;
}

std::vector<Path> system_credentials() {
  std::vector<Path> paths = matching(kBesidePrograms);
  std::erase_if(paths, [](const Path& path) { return trace(path).end != path; });
  return paths;
}

std::vector<Path> credentials_under(const Path& share) {
  std::vector<Path> found;
  if (!within(share, "/etc")) return found;
  for (Path above = share.parent_path(); above != "/"; above = above.parent_path()) {
    if (is_private(above)) return {above};
  }
  collect_private(share, found);
  for (const Path& path : matching(kOftenWithTokens)) {
    if (path != share && within(path, share)) found.push_back(path);
  }
  return found;
}

}  // namespace wardfs::confine
