#include "control/unix_socket.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>

namespace weft {
namespace {

int call_with_address(int (*call)(int, const sockaddr*, socklen_t), int socket,
                      const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const bool fits = path.size() < sizeof address.sun_path;
  const std::size_t name_at = path.rfind('/') + 1;
  const OwnedDescriptor folder{
      fits ? -1 : open((path.substr(0, name_at) + ".").c_str(), O_PATH | O_CLOEXEC)};
  if (!fits && folder.get() < 0) return errno;
  const std::string name =
      fits ? path : fmt::format("/proc/self/fd/{}/{}", folder.get(), path.substr(name_at));
  if (name.size() >= sizeof address.sun_path) return ENAMETOOLONG;
  name.copy(address.sun_path, name.size());
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

}  // namespace

int bind_unix_socket(int socket, const std::string& path) {
  return call_with_address(bind, socket, path);
}

int connect_unix_socket(int socket, const std::string& path) {
  return call_with_address(connect, socket, path);
}

bool is_dead_socket(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return false;
  const OwnedDescriptor probe{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  return connect_unix_socket(probe.get(), path) == ECONNREFUSED;
}

}  // namespace weft
