#include "output.h"

#include <unistd.h>

#include <cstdio>

#include "command.h"
#include "wardfs/base/text.h"

namespace wardfs::cli {
namespace {

void append_json(std::string& out, const Json& value) {  // NOLINT(misc-no-recursion)
  if (value.is_string()) return append_json_string(out, value.get_ref<const std::string&>());
  if (!value.is_structured()) {
    out += value.dump();
    return;
  }
  out += value.is_object() ? '{' : '[';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) out += ',';
    if (value.is_object()) {
      append_json_string(out, item.key());
      out += ':';
    }
    append_json(out, *item);
  }
  out += value.is_object() ? '}' : ']';
}

void write_error(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

}  // namespace

void say(std::string_view message) { write_error("wardfs: " + printable(message) + "\n"); }

void print_line(std::string_view text) { write_fully(STDOUT_FILENO, printable(text) + "\n"); }

std::string json_text(const Json& value) {
  std::string text;
  append_json(text, value);
  return text;
}

void print_json(const Json& value) { write_fully(STDOUT_FILENO, json_text(value) + "\n"); }

std::string brief_time(const std::string& rfc3339) { return rfc3339.substr(0, rfc3339.find('.')) + "Z"; }

void print_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column)
      line += fmt::format("{:{}}  ", printable(row[column]), widths[column]);
    text.append(line, 0, line.find_last_not_of(' ') + 1).append("\n");
  }
  write_fully(STDOUT_FILENO, text);
}

int report(const Request& request, const Json& result, const std::function<void(const Json&)>& show) {
  if (!result.is_null()) {
    if (request.has("json")) {
      print_json(result);
    } else if (show) {
      show(result);
    }
  }
  return result.is_object() && !result.value("ok", true) ? kFailed : kDone;
}

void ProgressBar::draw(const server::Progress& progress) {
  constexpr uint64_t kWidth = 30;
  if (isatty(STDERR_FILENO) == 0) return;
  const uint64_t done = std::min(progress.done, progress.total);
  const std::string amount =
      progress.total == 0 ? std::to_string(progress.done)
                          : fmt::format("[{:{}}] {}%", std::string(done * kWidth / progress.total, '#'),
                                        kWidth, done * 100 / progress.total);
  write_error(fmt::format("\r{} {}\x1b[K", printable(progress.what), amount));
  drawn_ = true;
}

void ProgressBar::clear() {
  if (std::exchange(drawn_, false)) write_error("\r\x1b[K");
}

}  // namespace wardfs::cli
