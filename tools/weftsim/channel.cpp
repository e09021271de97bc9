#include "weftsim/channel.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace weft::sim {
namespace {

struct Frame {
  std::int32_t code;
  std::uint32_t size;
};

struct Envelope {
  Envelope(Frame& frame, char* body, std::size_t size)
      : parts{{{&frame, sizeof frame}, {body, size}}} {
    header.msg_iov = parts.data();
    header.msg_iovlen = parts.size();
  }

  void make_room_for_fd() {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  std::array<iovec, 2> parts;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

template <class Call>
ssize_t call_when_ready(int fd, short events, Wait wait, Call call) {
  while (true) {
    const ssize_t result = call();
    if (result >= 0 || (errno != EINTR && (errno != EAGAIN || wait == Wait::kNo))) return result;
    pollfd watched{fd, events, 0};
    if (errno == EAGAIN) poll(&watched, 1, -1);
  }
}

OwnedFd unix_socket(const std::string& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    errno = ENAMETOOLONG;
    return OwnedFd{};
  }
  path.copy(address.sun_path, path.size());
  OwnedFd fd{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
  const bool attached =
      fd && attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return attached ? std::move(fd) : OwnedFd{};
}

std::optional<Message> read_message(int fd, Wait wait, bool peek) {
  Frame frame{};
  std::array<char, kInlineBytes> body;
  Envelope envelope{frame, body.data(), body.size()};
  if (!peek) envelope.make_room_for_fd();
  const int flags = MSG_DONTWAIT | MSG_CMSG_CLOEXEC | (peek ? MSG_PEEK : 0);
  const ssize_t size =
      call_when_ready(fd, POLLIN, wait, [&] { return recvmsg(fd, &envelope.header, flags); });
  if (size < static_cast<ssize_t>(sizeof frame)) {
    if (size >= 0 || errno == ECONNRESET) errno = ENODEV;
    return std::nullopt;
  }
  Message message{
      frame.code, {body.data(), static_cast<std::size_t>(size) - sizeof frame}, frame.size};
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header)) {
    int passed = -1;
    std::memcpy(&passed, CMSG_DATA(rights), sizeof passed);
    message.passed = OwnedFd{passed};
  }
  if (!peek && message.size > kInlineBytes) {
    message.body.resize(message.size);
    if (pread(message.passed.get(), message.body.data(), message.size, 0) != frame.size) {
      errno = EIO;
      return std::nullopt;
    }
  }
  return message;
}

}  // namespace

OwnedFd::~OwnedFd() {
  const int cause = errno;
  if (fd_ >= 0) close(fd_);
  errno = cause;
}

OwnedFd connect_to(const std::string& path) { return unix_socket(path, connect); }

OwnedFd listen_at(const std::string& path) {
  OwnedFd fd = unix_socket(path, bind);
  return fd && listen(fd.get(), SOMAXCONN) == 0 ? std::move(fd) : OwnedFd{};
}

OwnedFd file_holding(std::string_view content) {
  OwnedFd file{memfd_create("weftsim", MFD_CLOEXEC)};
  const bool filled = file && pwrite(file.get(), content.data(), content.size(), 0) ==
                                  static_cast<ssize_t>(content.size());
  return filled ? std::move(file) : OwnedFd{};
}

bool send_message(int fd, Wait wait, std::int32_t code, std::string_view body, int passed) {
  Frame frame{code, static_cast<std::uint32_t>(body.size())};
  Envelope envelope{frame, const_cast<char*>(body.data()), std::min(body.size(), kInlineBytes)};
  OwnedFd overflow;
  if (body.size() > kInlineBytes) {
    overflow = file_holding(body);
    if (!overflow) return false;
    passed = overflow.get();
  }
  if (passed >= 0) {
    envelope.make_room_for_fd();
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_len = CMSG_LEN(sizeof passed);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &passed, sizeof passed);
  }
  const auto send = [&] { return sendmsg(fd, &envelope.header, MSG_DONTWAIT | MSG_NOSIGNAL); };
  if (call_when_ready(fd, POLLOUT, wait, send) >= 0) return true;
  if (errno == EPIPE || errno == ECONNRESET) errno = ENODEV;
  return false;
}

std::optional<Message> receive_message(int fd, Wait wait) { return read_message(fd, wait, false); }

std::optional<Message> peek_message(int fd, Wait wait) { return read_message(fd, wait, true); }

std::optional<Message> ask(int fd, Request request, std::string_view body) {
  if (!send_message(fd, Wait::kYes, request, body)) return std::nullopt;
  return receive_message(fd, Wait::kYes);
}

}  // namespace weft::sim
