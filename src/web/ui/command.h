/* `longpole ui`: the routes of its page and its API, which schemas/ui.openapi.json describes. */
#pragma once

#include "command/command.h"

extern const struct lp_command lp_command_ui;
