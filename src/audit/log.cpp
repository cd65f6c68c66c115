#include "wardfs/audit/log.h"

#include "segment.h"

namespace wardfs::audit {

Head Logs::seal(const LogView& view, store::Records::Batch& batch) const {
  const Segments segments(*records_, chain_, view.log);
  Head head = view.head;
  for (Decoder tail(view.tail); !tail.done();) segments.append(tail, head, batch);
  return head;
}

void Logs::erase(uint64_t log, store::Records::Batch& batch) {
  batch.erase_all(store::Table::log_header, log);
  batch.erase_all(store::Table::log_segment, log);
}

}  // namespace wardfs::audit
