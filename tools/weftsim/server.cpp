#include "weftsim/server.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "weft/base/text.hpp"
#include "weftsim/sysfs.hpp"

namespace weft::sim {
namespace {

/// From one client in one turn, so that none starves the others.
constexpr unsigned kMessagesPerTurn = 64;
constexpr unsigned kWritesPerLookAtTheClock = 16;
/// While programs write, looking at their rings this often costs less than being woken.
constexpr std::chrono::microseconds kRingPollPeriod{20};

std::optional<model::PortId> attachment(const model::Fabric& fabric, std::string_view numbers) {
  const auto parts = split(numbers, ":");
  if (parts.size() != 2) return std::nullopt;
  const auto device = parse_unsigned(parts[0], 10);
  const auto port = parse_unsigned(parts[1], 10);
  if (!device || !port || *device >= fabric.devices().size() ||
      *port >= fabric.devices()[*device].ports.size()) {
    return std::nullopt;
  }
  return fabric.end_port_of({static_cast<model::DeviceId>(*device), static_cast<unsigned>(*port)});
}

}  // namespace

Server::Server(model::Fabric& fabric, Console& console, OwnedFd listener, std::string scratch)
    : fabric_{fabric},
      console_{console},
      listener_{std::move(listener)},
      scratch_{std::move(scratch)} {
  // The usual slack of 50 us would swamp the service times.
  prctl(PR_SET_TIMERSLACK, 1000);
}

TimePoint Server::real_time() const {
  return TimePoint{std::chrono::steady_clock::now() - started_};
}

void Server::catch_up() { fabric_.run_for(real_time() - fabric_.now()); }

bool Server::take_writes(Client& client) {
  unsigned count = 0;
  for (; client.umad && count < WriteRing::kSlots && client.umad->take_write(); ++count) {
    if (count % kWritesPerLookAtTheClock == kWritesPerLookAtTheClock - 1) catch_up();
  }
  return count > 0;
}

void Server::run_until_readable(int wake) {
  std::vector<pollfd> watched;
  while (true) {
    bool programs_are_writing = false;
    for (Client& client : clients_) programs_are_writing |= take_writes(client);
    catch_up();
    watched = {{wake, POLLIN, 0}, {listener_.get(), POLLIN, 0}};
    for (Client& client : clients_) {
      if (client.umad) client.umad->flush();
      if (client.umad && !programs_are_writing)
        programs_are_writing = !client.umad->request_waking();
      const bool is_full = client.umad && client.umad->has_backlog();
      watched.push_back(
          {client.socket.get(), static_cast<short>(POLLIN | (is_full ? POLLOUT : 0)), 0});
    }
    auto due = fabric_.clock().next_due();
    if (programs_are_writing)
      due = std::min(due.value_or(TimePoint::max()), fabric_.now() + kRingPollPeriod);
    const auto wait = due ? std::max(*due - real_time(), Duration::zero()).count() : 0;
    const timespec timeout{wait / 1'000'000'000, wait % 1'000'000'000};
    if (ppoll(watched.data(), watched.size(), due ? &timeout : nullptr, nullptr) <= 0) continue;
    catch_up();
    if (watched[0].revents != 0) return;

    auto events = watched.begin() + 2;
    clients_.remove_if([&](Client& client) {
      return ((events++)->revents & ~POLLOUT) != 0 && !read_from(client);
    });
    if (watched[1].revents != 0) {
      OwnedFd socket{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)};
      if (socket) clients_.emplace_back().socket = std::move(socket);
    }
  }
}

bool Server::read_from(Client& client) {
  for (unsigned count = 0; count < kMessagesPerTurn; ++count) {
    auto request = receive_message(client.socket.get(), Wait::kNo);
    if (!request && errno == EAGAIN) return true;
    take_writes(client);
    if (!request) return false;
    handle(client, std::move(*request));
  }
  return true;
}

void Server::handle(Client& client, Message request) {
  if (client.umad) return client.umad->handle(request);
  const auto words = split(request.body, {&kWordEnd, 1});
  const auto end = words.empty() ? std::nullopt : attachment(fabric_, words[0]);
  Reply reply{-ENODEV};
  if (request.code == kCommand) {
    reply = console_.run(words, [this] { catch_up(); });
  } else if (request.code == kOpenUmad && end) {
    client.umad.emplace(fabric_, *end, client.socket.get(), std::move(request.passed));
    return;
  } else if (request.code == kOpenIssm && end) {
    reply.status = client.issm.emplace(fabric_, *end).is_held() ? 0 : -EAGAIN;
  } else if (request.code == kReadSysfs && end && words.size() == 2) {
    reply = read_sysfs(*end, std::string{words[1]});
  }
  send_message(client.socket.get(), Wait::kNo, reply.status, reply.text);
}

Reply Server::read_sysfs(model::PortId end, std::string path) {
  namespace fs = std::filesystem;
  const auto files = sysfs_files(fabric_, end);
  path = fs::path{path}.lexically_normal();
  if (const auto file = files.find(path); file != files.end())
    return {kSysfsFile, file->second + "\n"};

  if (!path.ends_with('/')) path += '/';
  const auto first = files.lower_bound(path);
  if (first == files.end() || !first->first.starts_with(path)) return {-ENOENT};
  // Listing needs a real directory. Ports of one shape share it, since its files stay empty.
  const std::string root = fmt::format("{}/{}-{}", scratch_, end.number, files.size());
  if (std::error_code failure; !fs::exists(root, failure)) {
    for (const auto& [name, content] : files) {
      fs::create_directories(fs::path{root + name}.parent_path(), failure);
      std::ofstream{root + name}.close();
    }
  }
  return {kSysfsDirectory, root + path};
}

}  // namespace weft::sim
