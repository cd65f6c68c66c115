#pragma once

#include <memory>

#include "commands.h"
#include "http.h"

namespace wardfs::server {

// Serves /metrics and /health for as long as the result lives.
std::unique_ptr<HttpServer> serve_metrics(Services& services, const config::Endpoint& endpoint);

}  // namespace wardfs::server
