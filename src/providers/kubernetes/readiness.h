/* When an object of any kind is ready. */
#pragma once

#include "providers/kubernetes/api.h"

/* Whether objects of the kind have a state that is worth waiting for. */
bool lp_kube_kind_gets_ready(const char *kind);
/* `wanted` is a condition's type or a phase, or NULL for the kind's own rule. */
bool lp_kube_is_ready(const char *kind, const json_t *object, const char *wanted);
/* Why it never will be, as a new line; or NULL. */
char *lp_kube_failure_of(const char *kind, const json_t *object);
