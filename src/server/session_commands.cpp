#include "commands.h"
#include "wardfs/base/text.h"
#include "wardfs/base/units.h"
#include "wardfs/store/keys.h"

namespace wardfs::server {
namespace {

using Points = std::map<std::string, std::vector<std::string>>;

Json describe(const workspace::Status& status, const Points& points) {
  const workspace::Settings& settings = status.settings;
  const policy::Quota quota = policy::parse(settings.policy, status.name).quota;
  const auto mounted = points.find(status.name);
  return {{"name", status.name},
          {"bytes", status.usage.bytes},
          {"inodes", status.usage.inodes},
          {"quota", {{"bytes", quota.bytes}, {"inodes", quota.inodes}, {"audit_bytes", quota.audit_bytes}}},
          {"mounts", mounted == points.end() ? std::vector<std::string>() : mounted->second},
          {"dry_run", settings.dry_run.has_value()},
          {"audit_records", status.audit_records},
          {"audit_bytes", status.audit_bytes},
          {"snapshots", settings.tags.size()},
          {"created", rfc3339(settings.created)},
          {"labels", settings.labels}};
}

Json mount_session(Services& services, Invocation& invocation) {
  const Request& request = invocation.request;
  services.mounts.mount(invocation.caller, request.get("name"), request.get("dir"),
                        mount_options_of(request));
  return {};
}

Json move_mount(Services& services, Invocation& invocation) {
  const Request& request = invocation.request;
  services.mounts.move(invocation.caller, request.get("name"), request.get("from"), request.get("to"));
  return {};
}

Json unmount_session(Services& services, Invocation& invocation) {
  const std::string name = invocation.request.get("name");
  Json result = {{"name", name}, {"dry_run", false}};
  const auto report = [&](const tree::Tree& before, const tree::Tree& after) {
    result["dry_run"] = true;
    result["changes"] = changes_between(before, after);
  };
  if (!services.mounts.unmount(invocation.caller, name, report)) {
    services.sessions.open(name)->checkpoint();
    invocation.notice(fmt::format("the session '{}' was not mounted", name));
  }
  return result;
}

Json create_session(Services& services, Invocation& invocation) {
  const Request& request = invocation.request;
  const workspace::Caller& caller = invocation.caller;
  const MountOptions options = mount_options_of(request);
  std::shared_ptr<workspace::Workspace> workspace = services.sessions.create(
      caller, {request.get("name"), options.owner.value_or(workspace::Owner{caller.uid, caller.gid}),
               request.get("policy"), labels_of(request)});
  if (!request.has("from")) return {{"name", workspace->name()}};
  try {
    return refresh_session(services, invocation, *workspace);
  } catch (const std::exception&) {
    workspace.reset();
    services.sessions.remove(caller, request.get("name"));
    throw;
  }
}

Json list_sessions(Services& services, Invocation& invocation) {
  const workspace::Labels wanted = labels_of(invocation.request);
  Json list = Json::array();
  if (invocation.request.has("removed")) {
    services.sessions.for_each_removed([&](const workspace::Remains& remains) {
      if (!has_labels(remains.labels, wanted)) return;
      list.push_back({{"name", remains.name},
                      {"created", rfc3339(remains.created)},
                      {"removed", rfc3339(remains.removed)},
                      {"audit_records", remains.log.records},
                      {"labels", remains.labels}});
    });
    return list;
  }
  const Points points = services.mounts.points();
  for (const workspace::Status& status : services.sessions.statuses()) {
    if (!workspace::is_home(status.name) && has_labels(status.settings.labels, wanted))
      list.push_back(describe(status, points));
  }
  return list;
}

Json remove_session(Services& services, Invocation& invocation) {
  const std::string name = invocation.request.get("name");
  const Points points = services.mounts.points();
  if (const auto mounted = points.find(name);
      mounted != points.end() && !mounted->second.empty() && !invocation.request.has("force")) {
    throw Error(EBUSY, "the session '{}' is mounted at {}; unmount it first, or give --force", name,
                mounted->second.front());
  }
  services.mounts.unmount(invocation.caller, workspace::home_of(name));
  services.mounts.unmount(invocation.caller, name);
  services.sessions.remove(invocation.caller, name);
  return {};
}

Json show_status(Services& services, Invocation& invocation) {
  const Points points = services.mounts.points();
  if (invocation.request.has("name"))
    return describe(services.sessions.status(invocation.request.get("name")), points);
  Json sessions = Json::array();
  for (const auto& [name, mounted] : points)
    sessions.push_back(describe(services.sessions.status(name), points));
  store::Store& store = services.store;
  return {{"version", services.hello().version},
          {"server_pid", services.hello().server_pid},
          {"supervisor_pid", services.hello().supervisor_pid},
          {"restarts", services.restarts},
          {"store",
           {{"path", store.directory()},
            {"format", store::kFormat},
            {"key_fingerprint", store.key().fingerprint()},
            {"stored_bytes", store.blobs()->stored_bytes()},
            {"disk_full", !store.room().has(0)}}},
          {"sessions", sessions}};
}

Json set_policy(Services& services, Invocation& invocation) {
  const Request& request = invocation.request;
  services.sessions.open(request.get("name"))
      ->set_policy(invocation.caller, request.get("policy"), request.get("policy-file"));
  return {};
}

}  // namespace

void add_session_commands(Commands& commands) {
  commands.insert({{"mount", mount_session},
                   {"mount moved", move_mount},
                   {"unmount", unmount_session},
                   {"create", create_session},
                   {"ls", list_sessions},
                   {"rm", remove_session},
                   {"status", show_status},
                   {"policy set", set_policy}});
}

}  // namespace wardfs::server
