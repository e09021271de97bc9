#include "weft/routing/hop_matrix.hpp"
