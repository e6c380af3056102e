// One burst of load and interference, and the audit after it.
#pragma once

#include "dice.hpp"
#include "site.hpp"

#include <chrono>

namespace anear::soak {

/// How a round ends. Only after the first does its site serve another.
enum class Finale : std::uint8_t { rest, drain, abort, destruction };

void play_round(Site& site, Dice& dice, std::chrono::microseconds length, Finale finale);

}  // namespace anear::soak
