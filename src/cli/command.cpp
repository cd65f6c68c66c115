#include "command.h"

#include "output.h"
#include "wardfs/server/arguments.h"

namespace wardfs::cli {

Command& Command::add(Form form, std::string name, std::string value_name, std::string help,
                      Convert convert) {
  parameters.push_back({form, std::move(name), std::move(value_name), std::move(help), std::move(convert)});
  return *this;
}

Command& Command::argument(std::string name, std::string help, Convert convert) {
  return add(Form::argument, std::move(name), {}, std::move(help), std::move(convert));
}

Command& Command::optional_argument(std::string name, std::string help, Convert convert) {
  return add(Form::optional_argument, std::move(name), {}, std::move(help), std::move(convert));
}

Command& Command::option(std::string name, std::string value_name, std::string help, Convert convert) {
  return add(Form::option, std::move(name), std::move(value_name), std::move(help), std::move(convert));
}

Command& Command::repeated_option(std::string name, std::string value_name, std::string help,
                                  Convert convert) {
  return add(Form::repeated_option, std::move(name), std::move(value_name), std::move(help),
             std::move(convert));
}

Command& Command::flag(std::string name, std::string help) {
  return add(Form::flag, std::move(name), {}, std::move(help));
}

Command& Command::policy_option() {
  return option("policy", "FILE", "The policy, which the session keeps until it is given another");
}

Command& Command::owner_option() {
  return option("owner", "UID:GID", "Who owns the session's root; by default, whoever makes the session",
                [](const std::string& text) {
                  const workspace::Owner owner = server::parse_owner(text);
                  return fmt::format("{}:{}", owner.uid, owner.gid);
                });
}

Command& Command::label_option(std::string help) {
  return repeated_option("label", "K=V", std::move(help), [](const std::string& text) {
    constexpr size_t kLongest = 1024;
    if (text.find('=') == std::string::npos || text.front() == '=' || text.size() > kLongest) {
      throw Error(EINVAL, "write a label as KEY=VALUE, in {} bytes at most", kLongest);
    }
    return text;
  });
}

Command& Command::json_flag() { return flag("json", "Print JSON"); }

void Command::forwards(std::function<void(const Json&)> show) {
  action = [show = std::move(show)](Client& client, const Request& request) {
    return report(request, client.call(request), show);
  };
}

Command& CommandLine::add(std::string name, std::string summary, std::string example) {
  return commands_.emplace_back(Command{std::move(name), std::move(summary), std::move(example)});
}

std::string absolute_path(const std::string& text) {
  if (text.empty()) throw Error(EINVAL, "the path is empty");
  std::string path = std::filesystem::absolute(text);
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  return path;
}

}  // namespace wardfs::cli
