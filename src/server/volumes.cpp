#include "volumes.h"

#include <fcntl.h>

#include <algorithm>
#include <thread>

#include "wardfs/base/server_log.h"
#include "wardfs/base/socket.h"

namespace wardfs::server {
namespace {

// Runs `create` for a client that is not there, and so drops its notices.
void create_unattended(Services& services, const Request& request) {
  Commands commands;
  add_session_commands(commands);
  SocketPair link = make_socket_pair();
  const std::jthread drain([&far = link.far] {
    attempt("drop a command's notices", [&] {
      while (receive(far, UINT32_MAX)) {
      }
    });
  });
  const Fd near = std::move(link.near);
  Message message{Kind::request, encode(request)};
  while (message.descriptors.size() < 2) message.descriptors.push_back(Fd::open("/dev/null", O_RDWR));
  const workspace::Caller caller = workspace::this_process();
  std::vector<std::function<void()>> deferred;
  Invocation invocation(near, std::move(message), caller, deferred);
  commands.at("create")(services, invocation);
  for (const auto& work : deferred) work();
}

Request without_policy(Request request) {
  request.arguments.erase("policy");
  return request;
}

}  // namespace

Volumes::Volumes(Services& services, std::filesystem::path directory)
    : services_(&services), directory_(std::move(directory)) {
  services.store.records().scan({store::Table::volume},
                                [&](store::RecordKey /*key*/, std::string_view value) {
                                  const auto volume = decode<Volume>(value);
                                  volumes_[volume.name()] = volume;
                                  return true;
                                });
}

std::mutex& Volumes::turn_of(const std::string& name) {
  return turns_[std::hash<std::string>()(name) % turns_.size()];
}

std::optional<Volumes::Volume> Volumes::find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = volumes_.find(name);
  return found == volumes_.end() ? std::nullopt : std::optional(found->second);
}

Volumes::Volume Volumes::get(const std::string& name) const {
  if (std::optional<Volume> volume = find(name)) return std::move(*volume);
  throw Error(ENOENT, "no such volume: '{}'; make it with `docker volume create`", name);
}

void Volumes::commit(const store::Records::Batch& batch) {
  services_->store.room().claim(batch.bytes(), store::Need::essential);
  services_->store.records().commit(batch);
  services_->store.records().sync();
}

void Volumes::save(const Volume& volume) {
  store::Records::Batch batch(services_->store.records());
  batch.put({store::Table::volume, volume.id}, encode(volume));
  commit(batch);
  const std::lock_guard lock(mutex_);
  volumes_[volume.name()] = volume;
}

void Volumes::prepare_session(const Request& options) {
  workspace::Sessions& sessions = services_->sessions;
  const workspace::Caller caller = workspace::this_process();
  const std::string name = options.get("name");
  const bool forks = options.has("fork");
  if (forks && options.has("from")) throw Error(EINVAL, "give the option from or fork, not both");
  if (sessions.exists(name) && (forks || options.has("from"))) {
    throw Error(
        EEXIST,
        "the session '{}' exists already; leave out the option {} to use it as it is, or `wardfs rm` it",
        name, forks ? "fork" : "from");
  }
  if (forks) {
    const Version source = parse_version(options.get("fork"));
    sessions.fork(caller, source.session, source.tag, name);
  } else if (!sessions.exists(name)) {
    return create_unattended(*services_, options);
  }
  if (!options.has("policy")) return;
  try {
    sessions.open(name)->set_policy(caller, options.get("policy"), options.get("policy-file"));
  } catch (const std::exception&) {
    if (forks) sessions.remove(caller, name);
    throw;
  }
}

// A dry run's policy is its own, and is given at each mount. Any other goes to the session once, so that a
// later `policy set` stands.
void Volumes::create(Request options) {
  const std::string name = options.get("name");
  workspace::check_name(name, "session");
  const std::lock_guard turn(turn_of(name));
  const bool dry_run = options.has("dry-run");
  const Request kept = dry_run ? options : without_policy(options);
  if (const std::optional<Volume> existing = find(name)) {
    if (existing->options.arguments == kept.arguments && services_->sessions.exists(name)) return;
    throw Error(EEXIST, "the volume '{}' exists already; remove it first", name);
  }
  prepare_session(dry_run ? without_policy(std::move(options)) : options);
  save({store::random_number(), Time::now(), kept});
}

void Volumes::remove(const std::string& name) {
  const std::lock_guard turn(turn_of(name));
  const std::optional<Volume> volume = find(name);
  if (!volume) return;
  detach(name);
  store::Records::Batch batch(services_->store.records());
  batch.erase({store::Table::volume, volume->id});
  commit(batch);
  const std::lock_guard lock(mutex_);
  volumes_.erase(name);
}

std::filesystem::path Volumes::mount(const std::string& name, const std::string& holder) {
  const std::lock_guard turn(turn_of(name));
  Volume volume = get(name);
  // Mounting would make a fresh session, with no policy.
  if (!services_->sessions.exists(name))
    throw Error(ENOENT, "the session '{}' has been removed; remove its volume too, and create it again",
                name);
  if (!is_attached(name, services_->mounts.points())) {
    volume.holders.clear();  // They lost the mount, by `wardfs unmount` or a reboot.
    services_->mounts.mount(workspace::this_process(), name, point_of(name),
                            mount_options_of(volume.options));
  }
  ++volume.holders[holder];
  save(volume);
  return point_of(name);
}

// An engine mounts and unmounts even before a container starts, so a dry run lasts as long as its volume.
void Volumes::unmount(const std::string& name, const std::string& holder) {
  const std::lock_guard turn(turn_of(name));
  Volume volume = get(name);
  const auto held = volume.holders.find(holder);
  if (held == volume.holders.end()) return;
  if (--held->second == 0) volume.holders.erase(held);
  save(volume);
  if (volume.holders.empty() && !volume.options.has("dry-run")) detach(name);
}

bool Volumes::is_attached(const std::string& name, const Points& points) const {
  const auto mounted = points.find(name);
  return mounted != points.end() &&
         std::count(mounted->second.begin(), mounted->second.end(), point_of(name).native()) > 0;
}

// The directory goes too, so that nothing can be written where the mount was.
void Volumes::detach(const std::string& name) {
  const Points points = services_->mounts.points();
  if (is_attached(name, points)) {
    if (points.at(name).size() > 1) {
      fs::detach(point_of(name));
    } else {
      services_->mounts.unmount(workspace::this_process(), name);
    }
  }
  rmdir(point_of(name).c_str());
}

Volumes::Description Volumes::describe(const Volume& volume, const Points& points) const {
  Description description{volume.name(), volume.created, {}, volume.options.has("dry-run")};
  if (is_attached(volume.name(), points)) {
    description.point = point_of(volume.name());
    description.holders = volume.holders.size();
  }
  return description;
}

Volumes::Description Volumes::describe(const std::string& name) const {
  return describe(get(name), services_->mounts.points());
}

std::vector<Volumes::Description> Volumes::describe_all() const {
  const Points points = services_->mounts.points();
  const std::lock_guard lock(mutex_);
  std::vector<Description> all;
  all.reserve(volumes_.size());
  for (const auto& [name, volume] : volumes_) all.push_back(describe(volume, points));
  return all;
}

}  // namespace wardfs::server
