#include "installation.h"

#include <fcntl.h>

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "wardfs/base/file.h"

namespace wardfs::confine {
namespace {

// The first lines of a file, or none if it cannot be read: a program may be execute-only.
std::vector<std::string> first_lines(const Path& file) {
  constexpr size_t kEnough = 8192;
  const Fd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(fd ? kEnough : 0, '\0');
  if (fd) text.resize(read_fully(fd.get(), text));
  return absl::StrSplit(text, '\n');
}

// Splits a line at blanks outside quotes, and drops the quotes.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  for (const char c : line) {
    if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else if (quote == 0 && absl::ascii_isspace(static_cast<unsigned char>(c))) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

// The outermost one, since packages find their dependencies anywhere in it.
std::optional<Path> node_modules_around(const Path& file) {
  Path directory;
  for (const Path& name : file.parent_path()) {
    directory /= name;
    if (name == "node_modules") return directory;
  }
  return std::nullopt;
}

class InstallationFinder {
 public:
  explicit InstallationFinder(std::vector<Path> replaced) : replaced_(std::move(replaced)) {}

  Installation find(const std::string& command) && {
    constexpr size_t kMostPrograms = 32;
    want(command);
    for (const Path& project : replaced_) want_project_python(project);
    for (size_t next = 0; next < std::min(programs_.size(), kMostPrograms); ++next)
      follow(Path(programs_[next]));
    return std::move(found_);
  }

 private:
  // A relative path is one inside the session, which needs nothing from the host.
  void want(const std::string& name) {
    std::optional<Path> program;
    if (name.find('/') == std::string::npos) program = find_program(name);
    if (name.starts_with('/') && is_program(name)) program = name;
    if (program && std::count(programs_.begin(), programs_.end(), *program) == 0)
      programs_.push_back(*program);
  }

  // A project's venv is in the session, but the Python that it links to is not. A project may be a
  // stranger's, so its link brings in nothing else.
  void want_project_python(const Path& project) {
    for (const char* name : {".venv", "venv"}) {
      if (!is_program(project / name / "bin/python")) continue;
      const Route route = trace(project / name / "bin/python");
      if (!route.end.filename().native().starts_with("python")) continue;
      found_.links.insert(found_.links.end(), route.links.begin(), route.links.end());
      want(route.end);
    }
  }

  void follow(const Path& program) {
    const Route route = trace(program);
    for (const Link& link : route.links) {
      if (within_any(link.place, replaced_)) return;
      found_.links.push_back(link);
      add_virtual_environment(link.place);
    }
    if (within_any(route.end, replaced_)) return;
    const bool of_system = within_any(route.end, kSystemDirectories) && !within(route.end, home_);
    if (!of_system) add_surroundings(route.end);
    const std::vector<std::string> lines = first_lines(route.end);
    if (!lines.front().starts_with("#!")) return;
    follow_interpreter(route.end, words_of(std::string_view(lines.front()).substr(2)));
    if (of_system) return;
    for (const std::string& line : lines) follow_exec(route.end, line);
  }

  void follow_interpreter(const Path& script, const std::vector<std::string>& words) {
    if (words.empty()) return;
    auto name = words.begin();
    if (Path(*name).filename() == "env") {
      name = std::find_if(name + 1, words.end(), [](const std::string& word) {
        return !word.starts_with('-') && word.find('=') == std::string::npos;
      });
      if (name == words.end()) return;
    }
    want(*name);
    const bool from_pip_user = script.parent_path() == home_ / ".local/bin" && name->starts_with('/') &&
                               Path(*name).filename().native().starts_with("python") &&
                               !is_virtual_environment(prefix_of(*name));
    if (!from_pip_user) return;
    for (const Path& packages : matching(home_ / ".local/lib/python[0-9]*")) add(packages);
  }

  // The wrappers that pip, pnpm and installers write end in `exec PROGRAM [SCRIPT]`.
  void follow_exec(const Path& script, const std::string& line) {
    if (line.find("exec") == std::string::npos) return;
    const std::string directory = script.parent_path();
    const std::vector<std::string> words =
        words_of(absl::StrReplaceAll(line, {{"$HOME", home_.native()},
                                            {"${HOME}", home_.native()},
                                            {" ~/", " " + home_.native() + "/"},
                                            {"$basedir", directory},
                                            {"$(dirname \"$0\")", directory}}));
    if (words.size() < 2 || words[0] != "exec") return;
    want(words[1]);
    if (words.size() < 3 || !words[2].starts_with('/')) return;
    if (const auto modules = node_modules_around(Path(words[2]).lexically_normal())) {
      add(*modules);
    } else {
      want(words[2]);
    }
  }

  static Path prefix_of(const Path& program) { return program.parent_path().parent_path(); }
  static bool is_virtual_environment(const Path& prefix) { return present(prefix / "pyvenv.cfg"); }

  bool add_virtual_environment(const Path& program) {
    const Path prefix = prefix_of(program);
    if (program.parent_path().filename() != "bin" || !is_virtual_environment(prefix)) return false;
    add_program_directories(prefix);
    add(prefix / "pyvenv.cfg");
    want(prefix / "bin/python");
    for (const std::string& line : first_lines(prefix / "pyvenv.cfg")) {
      constexpr std::string_view kBase = "home = ";
      if (line.starts_with(kBase)) want(Path(line.substr(kBase.size())) / "python3");
    }
    return true;
  }

  // Not all of the prefix: its top and its etc/ are where logins and tokens are kept.
  void add_program_directories(const Path& prefix) {
    if (prefix == home_ || prefix == home_ / ".local") return;
    for (const char* name : {"bin", "lib", "lib64", "libexec", "include", "share"}) add(prefix / name);
  }

  // Whether `directory` is in a place where each program is unpacked into a folder of its own.
  [[nodiscard]] bool is_unpacked(const Path& directory) const {
    const std::array places = {home_ / ".local/share", home_ / ".local/lib", home_ / ".local/opt",
                               home_ / "opt", Path("/opt")};
    if (within(directory, home_) && !within(directory, home_ / ".local") &&
        !within(directory, home_ / "opt")) {
      return directory.parent_path().filename() == "versions";
    }
    return within_any(directory.parent_path(), places);
  }

  void add_surroundings(const Path& program) {
    const Path directory = program.parent_path();
    const Path prefix = directory.parent_path();
    const bool in_bin = directory.filename() == "bin";
    add(program);
    if (add_virtual_environment(program)) return;
    if (const auto modules = node_modules_around(program)) {
      add(*modules);
    } else if (directory.filename() == "shims" && present(prefix / "versions")) {
      add(prefix);  // pyenv and its kin choose the version as they run.
    } else if (program.filename() == "rustup" && prefix == home_ / ".cargo") {
      add(directory);
      add(home_ / ".rustup");
    } else if (const Path& top = in_bin ? prefix : directory; is_unpacked(top)) {
      add(top);
    } else if (in_bin && (present(prefix / "lib") || present(prefix / "libexec"))) {
      add_program_directories(prefix);
    }
  }

  void add(const Path& part) {
    if (!present(part)) return;
    const Route route = trace(part);
    if (within(home_, route.end)) return;
    found_.parts.push_back(route.end);
    found_.links.insert(found_.links.end(), route.links.begin(), route.links.end());
  }

  const Path home_ = trace(home_directory()).end;
  const std::vector<Path> replaced_;
  std::vector<Path> programs_;
  Installation found_;
};

}  // namespace

Installation find_installation(const std::string& command, const std::vector<Path>& replaced) {
  return InstallationFinder(replaced).find(command);
}

}  // namespace wardfs::confine
