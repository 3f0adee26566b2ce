#pragma once

#include "base/time_unit.h"
