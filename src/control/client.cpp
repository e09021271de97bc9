#include <dirent.h>
#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "control/unix_socket.hpp"
#include "weft/control/socket.hpp"

namespace weft {

std::string default_control_folder() {
  const char* cache = std::getenv("OSM_CACHE_DIR");
  return cache != nullptr && *cache != '\0' ? cache : "/run/weft";
}

std::string control_socket_in(const std::string& folder, Guid port) {
  return fmt::format("{}/weftsm-{}.sock", folder, port);
}

Result<std::string> find_control_socket(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing{opendir(folder.c_str()), closedir};
  if (!listing && errno != ENOENT) {
    return fail("cannot look for weftsm in {}: {}", folder, std::generic_category().message(errno));
  }
  std::vector<std::string> sockets;
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    std::string path = fmt::format("{}/{}", folder, name);
    if (name.starts_with("weftsm-") && name.ends_with(".sock") && !is_dead_socket(path)) {
      sockets.push_back(std::move(path));
    }
  }
  if (sockets.size() == 1) return sockets.front();
  if (sockets.empty()) {
    return fail(
        "no weftsm is running: looked for {}/weftsm-*.sock. If one runs elsewhere, pass --socket "
        "or "
        "set OSM_CACHE_DIR as it has it",
        folder);
  }
  std::sort(sockets.begin(), sockets.end());
  return fail("several daemons are running; choose one with --guid or --socket: {}",
              fmt::join(sockets, ", "));
}

Result<> ask_daemon(const std::string& path, std::string_view request,
                    std::chrono::seconds patience,
                    const std::function<bool(std::string_view line)>& take) {
  if (request.size() >= ControlServer::kMaxRequestBytes) {
    return fail("a request may have at most {} bytes", ControlServer::kMaxRequestBytes);
  }
  const OwnedDescriptor link{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const timeval limit{.tv_sec = patience.count()};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(link.get(), SOL_SOCKET, option, &limit, sizeof limit);
  if (const int error = connect_unix_socket(link.get(), path); error != 0) {
    return fail("{} at {}: {}",
                error == EACCES ? "only weftsm's own user may talk to it" : "no weftsm is running",
                path, std::generic_category().message(error));
  }
  const std::string line = fmt::format("{}\n", request);
  send(link.get(), line.data(), line.size(), MSG_NOSIGNAL);

  std::string received;
  std::array<char, 1 << 16> buffer;
  while (true) {
    const ssize_t got = recv(link.get(), buffer.data(), buffer.size(), 0);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0 && errno == EAGAIN)
      return fail("weftsm at {} has not answered in {} s", path, patience.count());
    if (got <= 0)
      return fail("weftsm at {} hung up: it has stopped, or has too many clients", path);
    received.append(buffer.data(), static_cast<std::size_t>(got));
    for (std::size_t end = 0; (end = received.find('\n')) != received.npos;
         received.erase(0, end + 1)) {
      if (!take(std::string_view{received}.substr(0, end))) return {};
    }
  }
}

}  // namespace weft
