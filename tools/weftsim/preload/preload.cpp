// Stands in for /dev/infiniband and its sysfs. A umad descriptor is a real socket to the model, so
// poll, select and epoll need no help; only reads, writes and ioctls are translated.
#include <dirent.h>
#include <dlfcn.h>
#include <endian.h>
#include <fcntl.h>
#include <rdma/ib_user_mad.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bitset>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <set>

#include "weftsim/write_ring.hpp"

namespace weft::sim {
namespace {

constexpr std::size_t kHeader = sizeof(ib_user_mad_hdr);
constexpr std::size_t kMadBytes = 256;

int failure(int cause) {
  errno = cause;
  return -1;
}

int result_of(const std::optional<Message>& reply) {
  if (!reply) return -1;
  return reply->code < 0 ? failure(-reply->code) : reply->code;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// A written or read `ib_user_mad`.
struct UserMad {
  explicit UserMad(std::string_view bytes)
      : header{from_bytes<ib_user_mad_hdr>(bytes)},
        mad{from_bytes<decltype(mad)>(bytes.substr(std::min(kHeader, bytes.size())))},
        size{bytes.size()} {}

  bool is_response() const { return (mad[3] & 0x80) != 0 || mad[3] == 7; }
  std::uint32_t transaction() const { return from_bytes<std::uint32_t>(bytes_of(mad).substr(12)); }

  /// All that decides whether the kernel takes it, but for the transaction ID.
  std::array<std::size_t, 4> shape() const {
    const bool directed = mad[1] == 0x81;
    const std::size_t route = mad[4] << 24U | mad[6] << 16U | mad[7] << 8U | mad[129];
    return {header.id, size, mad[1], directed ? route : 0};
  }

  /// RMPP transfers may clash with one under way, and directed responses have a route to check.
  bool is_plain() const {
    return mad[1] == 0x81 ? !is_response() : mad[1] == 1 || (mad[26] & 1) == 0;
  }

  ib_user_mad_hdr header;
  std::array<std::uint8_t, kMadBytes> mad;
  std::size_t size;
};

class Umad {
 public:
  Umad(int fd, OwnedFd replies, WriteRing::Mapping ring, Wait wait)
      : fd_{fd}, replies_{std::move(replies)}, ring_{std::move(ring)}, wait_{wait} {}

  /// Waiting for each write's verdict would halve the rate. One that is like an accepted write, and
  /// whose transaction is not in flight, is sure to be accepted too.
  ssize_t write(std::string_view bytes) {
    const UserMad written{bytes};
    const std::lock_guard lock{mutex_};
    const std::size_t hash = be32toh(written.transaction()) % transferred_.size();
    if (!written.is_plain() && written.is_response()) transferred_.set(hash);
    const bool may_clash =
        written.is_response() ? transferred_[hash] : in_flight_.contains(written.transaction());
    const bool is_known_good =
        written.is_plain() && accepted_.contains(written.shape()) && !may_clash;
    if (is_known_good && ring_->push(bytes)) {
      if (ring_->take_wake_request() && !send_message(fd_, Wait::kYes, kWake, {})) return -1;
    } else {
      if (call(kWrite, bytes) < 0) return -1;
      accepted_.insert(written.shape());
    }
    if (!written.is_response() && written.header.timeout_ms != 0) {
      in_flight_.insert(written.transaction());
    }
    return static_cast<ssize_t>(bytes.size());
  }

  /// A message stays in the socket until its last MAD has been read, which keeps `poll` truthful.
  ssize_t read(char* buffer, std::size_t room) {
    const std::lock_guard reading{read_mutex_};
    if (!batch_) batch_ = peek_message(fd_, wait_);
    if (!batch_) return -1;
    const std::string_view rest = std::string_view{batch_->body}.substr(batch_read_);
    const UserMad arrived{rest};
    const std::size_t size = arrived.header.length;
    if (room < std::min(size, kHeader + kMadBytes)) return failure(EINVAL);
    if (room < size) {
      rest.copy(buffer, kHeader + kMadBytes);
      return failure(ENOSPC);
    }
    rest.copy(buffer, size);
    batch_read_ += size;
    if (batch_read_ >= batch_->size) {
      batch_.reset();
      batch_read_ = 0;
      const auto whole = receive_message(fd_, Wait::kNo);
      if (!whole) return -1;
      if (size > kInlineBytes) whole->body.copy(buffer, size);
    }
    if (arrived.is_response() != (arrived.header.status != 0)) {
      const std::lock_guard lock{mutex_};
      const auto request = in_flight_.find(arrived.transaction());
      if (request != in_flight_.end()) in_flight_.erase(request);
    }
    return static_cast<ssize_t>(size);
  }

  int control(unsigned long request, void* argument) {
    const std::lock_guard lock{mutex_};
    accepted_.clear();
    switch (request) {
      case IB_USER_MAD_ENABLE_PKEY:
        return 0;
      case IB_USER_MAD_UNREGISTER_AGENT:
        return call(kUnregisterAgent, bytes_of(*static_cast<std::uint32_t*>(argument)));
      case IB_USER_MAD_REGISTER_AGENT2:
        return register_agent(*static_cast<ib_user_mad_reg_req2*>(argument));
      case IB_USER_MAD_REGISTER_AGENT:
        return register_agent(*static_cast<ib_user_mad_reg_req*>(argument));
      default:
        return failure(ENOTTY);
    }
  }

 private:
  int call(Request request, std::string_view body) {
    if (!send_message(fd_, Wait::kYes, request, body)) return -1;
    return result_of(receive_message(replies_.get(), Wait::kYes));
  }

  template <class Registration>
  int register_agent(Registration& wanted) {
    ib_user_mad_reg_req2 sent{.qpn = wanted.qpn,
                              .mgmt_class = wanted.mgmt_class,
                              .mgmt_class_version = wanted.mgmt_class_version,
                              .rmpp_version = wanted.rmpp_version};
    std::memcpy(sent.method_mask, wanted.method_mask, sizeof sent.method_mask);
    const int id = call(kRegisterAgent, bytes_of(sent));
    if (id < 0) return -1;
    wanted.id = static_cast<std::uint32_t>(id);
    return 0;
  }

  int fd_;
  OwnedFd replies_;
  WriteRing::Mapping ring_;
  Wait wait_;
  std::mutex mutex_;
  std::mutex read_mutex_;
  std::set<std::array<std::size_t, 4>> accepted_;
  std::multiset<std::uint32_t> in_flight_;
  /// By a hash of the transaction ID: an RMPP response may still be on its way.
  std::bitset<1U << 16> transferred_;
  /// The first message in the socket, and how much of it the program has read.
  std::optional<Message> batch_;
  std::size_t batch_read_ = 0;
};

constexpr std::size_t kMaxDescriptors = 4096;

/// Never destroyed: threads and exit handlers read and close until the very end.
auto& umads() {
  static auto& table = *new std::array<std::shared_ptr<Umad>, kMaxDescriptors>;
  return table;
}

/// Other descriptors pass with no lock taken, since signal handlers write to them.
std::array<std::atomic<bool>, kMaxDescriptors> is_umad;

std::shared_ptr<Umad> umad_at(int fd) {
  const auto index = static_cast<std::size_t>(fd);
  return index < kMaxDescriptors && is_umad[index] ? std::atomic_load(&umads()[index]) : nullptr;
}

void put_umad(int fd, std::shared_ptr<Umad> umad) {
  const auto index = static_cast<std::size_t>(fd);
  is_umad[index] = umad != nullptr;
  std::atomic_store(&umads()[index], std::move(umad));
}

int hand_over(OwnedFd fd, int flags) {
  if (fd && (flags & O_CLOEXEC) == 0) fcntl(fd.get(), F_SETFD, 0);
  return fd.release();
}

int open_umad(int flags) {
  OwnedFd fd = connect_to(variable(kSocketVariable));
  std::array<int, 2> pair{};
  if (!fd || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()) != 0) return -1;
  OwnedFd replies{pair[0]};
  const bool sent = send_message(fd.get(), Wait::kYes, kOpenUmad, variable(kPortVariable),
                                 OwnedFd{pair[1]}.get());
  const auto reply = sent ? receive_message(replies.get(), Wait::kYes) : std::nullopt;
  WriteRing::Mapping ring = result_of(reply) >= 0 ? WriteRing::map(reply->passed) : nullptr;
  if (!ring) return -1;
  if (static_cast<std::size_t>(fd.get()) >= kMaxDescriptors) return failure(EMFILE);
  fcntl(fd.get(), F_SETFL, flags & O_NONBLOCK);
  put_umad(fd.get(), std::make_shared<Umad>(fd.get(), std::move(replies), std::move(ring),
                                            Wait{(flags & O_NONBLOCK) == 0}));
  return hand_over(std::move(fd), flags);
}

int open_issm(int flags) {
  OwnedFd fd = connect_to(variable(kSocketVariable));
  while (fd && result_of(ask(fd.get(), kOpenIssm, variable(kPortVariable))) < 0) {
    if (errno != EAGAIN || (flags & O_NONBLOCK) != 0 || usleep(50'000) != 0) return -1;
  }
  return hand_over(std::move(fd), flags);
}

bool is_sysfs(std::string_view path) { return path.starts_with("/sys/class/infiniband"); }

std::optional<Message> read_sysfs(const char* path) {
  const OwnedFd fd = connect_to(variable(kSocketVariable));
  if (!fd) return std::nullopt;
  auto reply = ask(fd.get(), kReadSysfs, variable(kPortVariable) + kWordEnd + path);
  return result_of(reply) >= 0 ? std::move(reply) : std::nullopt;
}

/// Calls `use` with the path of the directory that stands in for `path`.
template <class Use, class Value>
Value in_directory(const char* path, Value failed, Use use) {
  if (!is_sysfs(path)) return use(path);
  const auto reply = read_sysfs(path);
  if (reply && reply->code == kSysfsDirectory) return use(reply->body.c_str());
  if (reply) errno = ENOTDIR;
  return failed;
}

int open_path(decltype(&open) real, const char* path, int flags, va_list rest) {
  const std::string_view name{path};
  if (name == "/dev/infiniband/umad0") return open_umad(flags);
  if (name == "/dev/infiniband/issm0") return open_issm(flags);
  // No program under the model may reach a real fabric.
  if (name.starts_with("/dev/infiniband/")) return failure(ENOENT);
  if (!is_sysfs(name)) {
    const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    return real(path, flags, has_mode ? va_arg(rest, mode_t) : 0);
  }
  const auto reply = read_sysfs(path);
  if (!reply) return -1;
  if (reply->code == kSysfsDirectory) return real(reply->body.c_str(), flags, 0);
  return hand_over(file_holding(reply->body), flags);
}

}  // namespace
}  // namespace weft::sim

using namespace weft::sim;

/// The C library's function, or a sanitizer's.
#define NEXT(name)                                                                         \
  [] {                                                                                     \
    static const auto next = reinterpret_cast<decltype(&::name)>(dlsym(RTLD_NEXT, #name)); \
    return next;                                                                           \
  }()

#pragma GCC visibility push(default)
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = open_path(NEXT(open64), path, flags, rest);
  va_end(rest);
  return fd;
}

[[gnu::alias("open")]] int open64(const char* path, int flags, ...);
int __open_2(const char* path, int flags) { return open(path, flags); }
int __open64_2(const char* path, int flags) { return open(path, flags); }

DIR* opendir(const char* path) {
  return in_directory(path, static_cast<DIR*>(nullptr), NEXT(opendir));
}

int scandir(const char* path, dirent*** names, int (*keep)(const dirent*),
            int (*order)(const dirent**, const dirent**)) {
  return in_directory(path, -1,
                      [&](const char* real) { return NEXT(scandir)(real, names, keep, order); });
}

int scandir64(const char* path, dirent64*** names, int (*keep)(const dirent64*),
              int (*order)(const dirent64**, const dirent64**)) {
  return in_directory(path, -1,
                      [&](const char* real) { return NEXT(scandir64)(real, names, keep, order); });
}

ssize_t read(int fd, void* buffer, size_t size) {
  if (const auto umad = umad_at(fd)) return umad->read(static_cast<char*>(buffer), size);
  return NEXT(read)(fd, buffer, size);
}

ssize_t write(int fd, const void* buffer, size_t size) {
  if (const auto umad = umad_at(fd)) return umad->write({static_cast<const char*>(buffer), size});
  return NEXT(write)(fd, buffer, size);
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  const auto umad = umad_at(fd);
  if (umad && _IOC_TYPE(request) == IB_IOCTL_MAGIC) {
    return umad->control(request, argument);
  }
  return NEXT(ioctl)(fd, request, argument);
}

int close(int fd) {
  if (umad_at(fd)) put_umad(fd, nullptr);
  return NEXT(close)(fd);
}

}  // extern "C"
#pragma GCC visibility pop
