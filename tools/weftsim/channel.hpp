#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

// Messages between a running model and its clients, over Unix SOCK_SEQPACKET sockets.
namespace weft::sim {

inline constexpr const char* kSocketVariable = "WEFTSIM_SOCKET";
/// Where a program is attached, as "device:port" in numbers.
inline constexpr const char* kPortVariable = "WEFTSIM_PORT";

/// The code of a client's message. A reply's code is a result, or a negated `errno`.
enum Request : std::int32_t {
  /// The port. The connection becomes the descriptor and carries MADs back, several to a message,
  /// so replies go by the socket that is passed along. The first passes a `WriteRing`'s file.
  kOpenUmad,
  /// The port. IsSM stays set while the connection lasts.
  kOpenIssm,
  /// The port and a path, as words. The reply has a file's content, or a stand-in directory's path.
  kReadSysfs,
  /// A command line, as words. The reply has an exit status and the output.
  kCommand,
  /// An `ib_user_mad_reg_req2`.
  kRegisterAgent,
  kUnregisterAgent,
  /// What the program wrote.
  kWrite,
  /// There are writes in the ring. It has no reply.
  kWake,
};

/// A longer body would soon outgrow the socket's buffer, so it travels in a passed memory file.
inline constexpr std::size_t kInlineBytes = 20 << 10;
inline constexpr char kWordEnd = '\0';
inline constexpr std::int32_t kSysfsFile = 0;
inline constexpr std::int32_t kSysfsDirectory = 1;

/// The command `lft-writes on|off` answers with these, for the LFT Sets since it was last `on`.
struct TakenBlock {
  /// As in `stats`.
  double ms;
  std::uint64_t node_guid;
  std::uint32_t block;
  std::array<std::uint8_t, 64> ports;
};

class OwnedFd {
 public:
  OwnedFd() = default;
  explicit OwnedFd(int fd) : fd_{fd} {}
  OwnedFd(OwnedFd&& other) noexcept : fd_{other.release()} {}
  OwnedFd& operator=(OwnedFd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~OwnedFd();

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct Message {
  std::int32_t code = 0;
  std::string body;
  /// The length of the whole body, even after a peek.
  std::size_t size = 0;
  OwnedFd passed;
};

enum class Wait : bool { kNo, kYes };

// These leave the cause of a failure in `errno`. A closed connection is ENODEV.
OwnedFd connect_to(const std::string& path);
OwnedFd listen_at(const std::string& path);
OwnedFd file_holding(std::string_view content);
bool send_message(int fd, Wait wait, std::int32_t code, std::string_view body, int passed = -1);
std::optional<Message> receive_message(int fd, Wait wait);
/// The start of the next message, which stays where it is.
std::optional<Message> peek_message(int fd, Wait wait);
/// One request and its reply.
std::optional<Message> ask(int fd, Request request, std::string_view body);

template <class Plain>
std::string_view bytes_of(const Plain& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Short input is padded with zeros.
template <class Plain>
Plain from_bytes(std::string_view bytes) {
  Plain value{};
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

}  // namespace weft::sim
