#include "plugin.h"

#include <fcntl.h>

#include "wardfs/base/socket.h"
#include "wardfs/base/text.h"
#include "wardfs/server/options.h"

namespace wardfs::server {
namespace {

constexpr size_t kPluginThreads = 8;

std::filesystem::path volume_directory(const std::filesystem::path& socket) {
  make_private_directory(socket.parent_path());
  return std::filesystem::canonical(socket.parent_path()) / socket.filename().replace_extension(".volumes");
}

Fd claim_socket(const std::filesystem::path& socket) {
  const Fd directory = Fd::open(socket.parent_path(), O_PATH | O_DIRECTORY);
  const std::string name = socket.filename();
  if (std::filesystem::exists(socket) && (!std::filesystem::is_socket(socket) || connect_in(directory, name)))
    throw Error(EADDRINUSE, "cannot serve volumes at {}, which is in use; change docker.socket",
                socket.native());
  return listen_in(directory, name);
}

Request options_of(const Json& call) {
  Request request{"create"};
  request.set("name", call.value("Name", ""));
  const Json options = call.value("Opts", Json());
  for (const auto& option : options.items())
    take_option(request, option_name(option.key()), option.value().get<std::string>(), {"from", "fork"});
  return request;
}

Json volume_json(const Volumes::Description& volume) {
  return {{"Name", volume.name},
          {"Mountpoint", volume.point},
          {"CreatedAt", rfc3339(volume.created)},
          {"Status", {{"dry_run", volume.dry_run}, {"holders", volume.holders}}}};
}

// Empty if there is no such method.
std::optional<Json> call_driver(Volumes& volumes, std::string_view method, const Json& call) {
  const std::string name = call.value("Name", "");
  Json reply = Json::object();
  if (method == "/Plugin.Activate") {
    reply["Implements"].push_back("VolumeDriver");
  } else if (method == "/VolumeDriver.Capabilities") {
    reply["Capabilities"]["Scope"] = "local";
  } else if (method == "/VolumeDriver.Create") {
    volumes.create(options_of(call));
  } else if (method == "/VolumeDriver.Remove") {
    volumes.remove(name);
  } else if (method == "/VolumeDriver.Mount") {
    reply["Mountpoint"] = volumes.mount(name, call.value("ID", "")).native();
  } else if (method == "/VolumeDriver.Unmount") {
    volumes.unmount(name, call.value("ID", ""));
  } else if (method == "/VolumeDriver.Path") {
    reply["Mountpoint"] = volumes.describe(name).point;
  } else if (method == "/VolumeDriver.Get") {
    reply["Volume"] = volume_json(volumes.describe(name));
  } else if (method == "/VolumeDriver.List") {
    reply["Volumes"] = Json::array();
    for (const Volumes::Description& volume : volumes.describe_all())
      reply["Volumes"].push_back(volume_json(volume));
  } else {
    return std::nullopt;
  }
  reply["Err"] = "";
  return reply;
}

HttpReply plugin_reply(int status, const Json& body) {
  return {status, body.dump(-1, ' ', false, Json::error_handler_t::replace),
          "application/vnd.docker.plugins.v1.2+json"};
}

}  // namespace

VolumePlugin::VolumePlugin(Services& services, const std::filesystem::path& socket)
    : socket_(socket),
      volumes_(services, volume_directory(socket)),
      server_(claim_socket(socket), kPluginThreads,
              [this](std::string_view path, std::string_view body) { return answer(path, body); }) {}

VolumePlugin::~VolumePlugin() { unlink(socket_.c_str()); }

HttpReply VolumePlugin::answer(std::string_view path, std::string_view body) {
  // The protocol is flat, and copying a deep value would recurse.
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth < 4; };
  try {
    const Json call = body.empty() ? Json() : Json::parse(body, is_shallow);
    const std::optional<Json> reply = call_driver(volumes_, path, call.is_null() ? Json::object() : call);
    return reply ? plugin_reply(200, *reply) : plugin_reply(404, {{"Err", "wardfs is only a volume driver"}});
  } catch (const std::exception& fault) {
    return plugin_reply(500, {{"Err", printable(fault.what())}});
  }
}

}  // namespace wardfs::server
