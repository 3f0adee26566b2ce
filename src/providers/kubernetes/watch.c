#include "providers/kubernetes/watch.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/interrupt.h"

/* The server ends each stream after this long; one that outlasts it has died in silence. */
#define STREAM_S 300
#define STREAM_TIMEOUT_NS ((STREAM_S + 30) * LP_S)
/* A stream that ends sooner than this with no event has failed, and is not opened again at once. */
#define SHORTEST_STREAM_NS LP_S
/* What happened during a break is sent at once when the stream is open again. */
#define CATCH_UP_NS (250 * LP_MS)
#define EVENT_BYTES_MAX (64U << 20)
#define CHECK_EVERY_NS (50 * LP_MS)

struct queued {
    struct queued *next;
    struct lp_kube_event event; /* It owns the object. */
};

struct lp_kube_watch {
    struct lp_kube *cluster;
    char *collection, *labels, *fields;
    pthread_t thread;
    bool has_thread;
    int stop_fd;

    /* The reading thread's. */
    json_t *known; /* From uid to object, as of the last event that was queued. */
    char *version; /* To resume from; NULL if a list is due. */
    struct lp_buffer line;
    uint64_t late_until_ns;
    bool progressed;
    int stream_rc;
    struct lp_error stream_err;

    pthread_mutex_t lock; /* Of the next six. */
    pthread_cond_t changed;
    struct queued *first, **last;
    bool was_opened;
    int failure_rc;
    struct lp_error failure;

    /* The caller's. */
    json_t *objects;
    json_t *taken;
};

/* The reading thread. */

/* jansson's values may be shared by threads while none changes them. */
static void apply(json_t *objects, const struct lp_kube_event *event)
{
    const char *uid = lp_json_text_at(event->object, "metadata.uid") ?: "";
    if (event->change == LP_KUBE_DELETED)
        json_object_del(objects, uid);
    else
        json_object_set(objects, uid, (json_t *)event->object);
}

static void enqueue(struct lp_kube_watch *watch, struct lp_kube_event event)
{
    struct queued *queued = lp_alloc(sizeof(*queued));
    queued->event = event;
    json_incref((json_t *)event.object);
    apply(watch->known, &event);
    pthread_mutex_lock(&watch->lock);
    *watch->last = queued;
    watch->last = &queued->next;
    pthread_cond_signal(&watch->changed);
    pthread_mutex_unlock(&watch->lock);
}

/* Gives the events that lead from what was known to what is listed. Deletions come first, since
 * a name may have been used again. */
static int list_again(struct lp_kube_watch *watch, struct lp_error *err)
{
    json_auto_t *items = NULL;
    int rc = lp_kube_list(watch->cluster, watch->collection,
                          (struct lp_kube_selector){watch->labels, watch->fields}, &items,
                          &watch->version, err);
    if (rc < 0)
        return rc;
    const uint64_t now_ns = lp_now_ns();
    json_auto_t *gone = json_copy(watch->known);
    for (size_t i = 0; i < json_array_size(items); i++)
        json_object_del(gone, lp_json_text_at(json_array_get(items, i), "metadata.uid") ?: "");
    for (void *at = json_object_iter(gone); at; at = json_object_iter_next(gone, at))
        enqueue(watch,
                (struct lp_kube_event){LP_KUBE_DELETED, json_object_iter_value(at), now_ns, true});
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        const json_t *old =
            json_object_get(watch->known, lp_json_text_at(item, "metadata.uid") ?: "");
        if (!lp_json_has_text(old, "metadata.resourceVersion",
                              lp_json_text_at(item, "metadata.resourceVersion")))
            enqueue(watch, (struct lp_kube_event){old ? LP_KUBE_MODIFIED : LP_KUBE_ADDED, item,
                                                  now_ns, true});
    }
    return 0;
}

static int read_event(struct lp_kube_watch *watch, struct lp_slice line, uint64_t at_ns,
                      struct lp_error *err)
{
    static const char *const types[] = {
        [LP_KUBE_ADDED] = "ADDED", [LP_KUBE_MODIFIED] = "MODIFIED", [LP_KUBE_DELETED] = "DELETED"};
    json_auto_t *event = json_loadb(line.data, line.size, JSON_ALLOW_NUL, NULL);
    const json_t *object = json_object_get(event, "object");
    if (lp_json_has_text(event, "type", "ERROR"))
        return lp_kube_status_error(object, err);
    const char *version = lp_json_text_at(object, "metadata.resourceVersion");
    if (!version)
        return lp_error_set(err, -EPROTO, "the stream has a line that is not an event");
    for (enum lp_kube_change change = 0; change < LP_COUNT(types); change++)
        if (lp_json_has_text(event, "type", types[change]))
            enqueue(watch,
                    (struct lp_kube_event){change, object, at_ns, at_ns < watch->late_until_ns});
    free(watch->version);
    watch->version = lp_strdup(version);
    watch->progressed = true;
    return 0;
}

