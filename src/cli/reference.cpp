#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "deploy_commands.h"
#include "output.h"

// The manual page and the shell's completion, both from the table of commands.
namespace wardfs::cli {
namespace {

constexpr std::string_view kManualStart = R"(.SH NAME
wardfs \- a policed, logged and encrypted /workspace for each AI\-agent session
.SH SYNOPSIS
.B wardfs
.I COMMAND
.RI [ ARGUMENT ...]
.SH DESCRIPTION
A session is one named workspace: a tree of files, a policy and an audit log.
NAME@TAG is a snapshot of it.
Sessions live encrypted in a store, and one server mounts them all.
Any command starts the server if none runs.
.SH OPTIONS
Every command takes these.
The defaults are root's; other users' are under $XDG_STATE_HOME/wardfs and $XDG_CONFIG_HOME/wardfs.
.TP
.BI \-\-store " DIR"
The store; or $WARDFS_STORE, or /var/lib/wardfs.
.TP
.BI \-\-key\-file " FILE"
The key file, which is made with the store; or $WARDFS_KEY_FILE, or /etc/wardfs/key.
.TP
.BI \-\-config " FILE"
The configuration; or $WARDFS_CONFIG, or /etc/wardfs/config.yaml.
.SH COMMANDS
)";

constexpr std::string_view kManualEnd = R"(.SH EXIT STATUS
0 if done, 1 if it failed or was refused, 2 for wrong usage, and 3 if done with files left out.
.B run
returns its command's.
.SH SEE ALSO
.BR mount (8),
.BR systemd.mount (5),
and the pages in /usr/share/doc/wardfs.
)";

// _wardfs_grammar sets $next to a command's subcommands, $flags and $valued to its options, and $operands.
constexpr std::string_view kCompletionEnd = R"script(  esac
}

_wardfs() {
  local current=${COMP_WORDS[COMP_CWORD]} command='' given=0 index word next flags valued operands place=()
  _wardfs_grammar ''
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=${COMP_WORDS[index]}
    if [[ $word == -- ]]; then
      return
    elif [[ " $valued --store --key-file --config " == *" $word "* ]]; then
      [[ ${COMP_WORDS[index + 1]} != = ]] || ((index++))
      ((++index < COMP_CWORD)) || return
      [[ $word != --store ]] || place=(--store "${COMP_WORDS[index]}")
    elif [[ " $next " == *" $word "* ]]; then
      command=${command:+$command }$word
      _wardfs_grammar "$command"
    elif [[ $word != -* ]]; then
      ((++given))
    fi
  done
  if [[ $current == -* ]]; then
    next="$flags $valued --store --key-file --config --help"
  elif [[ ${operands[given]:-} == name ]]; then
    next+=" $("$1" completion --sessions "${place[@]}" 2>/dev/null)"
  fi
  mapfile -t COMPREPLY < <(compgen -W "$next" -- "$current")
}

complete -o default -F _wardfs wardfs
)script";

std::string roff(const std::string& text) {
  return "\\&" + absl::StrReplaceAll(
                     text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"~", "\\(ti"}});
}

bool is_operand(const Parameter& parameter) { return parameter.form <= Parameter::Form::rest; }

std::string spelling_of(const Parameter& parameter) {
  if (is_operand(parameter)) return absl::AsciiStrToUpper(parameter.name);
  return "--" + parameter.name + (parameter.value_name.empty() ? "" : " ") + parameter.value_name;
}

std::string manual_entry(const Command& command) {
  std::string heading = command.name;
  std::string details;
  for (const Parameter& parameter : command.parameters) {
    if (parameter.form == Parameter::Form::hidden_flag) continue;
    const std::string spelling = spelling_of(parameter);
    if (parameter.form == Parameter::Form::argument) heading += " " + spelling;
    if (parameter.form == Parameter::Form::optional_argument) heading += " [" + spelling + "]";
    if (parameter.form == Parameter::Form::rest) heading += " -- " + spelling + "...";
    details += fmt::format(".TP\n\\fB{}\\fR\n{}.\n", roff(spelling), roff(parameter.help));
  }
  return fmt::format(".SS\n{}\n{}.\n{}.PP\n.RS\n.EX\n{}\n.EE\n.RE\n", roff(heading), roff(command.summary),
                     details, absl::StrReplaceAll(roff(command.example), {{"\n", "\n\\&"}}));
}

std::string manual_of(const CommandLine& line) {
  std::string page = fmt::format(".TH WARDFS 1 \"\" \"wardfs {}\"\n{}", server::kVersion, kManualStart);
  for (const Command& command : line.commands()) {
    if (command.action) page += manual_entry(command);
  }
  return page.append(kManualEnd);
}

std::string grammar_case(const CommandLine& line, const Command& command) {
  std::vector<std::string> next;
  const std::string prefix = command.name.empty() ? "" : command.name + " ";
  for (const Command& other : line.commands()) {
    if (other.name.starts_with(prefix) && other.name.find(' ', prefix.size()) == std::string::npos)
      next.push_back(other.name.substr(prefix.size()));
  }
  std::vector<std::string> flags;
  std::vector<std::string> valued;
  std::vector<std::string> operands;
  for (const Parameter& parameter : command.parameters) {
    if (is_operand(parameter)) {
      operands.push_back(parameter.name);
    } else if (parameter.form != Parameter::Form::hidden_flag) {
      (parameter.form == Parameter::Form::flag ? flags : valued).push_back("--" + parameter.name);
    }
  }
  const auto words = [](const std::vector<std::string>& list) { return absl::StrJoin(list, " "); };
  return fmt::format("    '{}') next='{}' flags='{}' valued='{}' operands=('{}') ;;\n", command.name,
                     words(next), words(flags), words(valued), absl::StrJoin(operands, "' '"));
}

std::string completion_of(const CommandLine& line) {
  std::string script =
      "# shellcheck shell=bash\n_wardfs_grammar() {\n  case $1 in\n" + grammar_case(line, {});
  for (const Command& command : line.commands()) script += grammar_case(line, command);
  return script.append(kCompletionEnd);
}

// Pressing Tab must not start a server, or make a store.
void list_session_names(Client& client) {
  if (!client.find_server()) return;
  for (const Json& session : client.call({"ls"})) print_line(session["name"].get<std::string>());
}

}  // namespace

void add_reference_commands(CommandLine& line) {
  line.add("manual", "Print the manual page", "wardfs manual | man -l -").action =
      [&line](Client& /*client*/, Request& /*request*/) {
        write_fully(STDOUT_FILENO, manual_of(line));
        return kDone;
      };
  line.add("completion", "Print the completion script for bash", "source <(wardfs completion)")
      .add(Command::Form::hidden_flag, "sessions", {}, {})
      .action = [&line](Client& client, Request& request) {
    request.has("sessions") ? list_session_names(client) : write_fully(STDOUT_FILENO, completion_of(line));
    return kDone;
  };
}

}  // namespace wardfs::cli
