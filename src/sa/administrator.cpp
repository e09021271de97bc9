#include "weft/actors/subnet_view.hpp"
