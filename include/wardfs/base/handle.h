#pragma once

#include <memory>

namespace wardfs {

template <auto Free>
struct Freer {
  void operator()(auto* handle) const { Free(handle); }
};

// Owns a C library's handle: `Handle<EVP_MAC, EVP_MAC_free>`.
template <typename T, auto Free>
using Handle = std::unique_ptr<T, Freer<Free>>;

}  // namespace wardfs
