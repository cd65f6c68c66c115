#include "context.h"
#include "wardfs/tree/walk.h"

namespace wardfs::workspace {

View Workspace::blend(const View& before, const View& after,
                      const std::function<bool(const std::string&)>& settled) {
  const std::shared_ptr<store::Blobs>& blobs = context_->store.blobs();
  store::Blobs::Writer writer(*blobs);
  const tree::Snapshot blended = tree::blend(blobs, before.snapshot, after.snapshot, settled, writer);
  writer.flush();
  if (blended != after.snapshot) context_->store.records().sync();
  return context_->pins.pin({blended, blobs});
}

}  // namespace wardfs::workspace
