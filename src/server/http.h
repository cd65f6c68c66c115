#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "wardfs/base/file.h"

namespace wardfs::server {

struct HttpReply {
  int status = 200;
  std::string body;
  const char* type = "text/plain; charset=utf-8";
};

// Serves small requests on a listening socket. Each thread handles one at a time.
class HttpServer {
 public:
  // What it throws becomes a status 500.
  using Handler = std::function<HttpReply(std::string_view path, std::string_view body)>;

  HttpServer(const Fd& listener, size_t threads, Handler handler);
  // Finishes the requests in progress.
  ~HttpServer();

 private:
  class Loop;

  const Handler handler_;
  std::vector<std::unique_ptr<Loop>> loops_;
};

}  // namespace wardfs::server
