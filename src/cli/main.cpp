#include "command.h"
#include "output.h"

int main(int count, char** words) {
  namespace cli = wardfs::cli;
  try {
    cli::CommandLine line;
    cli::add_run_commands(line);
    cli::add_session_commands(line);
    cli::add_transfer_commands(line);
    cli::add_version_commands(line);
    cli::add_log_commands(line);
    cli::add_policy_commands(line);
    cli::add_store_commands(line);
    return line.run(count, words);
  } catch (const cli::UsageError& error) {
    cli::say(std::string(error.what()) + "; see --help");
    return cli::kWrongUsage;
  } catch (const std::exception& error) {
    cli::say(error.what());
    return cli::kFailed;
  }
}
