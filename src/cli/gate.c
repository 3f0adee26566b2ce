#include "cli/command.h"

const struct lp_command lp_command_gate = {.name = "gate"};
