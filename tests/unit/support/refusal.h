#pragma once

#include <string>

#include "wardfs/base/error.h"

namespace wardfs::test {

// The message of the Error that `action` throws, or "accepted".
std::string refusal_of(auto action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace wardfs::test
