#include "words.h"

#include <algorithm>
#include <array>

#include <absl/strings/str_replace.h>

#include "wardfs/base/text.h"

namespace wardfs::audit {

std::string word(std::string_view bytes) {
  // The quote, and the UTF-8 that starts each of Unicode's spaces.
  constexpr std::array<std::string_view, 7> kSplitters{"\"",       " ",      "\u00a0", "\u1680",
                                                       "\xe2\x80", "\u205f", "\u3000"};
  std::string text = printable(bytes);
  const bool splits = std::any_of(kSplitters.begin(), kSplitters.end(), [&](std::string_view splitter) {
    return text.find(splitter) != std::string::npos;
  });
  if (!splits && !text.empty()) return text;
  return '"' + absl::StrReplaceAll(text, {{"\"", "\\\""}}) + '"';
}

}  // namespace wardfs::audit
