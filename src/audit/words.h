#pragma once

#include <string>
#include <string_view>

namespace wardfs::audit {

// The bytes as one printable word: in quotes if they are empty, or could pass for several words.
std::string word(std::string_view bytes);

}  // namespace wardfs::audit
