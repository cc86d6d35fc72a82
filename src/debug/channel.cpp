#include "debug/channel.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/diagnostics.h"

namespace margay::debug {
namespace {

// A message is its length and then its fields, in order. One function walks them, to write or to read.
struct Writer {
  std::string bytes;
  void copy(void* field, std::size_t size) { bytes.append(static_cast<const char*>(field), size); }
};

struct Reader {
  std::string_view bytes;
  void copy(void* field, std::size_t size) { bytes.remove_prefix(bytes.copy(static_cast<char*>(field), size)); }
};

template <class Archive, class T>
void transfer(Archive& archive, T& value) {
  if constexpr (std::is_scalar_v<T>) {
    archive.copy(&value, sizeof value);
  } else if constexpr (requires { value.fields(); }) {
    std::apply([&](auto&... field) { (transfer(archive, field), ...); }, value.fields());
  } else if constexpr (requires { value.has_value(); }) {
    bool present = value.has_value();
    transfer(archive, present);
    if (present) transfer(archive, value ? *value : value.emplace());
  } else {
    std::size_t size = value.size();
    transfer(archive, size);
    value.resize(size);
    for (auto& element : value) transfer(archive, element);
  }
}

template <class Message>
void send_message(int socket, Message& message) {
  Writer writer{std::string(sizeof(std::size_t), '\0')};
  transfer(writer, message);
  const std::size_t size = writer.bytes.size() - sizeof size;
  std::memcpy(writer.bytes.data(), &size, sizeof size);
  for (std::string_view rest = writer.bytes; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent < 0) return;
    rest.remove_prefix(sent);
  }
}

bool receive_bytes(int socket, void* to, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t received = TEMP_FAILURE_RETRY(read(socket, static_cast<char*>(to) + done, size - done));
    if (received <= 0) return false;
    done += received;
  }
  return true;
}

template <class Message>
std::optional<Message> receive_message(int socket) {
  std::size_t size = 0;
  if (!receive_bytes(socket, &size, sizeof size)) return std::nullopt;
  std::string bytes(size, '\0');
  if (!receive_bytes(socket, bytes.data(), size)) return std::nullopt;
  Reader reader{bytes};
  Message message;
  transfer(reader, message);
  return message;
}

[[noreturn]] void fail(std::string_view what) {
  throw Error(fmt::format("the debugger cannot {}: {}", what, std::strerror(errno)));
}

// `join` is bind or connect.
Descriptor open_socket(const std::string& folder, decltype(&connect) join) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  // The folder's own path may be too long for an address.
  const Descriptor opened(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  fmt::format("/proc/self/fd/{}/{}", opened.get(), kSocketFile).copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!opened || join(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    fail("use its socket in " + folder);
  }
  return socket;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Channel Channel::connect(const std::string& folder) {
  return Channel(open_socket(folder, ::connect));
}

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail("make a socket");
  return {Channel(Descriptor(ends[0])), Channel(Descriptor(ends[1]))};
}

void Channel::send(Request request) const {
  send_message(socket_.get(), request);
}
void Channel::send(Reply reply) const {
  send_message(socket_.get(), reply);
}
std::optional<Request> Channel::receive_request() const {
  return receive_message<Request>(socket_.get());
}
std::optional<Reply> Channel::receive_reply() const {
  return receive_message<Reply>(socket_.get());
}

Descriptor listen_in(const std::string& folder) {
  Descriptor socket = open_socket(folder, bind);
  if (listen(socket.get(), SOMAXCONN) != 0) fail("listen");
  return socket;
}

Flags& map_flags(const std::string& folder) {
  const std::string path = folder + "/" + kFlagsFile;
  const Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file || posix_fallocate(file.get(), 0, sizeof(Flags)) != 0) fail("write " + path);
  void* const flags = mmap(nullptr, sizeof(Flags), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (flags == MAP_FAILED) fail("map " + path);
  return *static_cast<Flags*>(flags);
}

}  // namespace margay::debug