static bool receive(void *context, const char *data, size_t size)
{
    struct lp_kube_watch *watch = context;
    const uint64_t at_ns = lp_now_ns();
    for (struct lp_slice rest = {data, size}; rest.size > 0 && watch->stream_rc == 0;) {
        const char *end = memchr(rest.data, '\n', rest.size);
        const size_t taken = end ? (size_t)(end + 1 - rest.data) : rest.size;
        lp_buffer_add(&watch->line, (struct lp_slice){rest.data, taken});
        rest = lp_slice_after(rest, taken);
        const struct lp_slice line = lp_slice_trim(lp_buffer_slice(&watch->line));
        if (watch->line.size > EVENT_BYTES_MAX)
            watch->stream_rc = lp_error_set(&watch->stream_err, -EPROTO, "an event is over 64 MiB");
        else if (end && line.size > 0)
            watch->stream_rc = read_event(watch, line, at_ns, &watch->stream_err);
        if (end)
            watch->line.size = 0;
    }
    return watch->stream_rc == 0;
}

static void note_open(void *context)
{
    struct lp_kube_watch *watch = context;
    pthread_mutex_lock(&watch->lock);
    watch->late_until_ns = watch->was_opened ? lp_now_ns() + CATCH_UP_NS : 0;
    watch->was_opened = true;
    watch->failure_rc = 0;
    pthread_cond_signal(&watch->changed);
    pthread_mutex_unlock(&watch->lock);
}

static int follow(struct lp_kube_watch *watch, struct lp_kube_call_info *info, struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *query =
        lp_kube_query(watch->collection, (struct lp_kube_selector){watch->labels, watch->fields});
    LP_AUTO(lp_freep) char *version = lp_rest_escape(watch->version);
    LP_AUTO(lp_freep)
    char *path =
        lp_format("%swatch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s", query,
                  STREAM_S, version);
    const struct lp_rest_stream stream = {note_open, receive, watch, watch->stop_fd};
    const struct lp_kube_call call = {"GET", path, .info = info, .stream = &stream,
                                      .timeout_ns = STREAM_TIMEOUT_NS};
    watch->line.size = 0;
    watch->stream_rc = 0;
    int rc = lp_kube_call(watch->cluster, &call, NULL, err);
    if (rc == 0 && watch->stream_rc < 0) {
        rc = watch->stream_rc;
        *err = watch->stream_err;
    }
    if (rc == -ESTALE)
        free(LP_TAKE(watch->version));
    watch->progressed |= rc == 0 && info->answered_ns - info->sent_ns >= SHORTEST_STREAM_NS;
    return rc < 0 || watch->progressed
               ? rc
               : lp_error_set(err, -ECONNRESET, "each stream ends as soon as it is open");
}

static bool may_pass(int rc)
{
    return rc == -ECONNRESET || rc == -ECONNREFUSED || rc == -ESTALE || rc == -EAGAIN;
}

static void *read_streams(void *argument)
{
    struct lp_kube_watch *watch = argument;
    const struct lp_retry *policy = lp_kube_policy(watch->cluster);
    struct pollfd stop = {.fd = watch->stop_fd, .events = POLLIN};
    uint32_t failures = 0;
    uint64_t working_ns = lp_now_ns();
    for (uint64_t pause_ns = 0; poll(&stop, 1, (int)(pause_ns / LP_MS)) <= 0;) {
        struct lp_error err;
        struct lp_kube_call_info info = {0};
        watch->progressed = false;
        int rc = watch->version ? 0 : list_again(watch, &err);
        if (rc == 0)
            rc = follow(watch, &info, &err);
        failures = watch->progressed ? 0 : failures + 1;
        working_ns = watch->progressed ? lp_now_ns() : working_ns;
        pause_ns = failures ? lp_retry_backoff_ns(failures - 1, info.retry_after_ns) : 0;
        const bool is_hopeless = rc == -EAGAIN ? lp_now_ns() - working_ns > policy->timeout_ns
                                               : !may_pass(rc) || failures > policy->retries;
        /* The caller hears of a Ctrl-C from the policy, which may since have been lifted. */
        if (rc < 0 && is_hopeless && rc != -EINTR && rc != -ECANCELED) {
            pthread_mutex_lock(&watch->lock);
            watch->failure_rc = rc;
            watch->failure = err;
            pthread_cond_signal(&watch->changed);
            pthread_mutex_unlock(&watch->lock);
        }
    }
    return NULL;
}

