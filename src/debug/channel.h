// The connection between margay's own processes: a Unix socket in a folder that only the user can enter.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <optional>
#include <string>
#include <utility>

#include "debug/protocol.h"

namespace margay::debug {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}
  // These throw Error.
  static Channel connect(const std::string& folder);
  static std::pair<Channel, Channel> make_pair();

  // If the other end has gone, nothing is sent and nothing is received.
  void send(Request request) const;
  void send(Reply reply) const;
  std::optional<Request> receive_request() const;
  std::optional<Reply> receive_reply() const;

  Descriptor& socket() { return socket_; }

 private:
  Descriptor socket_;
};

// Throws Error.
Descriptor listen_in(const std::string& folder);

// What the front end can tell a program that is not listening. It lies in memory that all the processes share.
struct Flags {
  std::atomic<bool> interrupted;  // a signal handler may set it
  std::atomic<bool> host_stopped;
  sem_t changed;  // posted with that
  std::atomic<bool> gdb_attached;
};

// They stay mapped. Throws Error.
Flags& map_flags(const std::string& folder);

}  // namespace margay::debug
