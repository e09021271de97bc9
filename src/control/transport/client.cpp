#include <dirent.h>
#include <fmt/format.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/read_until.hpp>
#include <asio/write.hpp>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "control/transport/unix_socket.hpp"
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
  asio::io_context context;
  LocalSockets::socket link{context};
  asio::error_code error = with_endpoint(
      path, [&](const auto& endpoint, auto& outcome) { link.connect(endpoint, outcome); });
  if (error) {
    return fail("{} at {}: {}",
                error == asio::error::access_denied ? "only weftsm's own user may talk to it"
                                                    : "no weftsm is running",
                path, error.message());
  }
  asio::write(link, asio::buffer(fmt::format("{}\n", request)), error);

  constexpr std::size_t kBytesAtOnce = 128 << 10;
  std::string received;
  received.reserve(kBytesAtOnce);
  while (true) {
    error = asio::error::timed_out;
    asio::async_read_until(link, asio::dynamic_buffer(received), '\n',
                           [&error](asio::error_code outcome, std::size_t) { error = outcome; });
    context.restart();
    patience.count() == 0 ? context.run() : context.run_for(patience);
    if (error == asio::error::timed_out)
      return fail("weftsm at {} has not answered in {} s", path, patience.count());
    if (error) return fail("weftsm at {} hung up: it has stopped, or has too many clients", path);
    std::size_t start = 0;
    for (std::size_t end = 0; (end = received.find('\n', start)) != received.npos;
         start = end + 1) {
      if (!take(std::string_view{received}.substr(start, end - start))) return {};
    }
    received.erase(0, start);
  }
}

}  // namespace weft
