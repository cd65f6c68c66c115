#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "commands.h"

namespace wardfs::server {

// The sessions that a container engine knows as volumes. Thread-safe. Failure throws.
class Volumes {
 public:
  // Each is mounted in `directory`, under its name.
  Volumes(Services& services, std::filesystem::path directory);

  // `options` is a request to create or mount the session "name", which is made if it is new.
  void create(Request options);
  // Cuts off whoever still holds it, and keeps the session.
  void remove(const std::string& name);
  // A holder may mount more than once, and holds the volume until it has unmounted as often.
  std::filesystem::path mount(const std::string& name, const std::string& holder);
  void unmount(const std::string& name, const std::string& holder);

  struct Description {
    std::string name;
    Time created;
    std::string point;  // Empty unless it is mounted.
    bool dry_run = false;
    size_t holders = 0;
  };
  [[nodiscard]] Description describe(const std::string& name) const;
  [[nodiscard]] std::vector<Description> describe_all() const;

 private:
  struct Volume {
    uint64_t id = 0;
    Time created;
    Request options;
    std::map<std::string, uint64_t> holders;

    [[nodiscard]] std::string name() const { return options.get("name"); }
    static void fields(auto& self, auto& codec) { codec(self.id, self.created, self.options, self.holders); }
  };
  using Points = std::map<std::string, std::vector<std::string>>;

  [[nodiscard]] std::mutex& turn_of(const std::string& name);
  [[nodiscard]] std::optional<Volume> find(const std::string& name) const;
  [[nodiscard]] Volume get(const std::string& name) const;
  void save(const Volume& volume);
  void commit(const store::Records::Batch& batch);
  void prepare_session(const Request& options);
  [[nodiscard]] std::filesystem::path point_of(const std::string& name) const { return directory_ / name; }
  [[nodiscard]] bool is_attached(const std::string& name, const Points& points) const;
  void detach(const std::string& name);
  [[nodiscard]] Description describe(const Volume& volume, const Points& points) const;

  Services* services_;
  const std::filesystem::path directory_;
  std::array<std::mutex, 256> turns_;  // Held for the whole of a change to a volume, which may be long.
  mutable std::mutex mutex_;
  std::map<std::string, Volume> volumes_;
};

}  // namespace wardfs::server
