#pragma once

#include <list>

#include "weftsim/console.hpp"
#include "weftsim/umad_device.hpp"

namespace weft::sim {

/// Runs a model in real time, for the programs and commands that connect to its socket.
class Server {
 public:
  /// `scratch` is a private directory for the stand-ins of sysfs directories.
  Server(model::Fabric& fabric, Console& console, OwnedFd listener, std::string scratch);

  /// Serves until `wake` can be read.
  void run_until_readable(int wake);

 private:
  struct Client {
    OwnedFd socket;
    std::optional<UmadDevice> umad;
    std::optional<model::Issm> issm;
  };

  TimePoint real_time() const;
  void catch_up();
  /// Empties the client's ring. False if there was nothing in it.
  bool take_writes(Client& client);
  /// False once the client has gone.
  bool read_from(Client& client);
  void handle(Client& client, Message request);
  Reply read_sysfs(model::PortId end, std::string path);

  model::Fabric& fabric_;
  Console& console_;
  OwnedFd listener_;
  std::string scratch_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::list<Client> clients_;
};

}  // namespace weft::sim
