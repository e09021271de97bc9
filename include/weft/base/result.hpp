#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>
#include <variant>

namespace weft {

/// A failure, worded for the person who must act on it.
struct Error {
  std::string message;
};

template <class... Args>
[[nodiscard]] Error fail(fmt::format_string<Args...> format, Args&&... args) {
  return {fmt::format(format, std::forward<Args>(args)...)};
}

/// A value, or the reason why there is none. `Result<>` carries no value; `return {};` succeeds.
template <class T = std::monostate, class E = Error>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(T value) : outcome_{std::in_place_index<0>, std::move(value)} {}
  Result(E error) : outcome_{std::in_place_index<1>, std::move(error)} {}

  explicit operator bool() const { return outcome_.index() == 0; }
  T& operator*() & { return std::get<0>(outcome_); }
  const T& operator*() const& { return std::get<0>(outcome_); }
  T operator*() && { return std::get<0>(std::move(outcome_)); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const E& error() const { return std::get<1>(outcome_); }

 private:
  std::variant<T, E> outcome_;
};

}  // namespace weft
