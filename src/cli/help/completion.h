/* Scripts that teach a shell the commands, their flags and the flags' choices. */
#pragma once

#include <stdio.h>

void lp_completion_bash(FILE *out);
void lp_completion_zsh(FILE *out);
