#pragma once

#include "scale/readers/log.h"
