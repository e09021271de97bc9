#pragma once

#include <array>
#include <nlohmann/json.hpp>

#include "weft/control/socket.hpp"
#include "weft/wire/sm_info.hpp"

// What all answers of the control protocol share. Each is a line of JSON.
namespace weft {

using Answer = nlohmann::ordered_json;

std::string as_text(const Answer& answer);
std::string as_line(const Answer& answer);
/// For a list that is too long to build whole. `text` ends in its opening bracket or last element.
void add_element(std::string& text, const Answer& element);
std::string error_answer(std::string_view message);

/// For text that the client only prints: a line that says how many bytes follow and whether they
/// tell of a fault. Parsing a whole fabric's JSON would take the client longer than all the rest.
std::string document_answer(std::string lines, bool tells_of_fault);

std::string_view state_word(SmState state);

/// Also drops those that have gone, so that they do not pile up while nothing happens.
void add_follower(std::vector<ControlReply>& followers, ControlReply follower);

}  // namespace weft
