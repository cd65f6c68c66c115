#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "client.h"

namespace wardfs::cli {

enum Status : int { kDone = 0, kFailed = 1, kWrongUsage = 2, kLeftOut = 3 };

// The command line is wrong in a way that its grammar does not show.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Checks a value and gives the form in which it is sent. Throwing is wrong usage.
using Convert = std::function<std::string(const std::string&)>;

struct Parameter {
  enum class Form : uint8_t { argument, optional_argument, rest, option, repeated_option, flag, hidden_flag };
  Form form{};
  std::string name;
  std::string value_name;
  std::string help;
  Convert convert;
};

// A command's grammar, and what it does with the request that the grammar fills in.
struct Command {
  using Form = Parameter::Form;
  using Action = std::function<int(Client&, Request&)>;

  std::string name;  // Two words for a command in a group, such as "policy set".
  std::string summary;
  std::string example;
  std::vector<Parameter> parameters;
  Action action;

  Command& add(Form form, std::string name, std::string value_name, std::string help, Convert convert = {});
  Command& argument(std::string name, std::string help, Convert convert = {});
  Command& optional_argument(std::string name, std::string help, Convert convert = {});
  Command& option(std::string name, std::string value_name, std::string help, Convert convert = {});
  Command& repeated_option(std::string name, std::string value_name, std::string help, Convert convert = {});
  Command& flag(std::string name, std::string help);
  // The options that several commands share. A "policy" file's text is sent in place of its name.
  Command& policy_option();
  Command& owner_option();
  Command& label_option(std::string help);
  Command& json_flag();

  // The usual action: send the request, and print the result as JSON or with `show`.
  void forwards(std::function<void(const Json&)> show = {});
};

class CommandLine {
 public:
  Command& add(std::string name, std::string summary, std::string example);
  // Returns the exit status.
  int run(int count, char** words) const;
  [[nodiscard]] const std::deque<Command>& commands() const { return commands_; }

 private:
  std::deque<Command> commands_;
};

std::string absolute_path(const std::string& text);

void add_session_commands(CommandLine& line);
void add_version_commands(CommandLine& line);
void add_log_commands(CommandLine& line);
void add_policy_commands(CommandLine& line);
void add_store_commands(CommandLine& line);
void add_transfer_commands(CommandLine& line);
void add_run_commands(CommandLine& line);

// Prints what an import brought in and left out, and returns the exit status.
int report_import(const Request& request, const Json& result);

}  // namespace wardfs::cli
