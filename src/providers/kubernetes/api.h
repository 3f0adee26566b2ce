/* The client of a Kubernetes API server. Any number of threads may share a cluster.
 *
 * A failure carries the cluster's own message, and is one of:
 *
 *     -EKEYEXPIRED  401, even with a new credential    -ENOENT      404
 *     -EACCES       403 from RBAC                      -EEXIST      409 AlreadyExists
 *     -EDQUOT       403 from a quota                   -EBUSY       any other 409
 *     -EPERM        any other 403: Pod Security, a     -ESTALE      410
 *                   webhook, a terminating namespace   -EAGAIN      429; nothing was done
 *     -EBADMSG      400, 422 and any other             -ECONNRESET  5xx; it may have been done
 *
 * or one of net/rest.h and providers/retry.h. Only lp_kube_open() gives -EINVAL. */
#pragma once

#include <curl/curl.h>

#include "net/rest.h"
#include "providers/kubernetes/kubeconfig.h"
#include "providers/retry.h"
#include "text/json/json.h"

struct lp_kube;

/* Loads the configuration, gets a credential and asks for /version. Borrows `policy`. -EINVAL if
 * the configuration is wrong or the credential is refused. */
int lp_kube_open(const struct lp_kube_source *source, const struct lp_retry *policy,
                 struct lp_kube **out, struct lp_error *err);
void lp_kube_close(struct lp_kube *cluster); /* Accepts NULL. */
void lp_kube_closep(struct lp_kube **cluster);

/* A journal keeps its `kubeconfig`, `context` and `server`, for lp_kube_reopen(). */
const struct lp_kube_config *lp_kube_config_of(const struct lp_kube *cluster);
/* As lp_kube_open(), but -EXDEV, before any call, if the source now leads to another server. */
int lp_kube_reopen(const struct lp_kube_source *source, const char *server,
                   const struct lp_retry *policy, struct lp_kube **out, struct lp_error *err);
const struct lp_retry *lp_kube_policy(const struct lp_kube *cluster);
/* "v1.34.3" */
const char *lp_kube_version(const struct lp_kube *cluster);

/* Answers of 429, and the time from sending each such request to sending it again. */
struct lp_kube_throttling {
    uint64_t count, ns;
};

/* Of all calls so far, added up over threads. */
struct lp_kube_throttling lp_kube_throttled(struct lp_kube *cluster);

/* What the caller may want to know of a call besides its answer; filled in after a failure too. */
struct lp_kube_call_info {
    /* lp_now_ns() when the last try was sent, on a connection that was ready, and was answered. */
    uint64_t sent_ns, answered_ns;
    struct lp_kube_throttling throttled;
    uint64_t retry_after_ns; /* What the last answer asked for, or 0. */
    bool maybe_done;         /* An earlier try, or a failed last one, may have taken effect. */
    char warning[512];       /* The last Warning header's text, or "". */
};

/* One call, repeated until it is answered: with a new credential after a 401; after Retry-After on
 * a 429, for up to the policy's timeout; and after a growing pause on 5xx and lost connections.
 * Since a POST is repeated too, give what it makes a fixed name, and use lp_kube_create(). */
struct lp_kube_call {
    const char *method;
    const char *path;               /* With any query: "/api/v1/namespaces/a/pods?dryRun=All". */
    const json_t *body;             /* Or NULL. That of a PATCH is a JSON merge patch. */
    bool once;                      /* Not repeated after a 5xx or a lost connection. */
    struct lp_kube_call_info *info; /* Or NULL. */
    /* For a watch: it takes the body, and the call is tried only once, but for a 401. */
    const struct lp_rest_stream *stream;
    uint64_t timeout_ns;           /* Of one try; 0 is a little over the server's own minute. */
    const struct lp_retry *policy; /* NULL is the cluster's. */
};

/* `out` may be NULL. */
int lp_kube_call(struct lp_kube *cluster, const struct lp_kube_call *call, json_t **out,
                 struct lp_error *err);
/* The same with a formatted path. Takes `body`. */
int lp_kube_send(struct lp_kube *cluster, const char *method, json_t *body, json_t **out,
                 struct lp_error *err, const char *format, ...) LP_PRINTF(6, 7);

/* Whether the server answers at all, within that time. */
bool lp_kube_answers(struct lp_kube *cluster, const struct lp_retry *policy, uint64_t timeout_ns);

/* A `collection` is a path with no query: "/api/v1/namespaces/a/pods". */

/* Makes an object that has a name; an unknown field is an error. -EEXIST if the name is taken,
 * unless by a try of ours whose answer was lost: that object has all of `object`'s labels, of which
 * there must then be at least one. `info` and `out` may be NULL. */
int lp_kube_create(struct lp_kube *cluster, const char *collection, const json_t *object,
                   struct lp_kube_call_info *info, json_t **out, struct lp_error *err);
enum lp_kube_deletion {
    LP_KUBE_BACKGROUND, /* It goes first, and what it owns follows. */
    LP_KUBE_FOREGROUND, /* It goes last. */
    LP_KUBE_FORCED,     /* A pod goes without word from its node. */
};

/* Does not wait. Another object of that name but not that uid is left alone. 0 also if it was gone
 * already. `info` may be NULL. */
int lp_kube_delete(struct lp_kube *cluster, const char *collection, const char *name,
                   const char *uid, enum lp_kube_deletion how, struct lp_kube_call_info *info,
                   struct lp_error *err);

/* Selectors as kubectl takes them, not escaped. NULL selects everything; "" is a fault. */
struct lp_kube_selector {
    const char *labels; /* "run=abc,role=client" */
    const char *fields; /* "involvedObject.name=client-1" */
};

/* A new string: the collection with the selector as its query, ending in "?" or "&". */
char *lp_kube_query(const char *collection, struct lp_kube_selector selector);
/* A new array of the items of every page, all from one snapshot: it starts again after a 410.
 * `out_version`, a new string to watch from, may be NULL. */
int lp_kube_list(struct lp_kube *cluster, const char *collection, struct lp_kube_selector selector,
                 json_t **out, char **out_version, struct lp_error *err);

/* A TLS connection to the server, for a WebSocket: HTTP/1.1 and CURLOPT_CONNECT_ONLY, so use
 * curl_easy_send() and curl_easy_recv(). One thread at a time. */
struct lp_kube_connection {
    CURL *handle;
    int fd;        /* To poll; the handle owns it. */
    char *prefix;  /* Goes before the request's path: the path of the server's URL, often "". */
    char *headers; /* Host, User-Agent, the credential and any impersonation, each with its CRLF. */
};

/* One try. `renew` first asks for a new credential, as after a 401. */
int lp_kube_connect(struct lp_kube *cluster, const struct lp_retry *policy, bool renew,
                    struct lp_kube_connection *out, struct lp_error *err);
void lp_kube_connection_done(struct lp_kube_connection *connection);
/* The error above for an HTTP status that is no success, and its body: a Status, or plain text. */
int lp_kube_refusal(int status, const char *body, size_t size, struct lp_error *err);
/* The same for a Status that is already parsed, as in a watch's ERROR event. */
int lp_kube_status_error(const json_t *status, struct lp_error *err);

/* A label's value, or NULL. Its key may have dots. */
const char *lp_kube_label(const json_t *object, const char *key);
/* The entry of status.conditions of that type, or NULL. */
const json_t *lp_kube_condition(const json_t *object, const char *type);
