#pragma once

#include "scale/readers/reading.h"
