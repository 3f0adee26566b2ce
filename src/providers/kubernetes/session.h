/* A run's hold on a cluster: the namespace that it works in, and the objects that it makes.
 *
 * Each object is journalled before it is asked for, bears the run's label, and has an owner that
 * the cluster removes by itself once this process stops putting off its deadline. Inside the
 * namespace the owner is a Job with no pods. What belongs to no namespace cannot be owned by a Job,
 * so it is owned by the IPAddress of one of the Job's Services, which goes when the Service does.
 * Clusters before 1.33 have none. */
#pragma once

#include "providers/kubernetes/api.h"
#include "providers/tracker.h"

#define LP_KUBE_RUN_LABEL "longpole/run"
#define LP_KUBE_NAMESPACES "/api/v1/namespaces"
#define LP_KUBE_DEADLINE_NS (UINT64_C(120) * 1000 * 1000 * 1000)

struct lp_kube_session {
    struct lp_tracker tracker;
    struct lp_kube *cluster;
    char *prefix; /* Of every name: "longpole-RUN_ID". */
    char *namespace;
    bool makes_namespace;
    /* The caller may set these. Policies often demand labels, or an image of some registry. */
    const struct lp_node *labels;    /* A map, for every object. */
    const char *image;               /* For the pods that the owner never has. */
    uint64_t first_user, user_count; /* The ids that pods may run as. */
    struct lp_retry background;      /* For calls that go on after Ctrl-C, until it is closed. */

    /* The rest is private. */
    json_t *owner, *cluster_owner; /* References; the second is null where there can be none. */
    uint64_t deadline_ns, owned_since_ns;
    pthread_t renewer;
    bool is_renewing;
};

/* Logs in, chooses the namespace, and changes nothing. With a NULL `namespace` one is to be made,
 * if the user may. Set up the tracker first, and close the session whether or not this succeeds. */
int lp_kube_session_open(struct lp_kube_session *session, const struct lp_kube_source *source,
                         const char *namespace, struct lp_error *err);
/* Makes the namespace and the owner, once the tracker has a journal. A deadline of 0 is none. */
int lp_kube_session_begin(struct lp_kube_session *session, struct lp_work *work,
                          uint64_t deadline_ns, struct lp_error *err);
void lp_kube_session_close(struct lp_kube_session *session);

/* Whether the user may do that in the namespace. `resource` is as for kubectl: "jobs.batch",
 * "pods/portforward". Gives 1, 0 or an error. */
int lp_kube_session_may(const struct lp_kube_session *session, const char *verb,
                        const char *resource, struct lp_error *err);
/* A new path of one of the namespace's collections, such as "pods" or "jobs". */
char *lp_kube_session_collection(const struct lp_kube_session *session, const char *plural);
/* A new object named "PREFIX-SUBJECT", with the run's label. Takes `rest`, its other members. */
json_t *lp_kube_session_object(const struct lp_kube_session *session, const char *kind,
                               const char *subject, json_t *rest);
/* The owner, as a new object. */
json_t *lp_kube_session_job(const struct lp_kube_session *session, uint64_t deadline_ns);
/* A new securityContext for the pod with this number, and one for a container, which Pod Security's
 * level `restricted` allows if `seccomp` is not Unconfined. */
json_t *lp_kube_session_pod_security(const struct lp_kube_session *session, uint64_t number,
                                     const char *seccomp);
json_t *lp_kube_container_security(void);

/* Gives the object its label and its owner, and makes it. `info` and `out` may be NULL. Any thread
 * may call it for an object of the namespace. */
int lp_kube_session_create(struct lp_kube_session *session, const char *collection, json_t *object,
                           struct lp_kube_call_info *info, json_t **out, struct lp_error *err);
/* Warns if the API server has answered 429. */
void lp_kube_session_warn_of_throttling(struct lp_kube_session *session);
