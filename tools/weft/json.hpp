#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <nlohmann/json.hpp>

namespace weft::cli {

/// Keeps keys in the order written.
using Json = nlohmann::ordered_json;

/// `fmt::print` would copy it first. `main` checks the stream for errors.
inline void print_text(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

inline void print_json(const Json& value) {
  print_text(value.dump(2, ' ', false, Json::error_handler_t::replace));
  print_text("\n");
}

}  // namespace weft::cli
