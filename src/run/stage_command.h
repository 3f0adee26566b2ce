/* `longpole stage`: holds a plan's fleet for any number of runs. */
#pragma once

#include "command/command.h"

extern const struct lp_command lp_command_stage;
