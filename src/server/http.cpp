#include "http.h"

#include <sys/eventfd.h>

#include <thread>

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>

#include "wardfs/base/error.h"
#include "wardfs/base/handle.h"

namespace wardfs::server {
namespace {

HttpReply reply_to(evhttp_request* request, const HttpServer::Handler& handler) {
  const char* path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  evbuffer* input = evhttp_request_get_input_buffer(request);
  std::string body(evbuffer_get_length(input), '\0');
  evbuffer_remove(input, body.data(), body.size());
  try {
    return handler(path != nullptr ? path : "", body);
  } catch (const std::exception& fault) {
    return {HTTP_INTERNAL, fault.what()};
  }
}

}  // namespace

// The loops share nothing but the listener, so one that is busy leaves new connections to the others.
class HttpServer::Loop {
 public:
  Loop(const Fd& listener, const Handler& handler) : handler_(&handler) {
    constexpr int kPatienceSeconds = 10;
    constexpr ev_ssize_t kLargest = 64 << 10;
    must(http_ && stop_ ? 0 : -1, "start an HTTP server");
    evhttp_set_timeout(http_.get(), kPatienceSeconds);
    evhttp_set_max_headers_size(http_.get(), kLargest);
    evhttp_set_max_body_size(http_.get(), kLargest);
    evhttp_set_gencb(http_.get(), answer, this);
    must(evutil_make_socket_nonblocking(listener.get()), "set up a socket");
    accepting_ = evhttp_accept_socket_with_handle(http_.get(), Fd::duplicate(listener.get()).release());
    must(accepting_ != nullptr ? event_add(stop_.get(), nullptr) : -1, "accept HTTP connections");
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "http");
      event_base_dispatch(base_.get());
    });
  }
  ~Loop() {
    ask_to_stop();
    thread_.join();
  }

  void ask_to_stop() const { eventfd_write(stop_signal_.get(), 1); }

 private:
  static void answer(evhttp_request* request, void* loop) {
    const HttpReply reply = reply_to(request, *static_cast<Loop*>(loop)->handler_);
    evkeyvalq* headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", reply.type);
    evhttp_add_header(headers, "Connection", "close");
    evbuffer_add(evhttp_request_get_output_buffer(request), reply.body.data(), reply.body.size());
    evhttp_send_reply(request, reply.status, nullptr, nullptr);
  }

  // Runs on for a moment, to answer the connections that it has accepted.
  static void wind_down(int /*fd*/, short /*events*/, void* self) {
    constexpr timeval kMoment{.tv_usec = 50'000};
    const Loop& loop = *static_cast<Loop*>(self);
    evhttp_del_accept_socket(loop.http_.get(), loop.accepting_);
    event_base_loopexit(loop.base_.get(), &kMoment);
  }

  const Handler* handler_;
  const Fd stop_signal_{must(eventfd(0, EFD_CLOEXEC), "make an event")};
  const Handle<event_base, event_base_free> base_{event_base_new()};
  const Handle<evhttp, evhttp_free> http_{base_ ? evhttp_new(base_.get()) : nullptr};
  const Handle<event, event_free> stop_{event_new(base_.get(), stop_signal_.get(), EV_READ, wind_down, this)};
  evhttp_bound_socket* accepting_ = nullptr;
  std::thread thread_;
};

HttpServer::HttpServer(const Fd& listener, size_t threads, Handler handler) : handler_(std::move(handler)) {
  while (loops_.size() < threads) loops_.push_back(std::make_unique<Loop>(listener, handler_));
}

HttpServer::~HttpServer() {
  for (const auto& loop : loops_) loop->ask_to_stop();
}

}  // namespace wardfs::server
