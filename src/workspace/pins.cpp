#include "context.h"

namespace wardfs::workspace {

// The pin is the owner behind the view's pointer to its blobs, so it lasts as long as any tree made from it.
View Pins::pin(View view) {
  const auto pinned = std::make_shared<const View>(std::move(view));
  const std::lock_guard lock(mutex_);
  pinned_.remove_if([](const auto& weak) { return weak.expired(); });
  pinned_.push_back(pinned);
  return {pinned->snapshot, {pinned, pinned->blobs.get()}};
}

std::vector<View> Pins::all() {
  const std::lock_guard lock(mutex_);
  std::vector<View> views;
  for (const auto& weak : pinned_) {
    if (const auto pinned = weak.lock()) views.push_back(*pinned);
  }
  return views;
}

}  // namespace wardfs::workspace
