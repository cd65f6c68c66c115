#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wardfs/base/file.h"

// What a client, the server and its supervisor say to each other: messages of a size, a kind and a body.
namespace wardfs::server {

inline constexpr std::string_view kVersion = WARDFS_VERSION;
inline constexpr std::string_view kSocketName = "control";
// How `wardfs serve` exits when another process has the store.
inline constexpr int kStoreIsTaken = 75;

// Versions on either side of a reload must agree on these: add at the end only.
enum class Kind : uint8_t {
  // Server to client.
  hello,     // Hello. Until it comes, nothing has been done, and the client may try again.
  output,    // Bytes for standard output.
  notice,    // A line for standard error.
  progress,  // Progress.
  result,    // JSON as MessagePack, whose strings may hold any bytes. It ends a request.
  failure,   // A message. It ends a request, or the server's start.
  // Client to server.
  request,  // Request, with the client's standard input and output.
  // Supervisor and server.
  hold,   // A connection's id, with its Channel's descriptors. The supervisor's answer is `done`.
  drop,   // A connection's id. Likewise.
  start,  // Start, with the store's lock and the listening socket. The `hold`s before it are to be taken up.
  done,   // From the server: it is serving.
};

struct Message {
  Kind kind{};
  std::string body;
  std::vector<Fd> descriptors;
};

void send(const Fd& socket, Kind kind, std::string_view body = {}, std::span<const int> descriptors = {});
// Empty once the peer has gone. Throws if the message is larger than `limit`.
std::optional<Message> receive(const Fd& socket, size_t limit);

inline constexpr size_t kLargestRequest = size_t{4} << 20U;

struct Hello {
  std::string version;
  int32_t server_pid = 0;
  int32_t supervisor_pid = 0;
  std::string failed_reload;  // As in Start.

  static void fields(auto& self, auto& codec) {
    codec(self.version, self.server_pid, self.supervisor_pid, self.failed_reload);
  }
};

struct Start {
  std::string key;
  uint64_t restarts = 0;
  std::string configuration;  // The file's text as it was at the start, or at the last reload that worked.
  bool is_trial = false;      // Somebody waits to hear of a failure, and no mount is lost by one.
  std::string failed_reload;  // Why the last reload was undone, if it was.
  int64_t heartbeat_ms = 0;   // How often to send `done` again. Zero for never.

  static void fields(auto& self, auto& codec) {
    codec(self.key, self.restarts, self.configuration, self.is_trial, self.failed_reload, self.heartbeat_ms);
  }
};

struct Progress {
  std::string what;
  uint64_t done = 0;
  uint64_t total = 0;  // Zero if unknown.

  static void fields(auto& self, auto& codec) { codec(self.what, self.done, self.total); }
};

// A command and its arguments, by their names on the command line. A flag that is set has one value.
struct Request {
  std::string command;
  std::map<std::string, std::vector<std::string>> arguments;

  [[nodiscard]] bool has(const std::string& name) const { return !all(name).empty(); }
  // Empty if it was not given.
  [[nodiscard]] std::string get(const std::string& name) const { return has(name) ? all(name).back() : ""; }
  [[nodiscard]] const std::vector<std::string>& all(const std::string& name) const;
  void set(const std::string& name, std::string value) { arguments[name] = {std::move(value)}; }

  static void fields(auto& self, auto& codec) { codec(self.command, self.arguments); }
};

}  // namespace wardfs::server
