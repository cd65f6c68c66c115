#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "client.h"

// Results go to standard output and messages to standard error, and no name in either can drive a terminal.
namespace wardfs::cli {

// "wardfs: MESSAGE" on standard error.
void say(std::string_view message);
void print_line(std::string_view text);
// On one line. Strings that are not UTF-8 are escaped as in the audit log.
std::string json_text(const Json& value);
void print_json(const Json& value);
// An RFC 3339 time in UTC, to the second.
std::string brief_time(const std::string& rfc3339);
// Aligns all columns but the last.
void print_table(const std::vector<std::vector<std::string>>& rows);

// Prints a result as the request asks, and returns the exit status: failure if its "ok" is false.
int report(const Request& request, const Json& result, const std::function<void(const Json&)>& show);

// Draws on standard error if that is a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void draw(const server::Progress& progress);
  void clear();

 private:
  bool drawn_ = false;
};

}  // namespace wardfs::cli
