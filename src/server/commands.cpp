#include "commands.h"

#include <algorithm>

#include "wardfs/base/process.h"
#include "wardfs/server/arguments.h"

namespace wardfs::server {

Invocation::Invocation(const Fd& socket, Message message, const workspace::Caller& caller,
                       std::vector<std::function<void()>>& deferred)
    : request(decode<Request>(message.body)),
      caller(caller),
      standard_input(std::move(message.descriptors.at(0))),
      standard_output(std::move(message.descriptors.at(1))),
      socket_(&socket),
      deferred_(&deferred) {}

void Invocation::progress(std::string_view what, uint64_t done, uint64_t total) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_progress_) return;
  next_progress_ = now + std::chrono::milliseconds(100);
  send(*socket_, Kind::progress, encode(Progress{std::string(what), done, total}));
}

bool Invocation::pause(std::chrono::milliseconds duration) const {
  return await_readable(socket_->get(), -1, static_cast<int>(duration.count())) < 0;
}

Version parse_version(std::string_view text) {
  const size_t at = text.find('@');
  if (at == std::string_view::npos) return {std::string(text)};
  workspace::check_name(text.substr(at + 1), "snapshot");
  return {std::string(text.substr(0, at)), std::string(text.substr(at + 1))};
}

workspace::View view_of(workspace::Workspace& workspace, const std::string& tag) {
  if (tag.empty()) return workspace.view();
  return workspace.view(
      [&](const workspace::Settings& settings) { return find_tag(settings, workspace.name(), tag).tree; });
}

workspace::Labels labels_of(const Request& request) {
  workspace::Labels labels;
  for (const std::string& label : request.all("label")) {
    const size_t equals = label.find('=');
    labels[label.substr(0, equals)] = label.substr(equals + 1);
  }
  return labels;
}

bool has_labels(const workspace::Labels& labels, const workspace::Labels& wanted) {
  return std::includes(labels.begin(), labels.end(), wanted.begin(), wanted.end());
}

MountOptions mount_options_of(const Request& request) {
  MountOptions options{.dry_run = request.has("dry-run"), .read_only = request.has("read-only")};
  if (request.has("policy")) options.policy = {request.get("policy"), request.get("policy-file")};
  if (request.has("owner")) options.owner = parse_owner(request.get("owner"));
  if (request.has("root-mode")) options.root_mode = parse_mode(request.get("root-mode"));
  return options;
}

}  // namespace wardfs::server
