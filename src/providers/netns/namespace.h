/* A network namespace with no name and no mount. It lasts while a descriptor or a process holds
 * it, so none can outlive a run, and the process that makes it never leaves its own. */
#pragma once

#include "base/error.h"

struct lp_namespace {
    int user_fd;    /* The user namespace that gives the right to it; -1 if none was needed. */
    int net_fd;     /* For setns(). */
    int netlink_fd; /* A routing socket inside it: all that is sent there acts there alone. */
};

#define LP_NAMESPACE_NONE ((struct lp_namespace){-1, -1, -1})

/* Without the privilege, the first is made inside a new user namespace, in which this user stays
 * who they are. Later ones name it as their `sibling`, and share that. */
int lp_namespace_open(const struct lp_namespace *sibling, struct lp_namespace *out,
                      struct lp_error *err);
void lp_namespace_close(struct lp_namespace *space);
