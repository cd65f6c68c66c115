#include "catalog.h"

#include "wardfs/base/codec.h"

namespace wardfs::workspace {

using store::Records;
using store::Table;

Error no_such_session(std::string_view name) {
  return {ENOENT, "there is no session '{}'; `wardfs ls` lists them", name};
}

Catalog::Catalog(Records& records, store::Room& room) : records_(&records), room_(&room) {
  if (const std::optional<std::string> stored = records.get({Table::catalog})) {
    root_ = decode<Root>(*stored);
  } else {
    records.scan({Table::session},
                 [](auto... /*record*/) -> bool { throw store::Damage("the list of sessions"); });
  }
}

std::vector<std::string> Catalog::names() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> all;
  all.reserve(root_.sessions.size());
  for (const auto& [name, listing] : root_.sessions) all.push_back(name);
  return all;
}

std::optional<uint64_t> Catalog::id_of(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto listed = root_.sessions.find(name);
  if (listed == root_.sessions.end()) return std::nullopt;
  return listed->second.id;
}

SessionRecord Catalog::load(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto listed = root_.sessions.find(name);
  if (listed == root_.sessions.end()) throw no_such_session(name);
  return read(name, listed->second);
}

std::vector<SessionRecord> Catalog::load_all() const {
  const std::lock_guard lock(mutex_);
  std::vector<SessionRecord> all;
  all.reserve(root_.sessions.size());
  for (const auto& [name, listing] : root_.sessions) all.push_back(read(name, listing));
  return all;
}

SessionRecord Catalog::read(const std::string& name, Listing listing) const {
  if (const std::optional<std::string> stored = records_->get({Table::session, listing.id})) {
    Decoder in(*stored);
    if (in.next<uint64_t>() == listing.version) return in.next<SessionRecord>();
  }
  throw store::Damage(fmt::format("the record of the session '{}'", name));
}

void Catalog::commit(Records::Batch batch, const std::function<void(Root&, Records::Batch&)>& change) {
  {
    const std::lock_guard lock(mutex_);
    Root changed = root_;
    change(changed, batch);
    batch.put({Table::catalog}, encode(changed));
    room_->claim(2 * batch.bytes(), store::Need::essential);
    records_->commit(batch);
    root_ = std::move(changed);
  }
  records_->sync();
}

void Catalog::save(const SessionRecord& record, Records::Batch batch, uint64_t garbage) {
  commit(std::move(batch), [&](Root& root, Records::Batch& all) {
    Listing& listing = root.sessions[record.name];
    listing = {record.id, listing.version + 1};
    root.garbage += garbage;
    all.put({Table::session, record.id}, encode(listing.version, record));
  });
}

void Catalog::remove(const Remains& remains, Records::Batch batch, uint64_t garbage) {
  commit(std::move(batch), [&](Root& root, Records::Batch& all) {
    root.sessions.erase(remains.name);
    root.garbage += garbage;
    all.erase({Table::session, remains.id});
    all.put({Table::removed_session, remains.id}, encode(remains));
  });
}

void Catalog::for_each_removed(const std::function<void(const Remains&)>& visit) const {
  records_->scan({Table::removed_session}, [&](store::RecordKey /*key*/, std::string_view value) {
    visit(decode<Remains>(value));
    return true;
  });
}

void Catalog::forget_removed(const std::vector<uint64_t>& ids) {
  commit(Records::Batch(*records_), [&](Root& /*root*/, Records::Batch& all) {
    for (const uint64_t id : ids) {
      all.erase({Table::removed_session, id});
      audit::Logs::erase(id, all);
    }
  });
}

uint64_t Catalog::garbage() const {
  const std::lock_guard lock(mutex_);
  return root_.garbage;
}

void Catalog::collected(uint64_t garbage) {
  commit(Records::Batch(*records_),
         [&](Root& root, Records::Batch& /*all*/) { root.garbage -= std::min(root.garbage, garbage); });
}

}  // namespace wardfs::workspace
