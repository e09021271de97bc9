#pragma once

#include <span>
#include <string_view>

#include "model/fabric.hpp"

namespace weft::sim {

/// One of the model's `Conditions`: an option of `weftsim run`, and a name for `fault set`.
struct Setting {
  const char* name;
  const char* help;
  double lowest;
  double highest;
  void (*store)(model::Conditions&, double);

  Result<> apply(model::Conditions& conditions, std::string_view value) const;
};

std::span<const Setting> settings();

}  // namespace weft::sim
