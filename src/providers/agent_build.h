/* The static program that a provider sends to hosts that do not have longpole. */
#pragma once

#include "plan/fleet.h"

struct lp_agent_build {
    char *path;
    char *sha256;
    size_t size;
    const char *architecture; /* As Go and Debian name it: "amd64". NULL if it is not known. */
};

/* `named` is the plan's `agent_build`, or NULL for $LONGPOLE_AGENT_BUILD and then the
 * longpole-agent beside this program. Every failure is -EINVAL. */
int lp_agent_build_read(const struct lp_fleet *fleet, const char *named, struct lp_agent_build *out,
                        struct lp_error *err);
void lp_agent_build_done(struct lp_agent_build *build);
