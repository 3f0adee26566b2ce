#pragma once

#include "scale/command.h"
