#include "weft/reactor/mad_port.hpp"
