#include "commands.h"

// Commands on the store and the server as a whole.
namespace wardfs::server {
namespace {

Json check_store(Services& services, Invocation& invocation) {
  using OnDamage = store::Journal::OnDamage;
  const Request& request = invocation.request;
  Json problems = Json::array();
  for (const workspace::Problem& found :
       services.sessions.check(request.has("read-data") ? tree::Depth::data : tree::Depth::structure,
                               request.has("repair") ? OnDamage::cut : OnDamage::refuse)) {
    problems.push_back({{"session", found.session}, {"path", found.path}, {"problem", found.problem}});
  }
  return {{"ok", problems.empty()}, {"problems", problems}};
}

Json collect_garbage(Services& services, Invocation& /*invocation*/) {
  const uint64_t freed = services.sessions.collect();
  return {{"freed_bytes", freed}, {"stored_bytes", services.store.blobs()->stored_bytes()}};
}

Json stop_server(Services& services, Invocation& invocation) {
  for (const auto& [name, points] : services.mounts.points()) {
    const bool dry_run = services.sessions.status(name).settings.dry_run.has_value();
    services.mounts.unmount(invocation.caller, name);
    if (dry_run) invocation.notice(fmt::format("the dry run of '{}' is dropped", name));
  }
  services.end(Ending::stop);
  return {};
}

Json reload_server(Services& services, Invocation& /*invocation*/) {
  std::ignore = config::load(services.locations);
  services.end(Ending::reload);
  return {};
}

}  // namespace

void add_store_commands(Commands& commands) {
  commands.insert(
      {{"check", check_store}, {"gc", collect_garbage}, {"stop", stop_server}, {"reload", reload_server}});
}

}  // namespace wardfs::server