/* The caller's thread. */

/* With the lock held: 1 once the stream has been open, or once there is an event. */
static int await(struct lp_kube_watch *watch, bool wants_event, uint64_t deadline_ns,
                 struct lp_error *err)
{
    for (;;) {
        int rc = lp_retry_check(lp_kube_policy(watch->cluster), err);
        if (rc < 0 || (wants_event ? watch->first != NULL : watch->was_opened))
            return rc < 0 ? rc : 1;
        if (watch->failure_rc < 0) {
            *err = watch->failure;
            return lp_error_wrap(err, LP_MOVE(watch->failure_rc), "watch %s", watch->collection);
        }
        const uint64_t now_ns = lp_now_ns();
        if (now_ns >= deadline_ns)
            return 0;
        const struct timespec until = lp_timespec(LP_MIN(deadline_ns, now_ns + CHECK_EVERY_NS));
        pthread_cond_clockwait(&watch->changed, &watch->lock, CLOCK_MONOTONIC, &until);
    }
}

int lp_kube_watch_next(struct lp_kube_watch *watch, uint64_t deadline_ns, struct lp_kube_event *out,
                       struct lp_error *err)
{
    pthread_mutex_lock(&watch->lock);
    int rc = await(watch, true, deadline_ns, err);
    LP_AUTO(lp_freep) struct queued *queued = rc > 0 ? watch->first : NULL;
    if (queued && !(watch->first = queued->next))
        watch->last = &watch->first;
    pthread_mutex_unlock(&watch->lock);
    if (!queued)
        return rc;
    *out = queued->event;
    apply(watch->objects, out);
    json_decref(watch->taken);
    watch->taken = (json_t *)out->object;
    return 1;
}

const json_t *lp_kube_watch_objects(const struct lp_kube_watch *watch)
{
    return watch->objects;
}

int lp_kube_watch_open(struct lp_kube *cluster, const char *collection,
                       struct lp_kube_selector selector, struct lp_kube_watch **out,
                       struct lp_error *err)
{
    LP_AUTO(lp_kube_watch_closep) struct lp_kube_watch *watch = lp_alloc(sizeof(*watch));
    *watch = (struct lp_kube_watch){
        .cluster = cluster,
        .collection = lp_strdup(collection),
        .labels = lp_strdup(selector.labels),
        .fields = lp_strdup(selector.fields),
        .known = json_object(),
        .objects = json_object(),
        .last = &watch->first,
    };
    pthread_mutex_init(&watch->lock, NULL);
    pthread_cond_init(&watch->changed, NULL);
    watch->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (watch->stop_fd < 0)
        return lp_error_errno(err, errno, "watch %s", collection);
    int rc = list_again(watch, err);
    if (rc < 0)
        return rc;
    rc = lp_interrupt_start_thread(&watch->thread, "watch", read_streams, watch);
    if (rc < 0)
        return lp_error_errno(err, -rc, "start a thread to watch %s", collection);
    watch->has_thread = true;
    pthread_mutex_lock(&watch->lock);
    rc = await(watch, false, LP_NEVER, err);
    pthread_mutex_unlock(&watch->lock);
    if (rc < 0)
        return rc;
    *out = LP_TAKE(watch);
    return 0;
}

void lp_kube_watch_close(struct lp_kube_watch *watch)
{
    if (!watch)
        return;
    if (watch->has_thread) {
        eventfd_write(watch->stop_fd, 1);
        pthread_join(watch->thread, NULL);
    }
    while (watch->first) {
        LP_AUTO(lp_freep) struct queued *queued = watch->first;
        watch->first = queued->next;
        json_decref((json_t *)queued->event.object);
    }
    lp_closep(&watch->stop_fd);
    pthread_cond_destroy(&watch->changed);
    pthread_mutex_destroy(&watch->lock);
    json_decref(watch->known);
    json_decref(watch->objects);
    json_decref(watch->taken);
    lp_buffer_done(&watch->line);
    free(watch->version);
    free(watch->collection);
    free(watch->labels);
    free(watch->fields);
    free(watch);
}

void lp_kube_watch_closep(struct lp_kube_watch **watch)
{
    lp_kube_watch_close(*watch);
}
