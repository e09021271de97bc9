#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <set>
#include <system_error>

#include "control/unix_socket.hpp"
#include "weft/control/socket.hpp"

namespace weft {
namespace {

class ListeningServer final : public ControlServer {
 public:
  ListeningServer(AsioLoop& loop, std::string path, Handler handler, OwnedDescriptor listener,
                  std::unique_ptr<DescriptorWatch> watch)
      : loop_{loop},
        path_{std::move(path)},
        handler_{std::move(handler)},
        listener_{std::move(listener)},
        watch_{std::move(watch)} {
    wait_for_clients();
  }
  ~ListeningServer() override { unlink(path_.c_str()); }

 private:
  struct Client {
    OwnedDescriptor link;
    std::unique_ptr<DescriptorWatch> watch;
    std::string request;
    bool asked = false;
    std::string backlog;
  };
  using ClientPtr = std::shared_ptr<Client>;

  void wait_for_clients() {
    watch_->when_readable([this] { accept_client(); });
  }

  void accept_client() {
    OwnedDescriptor link{accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
    // Out of descriptors, the listener stays readable, and trying again at once would spin.
    if (link.get() < 0 && errno != EAGAIN)
      return pause_->fire_after(std::chrono::milliseconds{100});
    wait_for_clients();
    ucred peer{};
    socklen_t size = sizeof peer;
    if (clients_.size() >= kMaxClients ||
        getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.uid != geteuid() && peer.uid != 0)) {
      return;
    }
    auto watch = loop_.watch(link.get());
    if (!watch) return;
    const auto client = std::make_shared<Client>(Client{std::move(link), std::move(*watch)});
    clients_.insert(client);
    read_from(client);
  }

  /// The task runs only while the client's watch exists, and so only while the client does.
  Task continuing(void (ListeningServer::*step)(const ClientPtr&), const ClientPtr& client) {
    return [this, step, weak = std::weak_ptr{client}] { (this->*step)(weak.lock()); };
  }

  void read_from(const ClientPtr& client) {
    std::array<char, 1024> buffer;
    const ssize_t got = recv(client->link.get(), buffer.data(), buffer.size(), 0);
    if (got > 0) client->request.append(buffer.data(), static_cast<std::size_t>(got));
    if (got == 0 || (got < 0 && errno != EAGAIN) || client->request.size() > kMaxRequestBytes) {
      clients_.erase(client);
      return;
    }
    client->watch->when_readable(continuing(&ListeningServer::read_from, client));
    const std::size_t end = client->request.find('\n');
    if (end == std::string::npos || std::exchange(client->asked, true)) return;
    handler_(std::string_view{client->request}.substr(0, end),
             [this, weak = std::weak_ptr{client}](std::string_view line) {
               const ClientPtr live = weak.lock();
               return live && send_line(live, line);
             });
  }

  bool send_line(const ClientPtr& client, std::string_view line) {
    const bool was_waiting = !client->backlog.empty();
    client->backlog.append(line).push_back('\n');
    if (client->backlog.size() > kMaxBacklogBytes) {
      clients_.erase(client);
    } else if (!was_waiting) {
      write_to(client);
    }
    return clients_.contains(client);
  }

  void write_to(const ClientPtr& client) {
    std::string& backlog = client->backlog;
    const ssize_t sent = send(client->link.get(), backlog.data(), backlog.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
      clients_.erase(client);
      return;
    }
    if (sent > 0) backlog.erase(0, static_cast<std::size_t>(sent));
    if (!backlog.empty())
      client->watch->when_writable(continuing(&ListeningServer::write_to, client));
  }

  AsioLoop& loop_;
  std::string path_;
  Handler handler_;
  OwnedDescriptor listener_;
  std::unique_ptr<DescriptorWatch> watch_;
  std::unique_ptr<Timer> pause_ = loop_.make_timer([this] { wait_for_clients(); });
  std::set<ClientPtr> clients_;
};

}  // namespace

Result<std::unique_ptr<ControlServer>> ControlServer::open(AsioLoop& loop, const std::string& path,
                                                           Handler handler) {
  if (const std::size_t slash = path.rfind('/'); slash != path.npos)
    mkdir(path.substr(0, slash).c_str(), 0755);
  if (is_dead_socket(path)) unlink(path.c_str());
  OwnedDescriptor listener{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  // The file takes its mode from the socket, so there is no moment at which others may connect.
  int error = fchmod(listener.get(), 0600) == 0 ? bind_unix_socket(listener.get(), path) : errno;
  if (error == 0 && listen(listener.get(), kMaxClients) != 0) error = errno;
  if (error != 0)
    return fail("{}: cannot listen: {}", path, std::generic_category().message(error));
  auto watch = loop.watch(listener.get());
  if (!watch) return watch.error();
  return std::unique_ptr<ControlServer>{std::make_unique<ListeningServer>(
      loop, path, std::move(handler), std::move(listener), std::move(*watch))};
}

}  // namespace weft
