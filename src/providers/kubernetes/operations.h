/* The built-in Kubernetes operations of `grow`:
 *
 *     - {name: pod, kubernetes: pod_create, with: {image: "nginx:1.27"}, save: pod}
 *
 * Each makes objects in a session (session.h) and times, by a watch, how long they take to become
 * ready. An operation deletes only what its own session made. */
#pragma once

#include "base/progress.h"
#include "providers/kubernetes/kubeconfig.h"
#include "providers/operation.h"
#include "result/result.h"

struct lp_kube_operations;

/* Puts the documents of `file`, if the arguments have that key, in its place as `manifest`. */
int lp_kube_operation_load(struct lp_node *arguments, struct lp_error *err);
/* Checks the name, a scalar, and `arguments`, a map or NULL. Asks no cluster. */
int lp_kube_operation_check(const struct lp_node *name, const struct lp_node *arguments,
                            struct lp_error *err);

struct lp_kube_needs {
    struct lp_kube_source source;
    const char *namespace;            /* NULL for one to be made, as for a fleet. */
    const struct lp_node *labels;     /* A map, or NULL. */
    const struct lp_node *operations; /* A map whose keys are those that run in that namespace. */
};

/* Logs in and checks the user's rights, and changes nothing. -EINVAL if they are lacking. */
int lp_kube_operations_rehearse(const struct lp_kube_needs *needs, const char *run_id,
                                struct lp_error *err);
/* The same, and then makes the run's namespace and owner as a fleet does. -EINVAL is bad input.
 * Borrows `run_id` and `warnings`. */
int lp_kube_operations_open(const struct lp_kube_needs *needs, const char *run_id,
                            struct lp_warnings *warnings, struct lp_kube_operations **out,
                            struct lp_error *err);
/* Runs a checked operation, whose arguments are filled in, to its end. Ctrl-C ends it with -EINTR,
 * unless it is `undoing`. `out` is filled in after a failure too. */
int lp_kube_operations_run(struct lp_kube_operations *operations, const char *name,
                           const struct lp_node *arguments, uint64_t timeout_ns, bool undoing,
                           struct lp_operation_outcome *out, struct lp_error *err);
/* Removes whatever is still there, and frees it. On failure the journal stays, for
 * `longpole cleanup`. `operations` and `progress` may be NULL. */
int lp_kube_operations_close(struct lp_kube_operations *operations, struct lp_progress *progress,
                             struct lp_error *err);
