#pragma once

#include <unistd.h>

#include <string>
#include <utility>

namespace weft {

class OwnedDescriptor {
 public:
  explicit OwnedDescriptor(int number) : number_{number} {}
  OwnedDescriptor(OwnedDescriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  ~OwnedDescriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

/// These return 0 or an errno value. The path may be longer than a socket address holds.
int bind_unix_socket(int socket, const std::string& path);
int connect_unix_socket(int socket, const std::string& path);

/// A socket file that nothing listens on.
bool is_dead_socket(const std::string& path);

}  // namespace weft
